"""Tensor files in and out: round, quantize and dequantize."""

import os
import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest
from command import (
    normal,
    numzoo,
    round_array,
    round_file,
    run_expecting_error,
    save_checkpoint,
    write_safetensors,
)
from grids import make_file_size_limiter
from numpy.testing import assert_array_equal

REAL_TYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("code", [*REAL_TYPES, "?", "g"])
def test_every_npy_type(byte_order, code):
    array = np.arange(-30, 30).reshape(3, 4, 5).astype(byte_order + code)
    if code == "u8":
        array %= 1 << 40
    assert_array_equal(round_array("none", array), array)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_fortran_order_in_every_version(version):
    with open("data", "wb") as file:
        array = np.asfortranarray(np.array([[1, 2, 3], [4, 5, 6]], "f4"))
        np.lib.format.write_array(file, array, version=(version, 0))
    assert list(np.frombuffer(Path("data").read_bytes()[-24:], "f4")) == [
        1,
        4,
        2,
        5,
        3,
        6,
    ]
    assert round_file("e4m3", "data").tolist() == [[1, 2, 3], [4, 5, 6]]


def test_layout_and_threads_do_not_change_random_bits():
    array, spec = normal(300, 7, 64), "mxfp4:rounding=stochastic"
    expected = round_array(spec, array, "--threads", 1)
    assert_array_equal(
        round_array(spec, np.asfortranarray(array), "--threads", 3), expected
    )
    assert np.any(round_array(spec, array, "--seed", 1) != expected)


@pytest.mark.parametrize("shape", [(), (1,), (0,), (3, 0, 2)])
def test_degenerate_shapes(shape):
    array = np.ones(shape, "f4")
    assert_array_equal(round_array("mxfp4", array), array, strict=True)


def test_axis():
    array = normal(40, 24)
    assert_array_equal(
        round_array("mxfp4", array, "--axis", -2), round_array("mxfp4", array.T).T
    )
    assert "axis" in run_expecting_error(
        "round", "mxfp4", "array.npy", "--axis", 2, "-o", "out.npy"
    )


def test_every_safetensors_type():
    values = np.arange(6).reshape(2, 3)
    tensors = {code: values.astype(code) for code in REAL_TYPES}
    tensors["brain"] = ("BF16", (values.astype("f4").view("u4") >> 16).astype("u2"))
    save_checkpoint(
        "model.bin",
        {**tensors, "flags": ("BOOL", values > 2), "x": ("C64", values)},
    )
    for name in tensors:
        assert_array_equal(round_file("none", "model.bin", "--name", name), values)
    assert_array_equal(round_file("none", "model.bin", "--name", "fl*"), values > 2)
    command = ["round", "none", "model.bin", "-o", "out.npy"]
    assert "C64" in run_expecting_error(*command, "--name", "x")
    assert "name one of the 14" in run_expecting_error(*command)
    assert "did you mean 'brain'" in run_expecting_error(*command, "--name", "brian")


def test_tensors_of_one_file_have_their_own_random_bits():
    save_checkpoint("model", {name: np.full(10_000, 5, "f4") for name in "ab"})
    a, b = (
        round_file("e2m1:rounding=stochastic", "model", "--name", name) for name in "ab"
    )
    assert np.mean(a == b) == pytest.approx(0.5, abs=0.03)


def make_header_entry(**changes):
    return {"dtype": "F32", "shape": [2], "data_offsets": [0, 8], **changes}


@pytest.mark.parametrize(
    ("header", "expected_text"),
    [
        ({}, "no tensors"),
        ({"a": 1}, "needs dtype"),
        ({"a": make_header_entry(shape=[3])}, "needs 12 bytes"),
        ({"a": make_header_entry(shape=[-2])}, "negative"),
        ({"a": make_header_entry(shape=[2**62, 4])}, "2^48"),
        ({"a": make_header_entry(data_offsets=[8, 16])}, "outside"),
        ({"a": make_header_entry(), "b": make_header_entry()}, "overlap"),
    ],
)
def test_bad_safetensors_headers(header, expected_text):
    write_safetensors("bad", header, bytes(8))
    assert expected_text in run_expecting_error("round", "e4m3", "bad", "-o", "out.npy")


@pytest.mark.parametrize(
    ("write", "expected_text"),
    [
        (lambda file: np.save(file, np.array([{}, 1], object)), "pickled"),
        (lambda file: np.save(file, np.ones(2, "c8")), "astype"),
        (lambda file: np.save(file, np.ones(2, "f4,f4")), "structured"),
        (lambda file: np.save(file, np.array([2**53 + 1])), "53"),
        (lambda file: np.save(file, np.ones(2, "g") / 3), "long double"),
        (lambda file: np.savez(file, a=np.array([{}], object)), "numpy.save"),
        (lambda file: np.savez(file), "no tensors"),
        (lambda file: file.write(b"PK\3\4" + bytes(99)), "damaged or truncated"),
        (lambda file: file.write(b'{"layers": 2}'), "weight_map"),
        (lambda file: file.write(b"\x93NUMPY\2\0\0\0\1\0" + bytes(70_000)), "65535"),
        (lambda file: pickle.dump([1.0], file), "safetensors"),
        (lambda file: file.write(b"1,2,3\n"), "not a tensor file"),
        (lambda file: None, "empty"),
    ],
)
def test_other_files_are_refused(write, expected_text):
    with open("in.npy", "wb") as file:
        write(file)
    message = run_expecting_error("round", "e4m3", "in.npy", "-o", "out.npy")
    assert "in.npy" in message
    assert expected_text in message


