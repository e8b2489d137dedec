"""HDF5 files whose data is in other files, or that another program has open."""

import os

import h5py
import numpy as np
import pytest
from command import (
    normal,
    numzoo,
    round_file,
    run,
    run_expecting_error,
    write_experiment,
)
from grids import SWEEP, write_grid


def add_virtual(file, name, data):
    layout = h5py.VirtualLayout(data.shape, data.dtype)
    layout[:] = h5py.VirtualSource("missing.h5", "x", data.shape)
    file.create_virtual_dataset(name, layout, fillvalue=2)
    return "virtual dataset"


def add_external_storage(file, name, data):
    data.tofile("raw.bin")
    storage = [("raw.bin", 0, data.nbytes)]
    file.create_dataset(name, data.shape, data.dtype, external=storage)
    return "external storage"


def add_external_link(file, name, data):
    with h5py.File("other.h5", "w") as other:
        other["x"] = data
    file[name] = h5py.ExternalLink("other.h5", "x")
    return "external link"


@pytest.mark.parametrize("add_dataset", [add_virtual, add_external_storage])
def test_a_tensor_in_another_file_is_refused_by_name(add_dataset):
    with h5py.File("model.h5", "w") as file:
        file["local"] = normal(4, 32)
        kind = add_dataset(file, "remote", normal(4, 32))
    source = {"file": "model.h5", "name": "*"}
    write_experiment({"x": source}, [{"op": "relu", "input": "x"}], ["e4m3"])
    for command in [
        ["compare", "model.h5"],
        ["round", "e4m3", "model.h5", "--name", "remote", "-o", "out.npy"],
        SWEEP,
    ]:
        message = run_expecting_error(*command)
        assert "'remote'" in message
        assert kind in message
    assert "e4m3" in numzoo("compare", "model.h5", "--name", "local", "-f", "e4m3")


@pytest.mark.parametrize(
    "add_dataset", [add_virtual, add_external_storage, add_external_link]
)
@pytest.mark.parametrize("name", ["codes", "scales", "results/sqnr_db"])
def test_codes_and_results_in_another_file_are_refused_by_name(name, add_dataset):
    np.save("x.npy", normal(4, 32))
    if name.startswith("results"):
        numzoo("compare", "x.npy", "-f", "mxfp4", "-o", "file.h5")
        command = ["report", "file.h5"]
    else:
        numzoo("quantize", "mxfp4", "x.npy", "-o", "file.h5")
        command = ["dequantize", "file.h5", "-o", "out.npy"]
    with h5py.File("file.h5", "r+") as file:
        kind = add_dataset(file, name, file.pop(name)[()])
    message = run_expecting_error(*command)
    assert f"'{name}'" in message
    assert kind in message


def test_storage_layouts_give_the_stored_values():
    x = normal(5, 7, 300)
    with h5py.File("model.h5", "w", userblock_size=1024) as file:
        file["contiguous"] = x
        file.create_dataset("chunked", data=x, compression="gzip")
        file.create_dataset("unwritten", x.shape, x.dtype, fillvalue=2.5)
    for name, expected in [("contiguous", x), ("chunked", x), ("unwritten", 2.5)]:
        assert (round_file("none", "model.h5", "--name", name) == expected).all()


@pytest.mark.parametrize("index", [0, 2100, 4095, 4096, 10499])
def test_one_value_distinguishes_a_compressed_weight_from_a_mask(index):
    weight = np.ones((5, 7, 300), np.float32)
    with h5py.File("model.h5", "w") as file:
        file.create_dataset("mask", data=weight, compression="gzip")
        weight.flat[index] = 0.3
        file.create_dataset("weight", data=weight, compression="gzip")
    numzoo("compare", "model.h5", "-f", "e4m3", "--axis", -1, "-o", "results.h5")
    with h5py.File("results.h5") as file:
        assert list(file["results/workload"].asstr()) == ["weight"]


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_results_that_h5py_has_open_are_read(mode):
    write_grid()
    table = numzoo(*SWEEP)
    with h5py.File("results.h5", mode):
        assert numzoo("report", "results.h5") == table
        assert "0 to go" in run(*SWEEP).stderr


def test_a_lock_error_is_reported_without_suggesting_force():
    write_grid()
    numzoo(*SWEEP)
    environment = os.environ | {"HDF5_USE_FILE_LOCKING": "TRUE"}
    with h5py.File("results.h5", "r+"):
        for command in [
            ["report", "results.h5"],
            SWEEP,
            ["quantize", "int4", "w.npy", "-o", "results.h5"],
        ]:
            message = run_expecting_error(*command, status=1, env=environment)
            assert "results.h5: the HDF5 file is locked" in message
            assert "force" not in message


def test_a_file_that_is_marked_as_open_for_writing_is_named_as_locked():
    with h5py.File("model.h5", "w", libver="latest") as file:
        file["x"] = normal(4, 32)
        file.flush()
        assert "is locked" in run_expecting_error("compare", "model.h5", status=1)
