"""Files of many tensors: .npz, HDF5, 8-bit floats and sharded checkpoints."""

import json
import os
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from command import (
    normal,
    numzoo,
    read_columns,
    round_file,
    run,
    run_expecting_error,
    save_checkpoint,
)
from numpy.testing import assert_array_equal

VALUES = np.arange(24).reshape(2, 3, 4)
ARRAYS = {
    "half": VALUES.astype("<f2"),
    "größe": VALUES.astype(">f8"),
    "fortran": np.asfortranarray(VALUES.astype("f4")),
    "block/short": VALUES.astype(">i2"),
    "flags": VALUES > 5,
    "scalar": np.array(7, "u4"),
    "empty": np.zeros((0, 3), "f4"),
}


def save_hdf5(file, **arrays):
    with h5py.File(file.name, "w", userblock_size=512) as hdf5:
        for name, array in arrays.items():
            compression = "gzip" if array.size > 1 else None
            hdf5.create_dataset(name, data=array, compression=compression)
        hdf5["alias"] = h5py.SoftLink("/half")
        hdf5["elsewhere"] = h5py.ExternalLink("absent.h5", "/x")


def save(writer, path, arrays):
    with open(path, "wb") as file:
        writer(file, **arrays)


@pytest.mark.parametrize("writer", [np.savez, np.savez_compressed, save_hdf5])
def test_archive_members_are_loaded(writer):
    path = "Модель 重み.NPZ"
    save(writer, path, ARRAYS | {"text": np.array([b"a", b"b"])})
    for name, array in ARRAYS.items():
        assert_array_equal(round_file("none", path, "--name", name), array)
    assert_array_equal(round_file("none", path, "--name", "/block/*"), VALUES)
    command = ["round", "none", path, "-o", "out.npy"]
    assert "name one of the 8" in run_expecting_error(*command)
    assert "is not read" in run_expecting_error(*command, "--name", "text")
    completed = run("compare", path, "-f", "e4m3")
    assert completed.stdout.startswith("3 tensors, 72 values")
    assert "skipped for their type: 1 tensor (text)" in completed.stderr