@pytest.mark.parametrize("path", ["complete.npy", "complete.safetensors"])
def test_a_file_truncated_at_any_length_is_refused(path):
    np.save("complete.npy", normal(3))
    save_checkpoint("complete.safetensors", {"x": normal(3)})
    data = Path(path).read_bytes()
    for length in [*range(14), *range(14, len(data), 11), len(data) - 1]:
        Path("truncated").write_bytes(data[:length])
        run_expecting_error("round", "none", "truncated", "-o", "out.npy")


@pytest.mark.parametrize("length", [3, 10**8 + 1, 2**56 - 1])
def test_a_safetensors_header_longer_than_its_file_is_refused(length):
    Path("bad").write_bytes(length.to_bytes(8, "little") + b"{}")
    message = run_expecting_error("round", "none", "bad", "-o", "out.npy")
    assert f"header length {length}" in message


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    "spec",
    [
        "e4m3",
        "binary32",
        "nvfp4",
        "integer:width=12",
        "int4:calibration=minmax,block_size=8",
        "block_fp:width=5,block_size=4x8,rounding=stochastic",
    ],
)
def test_quantize_then_dequantize_equals_round(spec, dtype):
    options = ["--axis", 0, "--seed", 3]
    expected = round_array(spec, normal(20, 35).astype(dtype), *options)
    numzoo("quantize", spec, "array.npy", "-o", "codes.h5", *options)
    numzoo("dequantize", "codes.h5", "-o", "values.npy")
    assert_array_equal(np.load("values.npy"), expected, strict=True)


def test_codes_file_and_reusing_its_scales():
    np.save("calibration.npy", np.array([[1, -14], [3, 7]], "f4"))
    np.save("other.npy", np.array([[4.2, 100, 0], [2.2, -100, 0]], "f4"))
    numzoo("quantize", "int4:range=narrow", "calibration.npy", "-o", "codes.h5")
    with h5py.File("codes.h5") as file:
        assert file.attrs["schema_version"] == 1
        assert file.attrs["bits_per_value"] == 20
        assert (file["codes"].shape, file["codes"].dtype) == ((2, 2), np.uint8)
        assert file["scales"][()].tolist() == [[2], [1]]
    numzoo("quantize", "--like", "codes.h5", "other.npy", "-o", "other.h5")
    numzoo("dequantize", "other.h5", "-o", "values.npy")
    assert np.load("values.npy").tolist() == [[4, 14, 0], [2, -7, 0]]
    assert "also an input" in run_expecting_error(
        "quantize", "--like", "codes.h5", "other.npy", "-o", "codes.h5"
    )


def replace_scales(file):
    del file["scales"]
    file["scales"] = np.ones((3, 3))


@pytest.mark.parametrize(
    ("damage", "expected_text"),
    [
        (lambda file: file.attrs.modify("schema_version", 2), "schema_version"),
        (lambda file: file.attrs.pop("spec"), "spec"),
        (lambda file: file.attrs.create("axis", [1, 2, 3]), "axis"),
        (lambda file: file.__delitem__("codes"), "numzoo quantize"),
        (replace_scales, "scales"),
    ],
)
def test_damaged_codes_are_refused(damage, expected_text):
    np.save("x.npy", normal(2, 64))
    numzoo("quantize", "mxfp4", "x.npy", "-o", "codes.h5")
    with h5py.File("codes.h5", "r+") as file:
        damage(file)
    assert expected_text in run_expecting_error(
        "dequantize", "codes.h5", "-o", "out.npy"
    )


@pytest.mark.parametrize("command", ["round", "quantize"])
def test_an_input_is_never_overwritten(command):
    np.save("x.npy", normal(4))
    os.link("x.npy", "same")
    assert "also an input" in run_expecting_error(
        command, "e4m3", "x.npy", "-o", "same"
    )
    np.save("grid.npy", [1.0, 2.0])
    os.link("grid.npy", "grid")
    for spec in "codebook:values=grid.npy", "codebook:values='grid.npy',scale=(e4m3)":
        assert "also an input" in run_expecting_error(
            command, spec, "x.npy", "-o", "grid"
        )


@pytest.mark.parametrize("row", ["-1,5 0,5 2", "-1,5\t2\r\n"])
def test_decimal_commas_are_not_parsed_as_separators(row):
    Path("grid.txt").write_text(row)
    for values in "grid.txt", f"[{row}]":
        assert "with a point" in run_expecting_error(
            "formats", f"codebook:values={values}"
        )
    Path("grid.txt").write_text(" -1,5, 2 ,\r\n")
    assert "values=[-1,2,5]" in numzoo("formats", "codebook:values=grid.txt")


@pytest.mark.parametrize("limit", [50, 20_000])
@pytest.mark.parametrize("command", ["round", "quantize"])
def test_a_failed_write_keeps_the_old_output(command, limit):
    np.save("x.npy", normal(100_000))
    Path("out").write_text("old")
    message = run_expecting_error(
        command,
        "e4m3",
        "x.npy",
        "-o",
        "out",
        status=1,
        preexec_fn=make_file_size_limiter(limit),
    )
    assert "File too large" in message


def test_the_advice_for_a_pickled_array_works():
    with open("in.pkl", "wb") as file:
        pickle.dump(np.array([1.0, 2.5]), file)
    message = run_expecting_error("round", "e4m3", "in.pkl", "-o", "out.npy")
    assert ".clone()" in message  # safetensors refuses tied tensors
    eval(message.rpartition(" with ")[2], {"numpy": np, "PATH": "in.pkl"})
    assert list(round_file("e4m3", "array.npy")) == [1.0, 2.5]
