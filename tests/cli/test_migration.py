"""Results files and journals of each schema version. Never write the stored files again.

Version 1 lacks NEW_COLUMNS. Its shards and journal, and the file of version 2, come from
schema-1/experiment.yaml.
"""

import csv
import io
import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from command import (
    SOURCE,
    numzoo,
    read_columns,
    read_results_snapshot,
    run_expecting_error,
)

VERSION_1, VERSION_2 = (SOURCE / f"tests/cli/schema-{version}" for version in (1, 2))
EXPERIMENT = VERSION_1 / "experiment.yaml"
SHARDS = VERSION_1 / "shard-1.h5", VERSION_1 / "shard-2.h5"
NEW_COLUMNS = {"median_row_sqnr_db", "max_row_energy_fraction", "reference_rms"}


def summarize(path, *options):
    return json.loads(numzoo("report", path, "--as", "json", "--summary", *options))


@pytest.mark.parametrize("path", [VERSION_1 / "compare.h5", VERSION_2 / "results.h5"])
def test_every_stored_column_is_read(path):
    rows = list(csv.DictReader(io.StringIO(numzoo("report", path, "--as", "csv"))))
    stored = read_columns(path)
    for name, cells in stored.items():
        kind = str if isinstance(cells, list) else cells.dtype.type
        np.testing.assert_array_equal([kind(row[name]) for row in rows], cells)
    for name in NEW_COLUMNS - stored.keys():
        assert {row[name] for row in rows} == {"nan"}


def test_an_old_comparison_gives_the_ranking_that_its_run_printed():
    assert numzoo("report", VERSION_1 / "compare.h5").splitlines() == [
        "2 tensors, 512 values",
        "rank  format  bits  pooled SQNR dB  worst dB       MSE  note",
        "   1  e4m3    8.00           31.71     31.19  2.87e-02",
        "   2  int4    5.00           19.36     19.35  4.93e-01",
        "   3  e2m1    4.00            4.81      4.76  1.41e+01  24.2% of values clip",
    ]


def test_old_shards_merge_into_the_current_schema():
    numzoo("merge", *SHARDS, "-o", "merged.h5")
    merged, current = read_columns("merged.h5"), read_columns(VERSION_2 / "results.h5")
    assert merged.keys() == current.keys()
    assert read_results_snapshot("merged.h5")["schema_version"] == 2
    assert all(np.isnan(merged[name]).all() for name in NEW_COLUMNS)
    np.testing.assert_array_equal(merged["sqnr_db"], current["sqnr_db"])


def test_old_results_are_pooled_without_the_reference_rms():
    numzoo("merge", *SHARDS, "-o", "merged.h5")
    old, current = (
        [row["sqnr_db"] for row in summarize(path, "--average", "pooled")]
        for path in ("merged.h5", VERSION_2 / "results.h5")
    )
    assert old == pytest.approx(current)
    with h5py.File("merged.h5", "r+") as file:
        file["results/sqnr_db"][2] = np.inf  # no point of the ReLU now implies its RMS
    message = run_expecting_error("report", "merged.h5", "--average", "pooled")
    assert "'reference_rms' of workload 'relu'" in message


@pytest.mark.parametrize(
    ("stored", "name", "options"),
    [
        ("shard-1.h5", "old.h5", ["--shard", "1/2"]),
        ("stopped.h5.journal", "old.h5.journal", []),
    ],
)
def test_an_old_run_is_kept_until_update_recomputes_it(stored, name, options):
    shutil.copyfile(VERSION_1 / stored, name)
    sweep = ["sweep", EXPERIMENT, *options, "-o"]
    assert "--update" in run_expecting_error(*sweep, "old.h5")
    numzoo(*sweep, "old.h5", "--update")
    numzoo(*sweep, "fresh.h5")
    assert read_results_snapshot("old.h5") == read_results_snapshot("fresh.h5")
    assert not Path("old.h5.journal").exists()


def test_a_current_shard_needs_every_column():
    numzoo("sweep", EXPERIMENT, "--shard", "1/1", "-o", "shard.h5")
    with h5py.File("shard.h5", "r+") as file:
        del file["results/median_row_sqnr_db"]
    assert "median_row_sqnr_db" in run_expecting_error(
        "merge", "shard.h5", "-o", "merged.h5"
    )


@pytest.mark.parametrize("version", [0, 3])
def test_an_unknown_version_is_refused(version):
    shutil.copyfile(VERSION_2 / "results.h5", "results.h5")
    with h5py.File("results.h5", "r+") as file:
        file.attrs["schema_version"] = version
    assert f"schema_version is {version}" in run_expecting_error("report", "results.h5")
