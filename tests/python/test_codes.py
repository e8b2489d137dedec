"""Codes, scales, and their bit patterns."""

import pickle
from pathlib import Path

import ml_dtypes
import numpy as np
import numzoo
import pytest
from installed import check_output, generate_normal
from numpy.testing import assert_array_equal


@pytest.mark.parametrize(
    "spec", [*numzoo.expand(), "uint4:calibration=minmax", "posit:width=20"]
)
def test_codes_give_what_round_gives(spec):
    x = generate_normal(70, 6)
    quantized = numzoo.quantize(x, spec, axis=0)
    assert_array_equal(
        quantized.dequantize(), numzoo.round(x, spec, axis=0), strict=True
    )
    assert (
        quantized.bits_per_value == numzoo.error_stats(x, spec, axis=0).bits_per_value
    )


def test_parts_are_plain_arrays_that_may_be_edited():
    x = generate_normal(2, 32)
    q = numzoo.quantize(x, "nvfp4")
    assert (type(q.codes), q.codes.dtype, q.scales.shape, q.zero_points) == (
        np.ndarray,
        "u1",
        (2, 2),
        None,
    )
    values = (
        numzoo.Format("e2m1").values()[q.codes]
        * q.scales.repeat(16, 1)
        * q.tensor_scale
    )
    assert_array_equal(q.dequantize(), values.astype("f4"))
    q.codes = q.codes ^ 8
    assert_array_equal(q.dequantize(), -values.astype("f4"))
    q.codes[0, 0] = 16
    with pytest.raises(numzoo.BadInput, match="4 bits"):
        q.write_hex("codes.hex")
    q.scales = q.scales[:1]
    with pytest.raises(numzoo.BadInput, match="shape"):
        q.dequantize()


def test_codes_can_be_pickled():
    q = numzoo.quantize(generate_normal(70, 6), "mxfp4", axis=0)
    assert_array_equal(pickle.loads(pickle.dumps(q)).dequantize(), q.dequantize())


def test_calibration_carries_over():
    q = numzoo.quantize([[127.5, 3]], "int8").apply_to([[2.6, 500]])
    assert q.dequantize().tolist() == [[3, 127]]
    with pytest.raises(numzoo.BadInput, match="shape"):
        q.apply_to(generate_normal(3, 2))


def test_files_are_the_commands():
    q = numzoo.quantize(generate_normal(4, 40), "uint4:calibration=minmax")
    q.save("codes.h5")
    check_output("dequantize", "codes.h5", "-o", "y.npy")
    assert_array_equal(np.load("y.npy"), q.dequantize())
    assert_array_equal(numzoo.load_codes("codes.h5").zero_points, q.zero_points)


@pytest.mark.parametrize(
    ("spec", "part", "lines"),
    [
        ("mxfp4", "codes", "7 a 1"),
        ("mxfp4", "scales", "80"),  # 2^1, with E8M0's bias of 127
        ("binary16", "codes", "4a00 c000 3c00"),
        ("integer:width=9,frac_width=0", "codes", "00c 1fe 001"),
        ("block_fp:width=4,exponent_width=5", "scales", "13"),  # 2^4, with a bias of 15
        ("binary:scaling_factor=true", "scales", "40a00000"),  # 5 in binary32
        ("int4:calibration=minmax", "zero_points", "a"),  # -6
        (
            "affine:step=0.5,zero_point=-3,quant_min=-32,quant_max=31",
            "zero_points",
            "3d",
        ),
    ],
)
def test_hex(spec, part, lines):
    numzoo.quantize(np.float32([12, -2, 1]), spec).write_hex("out.hex", part)
    assert Path("out.hex").read_text() == lines.replace(" ", "\n") + "\n"


def test_scale_words_are_the_scale_formats_codes():
    q = numzoo.quantize(generate_normal(8, 64), "nvfp4")
    words, width = q.words("scales")
    assert width == 8
    assert_array_equal(
        words.astype("u1").view(ml_dtypes.float8_e4m3fn).astype("f8"), q.scales
    )
    with pytest.raises(numzoo.BadInput, match="no zero points"):
        q.words("zero_points")
