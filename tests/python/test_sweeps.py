"""Sweeps and comparisons from Python."""

import json
import os
import signal
from pathlib import Path

import h5py
import numpy as np
import numzoo
import pytest
from installed import check_output, create_product_experiment, generate_normal
from pandas.testing import assert_frame_equal


def test_a_frame_holds_the_file():
    names = ["ü\U0001f600", 'a\x85"b"\x7f: #']
    experiment = create_product_experiment(
        ["mxfp4", {"weight": "int4"}], range(2), names
    )
    frame = numzoo.sweep(experiment, "results.h5")
    assert list(frame["workload"].unique()) == names
    assert_frame_equal(frame, numzoo.load(Path("results.h5")))
    with h5py.File("results.h5") as file:
        assert list(file["results"]) == list(frame.columns)
        np.testing.assert_array_equal(file["results/sqnr_db"], frame["sqnr_db"])


def test_files_dicts_and_the_command_agree():
    experiment = create_product_experiment(["block_fp:width=4..5"])
    Path("experiment.yaml").write_text(json.dumps(experiment))
    check_output("sweep", "experiment.yaml", "-o", "results.h5")
    expected = numzoo.load("results.h5").drop(columns="seconds")
    for source in experiment, "experiment.yaml", experiment | {"seeds": np.arange(1)}:
        assert_frame_equal(numzoo.sweep(source).drop(columns="seconds"), expected)
    with pytest.raises(numzoo.BadInput, match="update=True, .* force=True$"):
        numzoo.sweep(create_product_experiment(["int8"]), "results.h5")
    assert (
        len(numzoo.sweep(create_product_experiment(["int8"]), "results.h5", force=True))
        == 2
    )


def test_arrays_and_files_as_tensors():
    x = generate_normal(8, 64)
    np.save("x.npy", x)
    experiment = {
        "tensors": {"array": x, "file": {"file": Path("x.npy")}},
        "workloads": [
            {"name": name, "op": "tensor", "input": name} for name in ("array", "file")
        ],
        "formats": [numzoo.Format("nf4")],
    }
    expected = pytest.approx(numzoo.error_stats(x, "nf4").sqnr_db)
    for _ in range(2):  # the second run is the same experiment, so it needs no force
        assert list(numzoo.sweep(experiment, "results.h5")["sqnr_db"]) == [expected] * 2
    assert list(numzoo.compare("x.npy", "nf4")["sqnr_db"]) == [expected]
    assert list(numzoo.compare("x.npy", axis=0)["format"]) == numzoo.expand()


def test_progress_notices_and_interruption(caplog):
    experiment = create_product_experiment(
        ["minifloat_ieee:width=3..4,exponent_width=3"]
    )
    reports = []
    numzoo.sweep(
        experiment, progress=lambda done, total, _: reports.append((done, total))
    )
    assert reports[-1] == (2, 2)
    assert "skipped 1 combination" in caplog.text
    with pytest.raises(KeyboardInterrupt):
        numzoo.sweep(
            experiment,
            "results.h5",
            progress=lambda *_: os.kill(os.getpid(), signal.SIGINT),
        )
    assert not Path("results.h5").exists()


def test_errors_name_the_bad_input():
    with pytest.raises(numzoo.BadInput, match="mxfp44"):
        numzoo.sweep(create_product_experiment(["mxfp44"]))
    with pytest.raises(numzoo.BadInput, match="absent.h5"):
        numzoo.load("absent.h5")


def test_a_format_object_keeps_its_name_and_results_their_extension():
    fitted = numzoo.Format(f"codebook:values={np.linspace(-1, 1, 40).tolist()}")
    experiment = {
        "tensors": {"x": {"distribution": "normal", "shape": [4, 64]}},
        "workloads": [{"name": "x", "op": "tensor", "input": "x"}],
        "formats": [numzoo.Format("nf4"), fitted],
    }
    frame = numzoo.sweep(experiment)
    assert frame["format"][0] == "nf4"
    assert list(frame["input_format"]) == [numzoo.Format("nf4").spec, fitted.spec]
    with pytest.raises(numzoo.BadInput, match=r"\.h5 file, not \.csv"):
        numzoo.sweep(experiment, "table.csv")
