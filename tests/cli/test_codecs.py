"""Block codecs in the commands, and a user's own codec built against an installation."""

import os
import platform
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from command import (
    find_single_file,
    normal,
    numzoo,
    read_columns,
    round_array,
    run,
    run_expecting_error,
    write_experiment,
)
from test_plugin import build_plugin, prepare_sweep


@pytest.fixture(scope="module")
def program(relocated_installation):
    return find_single_file(relocated_installation, "bin/numzoo")


@pytest.fixture(scope="module")
def blocks(program, tmp_path_factory):
    directory = tmp_path_factory.mktemp("my codecs")
    return build_plugin(
        program, directory, "blocks", flags="-Wall -Wextra -Werror", options=["--block"]
    )


def build_edited_codec(program, directory, original, replacement):
    def edit(text):
        assert original in text
        return text.replace(original, replacement)

    return build_plugin(program, directory, "edited", edit, "-O0", ["--block"])


@pytest.mark.parametrize(
    ("spec", "bits", "mse"),
    [
        ("q4_0", 4.5, 7.38e-3),
        ("q8_0", 8.5, 0.0286e-3),
        ("mx4", 4, 26.8e-3),
        ("mx6", 6, 1.480e-3),
        ("mx9", 9, 0.0223e-3),
    ],
)
def test_builtin_codecs_have_their_known_errors(spec, bits, mse):
    x = normal(1024, 1024)
    assert np.mean((round_array(spec, x) - x) ** 2) == pytest.approx(mse, rel=0.01)
    assert f"bits       {bits} a value\n" in numzoo("formats", spec)


def test_explain_shows_the_bytes_and_the_values():
    text = numzoo("explain", "q8_0", "-254", "5", "inf")
    assert "the last 29 are zeros" in text
    assert " 00 40 81 03 00 " in text
    assert "  5 -> 6\n  inf -> nan" in text


@pytest.mark.parametrize("shape", [(), (0, 5), (70, 3), (32, 18)])
def test_codes_files_keep_the_shape(shape):
    x = normal(*shape) if shape else np.float32(1.5)
    expected = round_array("q4_0:axis=0", x)
    numzoo("quantize", "q4_0:axis=0", "array.npy", "-o", "codes.h5")
    numzoo("dequantize", "codes.h5", "-o", "values.npy")
    np.testing.assert_array_equal(np.load("values.npy"), expected, strict=True)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ([3, 97], "uint8 of shape [3, 72]"),
        ([3, 2**60], "at most 2^48 values"),
        ([1] * 40, "'shape' has 40 entries"),
    ],
)
def test_a_wrong_shape_in_a_codes_file_is_refused(shape, message):
    np.save("x.npy", normal(3, 70))
    numzoo("quantize", "q4_0", "x.npy", "-o", "codes.h5")
    with h5py.File("codes.h5", "r+") as file:
        assert file["codes"].shape == (3, 54)
        file.attrs["shape"] = shape
    assert message in run_expecting_error("dequantize", "codes.h5", "-o", "y.npy")


def test_codecs_run_in_every_workload_and_accumulator():
    write_experiment(
        {"x": normal(2, 40, 6, 6), "k": normal(3, 40, 3, 3), "m": normal(5, 70)},
        [
            {"op": "conv", "input": "x", "weight": "k"},
            {"op": "einsum", "equation": "mk,nk->mn", "input": "m", "weight": "m"},
            {"op": "relu", "input": "x"},
        ],
        [
            {
                "input": "q8_0",
                "weight": "q8_0",
                "output": ["none", "q8_0"],
                "accumulator": ["exact", "blas", "binary32"],
            }
        ],
    )
    numzoo("sweep", "experiment.yaml", "-o", "results.h5")
    sqnr_db = read_columns()["sqnr_db"]
    assert len(sqnr_db) >= 14
    assert 35 < sqnr_db.min() < sqnr_db.max() < 55


def test_a_users_codec_is_described_and_verified(blocks):
    assert "bfloat16 scale (block codec)" in numzoo("formats", **blocks)
    assert "32 values in 112 bits" in numzoo("formats", "blocks:width=3", **blocks)
    assert "ok      7 formats" in numzoo("verify", "blocks", **blocks)


def test_a_users_codec_runs_in_a_sweep_and_a_comparison(blocks):
    numzoo(*prepare_sweep("blocks:width=4..6"), **blocks)
    assert read_columns()["weight_bits"].tolist() == [4.5, 5.5, 6.5]
    assert np.diff(read_columns()["sqnr_db"]) == pytest.approx(6.5, abs=1.5)
    assert "blocks" in numzoo("compare", "x.npy", "-f", "blocks", **blocks)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="looks for AVX instructions")
def test_a_users_codec_is_vectorised(blocks):
    module = Path(blocks["env"]["NUMZOO_PLUGIN_PATH"], "blocks.so")
    code = subprocess.check_output(["objdump", "-d", module], text=True).splitlines()
    assert any("vdivps" in line and "%ymm" in line for line in code)


@pytest.mark.skipif(not os.environ.get("NVCC"), reason="the build has no CUDA")
def test_a_users_codec_has_a_gpu_kernel(blocks):
    directory = Path(blocks["env"]["NUMZOO_PLUGIN_PATH"])
    assert b"nz_run_codec" in (directory / "blocks.32.fatbin").read_bytes()


@pytest.mark.parametrize(
    ("original", "replacement", "message"),
    [
        ("nz_vto_float(level)", "(nz_vfloat)level", "in the scalar variant"),
        ("nz_vto_float(level)", "nz_vto_float(-level)", "decode_block inverts"),
        ("0x1.fp127F", "FLT_MAX", "expected a finite value"),
        ("SCALE_BITS + BLOCK_SIZE *", "BLOCK_SIZE *", "outside the block_bits"),
    ],
)
def test_verify_finds_faults(program, tmp_path, original, replacement, message):
    edited = build_edited_codec(program, tmp_path, original, replacement)
    completed = run("verify", "edited", **edited)
    assert completed.returncode != 0
    assert message in completed.stderr


def test_a_block_of_any_size_is_supported(program, tmp_path):
    edited = build_edited_codec(program, tmp_path, "BLOCK_SIZE = 32", "BLOCK_SIZE = 13")
    assert " ok " in numzoo("verify", "edited:width=3", **edited)
