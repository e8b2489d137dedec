"""Files of schema version 1, as numzoo 0.1.0 wrote them. Every later version must open them.

Never write these again. The results hold their experiment; the codes are of VALUES under
int4:calibration=minmax,block_size=4.
"""

import csv
import io
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from command import SOURCE, normal, numzoo, read_columns, run_expecting_error

SCHEMA_1_DIRECTORY = SOURCE / "tests/cli/schema-1"
VALUES = [[-2, 0, 1, 5.5, 0, 30], [0, 0, 0, 0, -3.75, -1]]


def read_csv_report(path):
    return list(csv.DictReader(io.StringIO(numzoo("report", path, "--as", "csv"))))


def test_results():
    rows = read_csv_report(SCHEMA_1_DIRECTORY / "results.h5")
    assert [(row["workload"], row["format"], row["seed"]) for row in rows[:3]] == [
        ("größe", "e2m1", "0"),
        ("größe", "e2m1", "1"),
        ("größe", "input=int8 weight=nf4 accumulator=bfloat16", "0"),
    ]
    for name, stored in read_columns(SCHEMA_1_DIRECTORY / "results.h5").items():
        kind = str if isinstance(stored, list) else stored.dtype.type
        np.testing.assert_array_equal([kind(row[name]) for row in rows], stored)
    assert "failed: the input" in numzoo("report", SCHEMA_1_DIRECTORY / "results.h5")


def test_a_column_that_the_file_lacks_is_blank():
    shutil.copyfile(SCHEMA_1_DIRECTORY / "results.h5", "older.h5")
    with h5py.File("older.h5", "r+") as file:
        del file["results/cosine"], file["results/route"], file["identities"]
    assert [read_csv_report("older.h5")[0][name] for name in ("cosine", "route")] == [
        "nan",
        "",
    ]
    with h5py.File("older.h5", "r+") as file:
        del file["results/sqnr_db"]
    assert "'sqnr_db' is missing" in run_expecting_error("report", "older.h5")


def test_codes():
    numzoo("dequantize", SCHEMA_1_DIRECTORY / "codes.h5", "-o", "values.npy")
    assert np.load("values.npy").tolist() == VALUES


@pytest.mark.parametrize(
    "spec, codes, expected",
    [
        # A signed precision equal to the width, which a spec can no longer give.
        (
            (
                "p3109:width=4,precision=4,signed=true,domain=extended,"
                "rounding=nearest_even,overflow=special"
            ),
            [1, 6, 7, 8, 11],
            [0.25, 1.5, np.inf, np.nan, -0.75],
        ),
        (
            (
                "minifloat_ieee:width=4,exponent_width=2,exponent_bias=1,specials=none,"
                "subnormals=true,rounding=stochastic,random_bits=16,overflow=saturate"
            ),
            [1, 7, 11],
            [0.5, 6, -1.5],
        ),
    ],
)
def test_codes_under_a_canonical_spec_of_version_0_1(spec, codes, expected):
    shutil.copyfile(SCHEMA_1_DIRECTORY / "codes.h5", "codes.h5")
    with h5py.File("codes.h5", "r+") as file:
        del file["codes"], file["scales"], file["zero_points"]
        file["codes"] = np.array(codes, np.uint8)
        file.attrs["spec"] = spec
    numzoo("dequantize", "codes.h5", "-o", "values.npy")
    np.testing.assert_array_equal(np.load("values.npy"), expected)


def test_a_sweep_does_not_resume_from_points_of_version_0_1():
    with h5py.File(SCHEMA_1_DIRECTORY / "results.h5") as file:
        experiment = file.attrs["experiment"]
        old_format_hashes = file["identities/format_hash"][:4]
    # The last format fails on purpose, so it is left out.
    Path("experiment.yaml").write_text(experiment[: experiment.rindex("  - {input")])
    np.save("w.npy", normal(3, 8))
    command = ["sweep", "experiment.yaml", "-o", "results.h5"]
    numzoo(*command)
    expected = read_columns("results.h5")["sqnr_db"]
    with h5py.File("results.h5", "r+") as file:
        file["identities/format_hash"][:] = old_format_hashes
        file["results/sqnr_db"][:] = 1234
    assert "another definition of format" in run_expecting_error(*command)
    numzoo(*command, "--update")
    np.testing.assert_array_equal(read_columns("results.h5")["sqnr_db"], expected)