@pytest.mark.parametrize("writer", [np.savez, np.savez_compressed, save_hdf5])
def test_archive_corruption_is_detected(writer):
    save(writer, "complete", {"x": normal(20_000)})
    data = bytearray(Path("complete").read_bytes())
    Path("short").write_bytes(data[: len(data) // 2])
    data[len(data) // 2] ^= 1
    Path("flipped").write_bytes(data)
    for path in ("short", "flipped"):
        assert "damaged" in run_expecting_error("round", "none", path, "-o", "out.npy")


def test_a_pytorch_archive_is_never_run():
    with zipfile.ZipFile("pytorch_model.bin", "w") as archive:
        archive.writestr("archive/data.pkl", b"\x80\x02.")
    assert "safetensors.torch.save_file" in run_expecting_error(
        "compare", "pytorch_model.bin"
    )


@pytest.mark.parametrize(
    ("kind", "codes", "values", "nans"),
    [
        ("F8_E4M3", [1, 0x38, 0xFE], [2**-9, 1, -448], [0x7F, 0xFF]),
        (
            "F8_E5M2",
            [1, 0x7B, 0xFC],
            [2**-16, 57344, -np.inf],
            [125, 126, 127, 253, 254, 255],
        ),
        ("F8_E4M3FNUZ", [1, 0x40, 0xFF], [2**-10, 1, -240], [0x80]),
        ("F8_E5M2FNUZ", [1, 0x40, 0xFF], [2**-17, 1, -57344], [0x80]),
        ("F8_E8M0", [0, 127, 254], [2**-127, 1, 2.0**127], [0xFF]),
    ],
)
def test_8_bit_floats(kind, codes, values, nans):
    save_checkpoint("model", {"x": (kind, np.arange(256, dtype="u1"))})
    decoded = round_file("none", "model")
    assert decoded[codes].tolist() == values
    assert np.flatnonzero(np.isnan(decoded)).tolist() == nans
    finite = np.isfinite(decoded)
    assert len(set(decoded[finite].view("u4"))) == sum(finite)
    assert_array_equal(round_file(kind[3:], "model")[finite], decoded[finite])
    numzoo("compare", "model", "-f", "none", "-o", "results.h5")
    assert read_columns()["input_bits"] == [8]
    np.save("decoded.npy", decoded)
    tables = [
        numzoo(
            "compare", path, "-f", "nvfp4/lloyd_max/ternary", "-f", "integer:width=8"
        )
        for path in ("model", "decoded.npy")
    ]
    assert tables[0].replace("in x,", "in decoded.npy,") == tables[1]


def write_index(weight_map):
    index = {"metadata": {"total_size": 0}, "weight_map": weight_map}
    Path("model/index.json").write_text(json.dumps(index, indent=2))


def test_a_sharded_checkpoint_reads_as_one_file():
    tensors = {f"h.{i}.weight": normal(4, 32, seed=i) for i in (1, 2, 10)}
    shard_of = dict(zip(tensors, ["two", "one", "two"]))
    os.mkdir("model")
    for shard in ("one", "two"):
        shard_tensors = {
            name: tensors[name] for name in tensors if shard_of[name] == shard
        }
        save_checkpoint(f"model/{shard}", shard_tensors)
    save_checkpoint("complete", tensors)
    write_index(shard_of)
    command = ["compare", "model/index.json", "-f", "mxfp4:rounding=stochastic"]
    assert numzoo(*command) == numzoo("compare", "complete", *command[2:])
    assert "also an input" in run_expecting_error(
        *command, "-o", "model/two", "--force"
    )
    assert "index.json" in run_expecting_error("compare", "model")
    for shard, expected_text in [
        ("three", "model/three: No such file"),
        ("one", "model/one lacks the tensor 'h.1.weight'"),
        ("../complete", "in the index's directory"),
        ("index.json", "not a tensor file"),
    ]:
        write_index(shard_of | {"h.1.weight": shard})
        assert expected_text in run_expecting_error(*command)


def test_an_index_selects_the_copy_of_a_tensor_that_it_names():
    os.mkdir("model")
    for value, shard in enumerate(["one", "two"]):
        tensors = dict.fromkeys(["a", "b", "c", "unlisted"], np.full(2, value, "f4"))
        save_checkpoint(f"model/{shard}", tensors)
    write_index({"a": "two", "b": "one", "c": "two"})
    for name, expected in {"a": 1, "b": 0, "c": 1}.items():
        assert round_file("none", "model/index.json", "--name", name)[0] == expected
    command = ["round", "none", "model/index.json", "-o", "out.npy", "--name"]
    assert "unknown tensor 'unlisted'" in run_expecting_error(*command, "unlisted")
    write_index({"a": "two", "b": None})
    assert "weight_map['b']: expected" in run_expecting_error(*command, "a")


@pytest.mark.parametrize("code", ["f2", "i1", "u1", "i2", "u4", "i8"])
def test_compare_widens_every_value_of_any_length(code):
    generator = np.random.default_rng(0)
    lengths = [1, 2, 3, 4, 5, 7, *generator.integers(8, 999, 4), 200_001]
    tensors = {str(n): generator.integers(2, 120, (1, n)) for n in lengths}
    tensors["transposed"] = generator.integers(2, 120, (9, 70)).T
    errors = []
    for dtype in code, "f8":
        np.savez("x.npz", **{name: x.astype(dtype) for name, x in tensors.items()})
        numzoo("compare", "x.npz", "-f", "e4m3", "-o", "results.h5", "--force")
        errors.append(read_columns()["mse"])
    assert len(errors[0]) == len(tensors)
    assert_array_equal(*errors)
