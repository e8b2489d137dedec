"""Where MASE's published package agrees with numzoo, and each difference that docs/peers.md lists."""

import sys
from pathlib import Path

import numpy as np
import numzoo
import torch

sys.path.append(str(Path(__file__).resolve().parents[3] / "bench/peers"))
from mase_parts import mase_module, mase_quantizer


def round_with_mase(name, x, *arguments, **keys):
    return mase_quantizer(name)(torch.as_tensor(x), *arguments, **keys)


def agreements(x):
    """Adding zero drops the sign of a zero, which MASE keeps even in fixed point."""
    for spec, *how in [
        ("integer:width=8,frac_width=5", 8, 5),
        ("log:width=8", 8, None),
        ("block_fp:width=8", 8, 8, None, [1, 16]),
        ("block_fp:width=4,block_size=-1x16", 4, 8, None, [16], False),
        ("block_log:width=8", 8, 8, [1, 16]),
        ("binary", False, True),
    ]:
        theirs = round_with_mase(spec.partition(":")[0], x, *how)
        yield spec, numzoo.round(x, spec) + 0, theirs + 0


def single_values():
    """A spec, MASE's arguments for it, an input, numzoo's result and MASE's."""
    floats, tiny = "width=8,exponent_width=4", 2.0**-30
    yield f"minifloat_ieee:{floats}", (8, 4), 1.99, 2, 1.875
    yield f"minifloat_denorm:{floats}", (8, 4), 1, 1, 0.875
    yield f"minifloat_ieee:{floats}", (8, 4), tiny, 0, tiny
    yield f"minifloat_denorm:{floats}", (8, 4), tiny, 0, tiny
    yield "block_fp:width=4", (4, 4), 1, 1, 0.875
    yield "block_fp:width=4,exponent_width=4", (4, 4), tiny, 0, tiny
    # The boundary is 0.177, and a tenth of the smallest value is 0.0125.
    yield "log:width=4", (4, None), 0.17, 0.125, 0.25
    yield f"block_minifloat:{floats}", (8, 4, 8), 5 / 256, 5 / 256, 0
    yield "block_log:width=4", (4, 8), 4096, 4096, 128


def raises(function, *arguments):
    try:
        function(*arguments)
    except (IndexError, RuntimeError):
        return True
    return False


def differences():
    for spec, how, value, ours, theirs in single_values():
        x = np.full((1, 16), value, np.float32)
        results = (
            numzoo.round(x, spec),
            round_with_mase(spec.partition(":")[0], x, *how),
        )
        yield f"{spec} on {value}", [y[0, 0] for y in results], [ours, theirs]
    zeros, spec = np.zeros((1, 1, 1, 2), np.float32), "ternary:scaling_factor=true"
    results = (
        numzoo.round(zeros, spec),
        round_with_mase("ternary", zeros, scaling_factor=True),
    )
    yield "ternary zeros", [y[0, 0, 0, 0] for y in results], [0, np.nan]
    refused = [
        raises(round_with_mase, "ternary", zeros[0]),
        raises(round_with_mase, "block_fp", zeros, 8),
    ]
    yield "3-D ternary, 4-D blocks", refused, [True, True]

    config = {"data_in_width": 8, "data_in_frac_width": 4}
    pool = mase_module("quantized_modules.pool2d").AdaptiveAvgPool2dInteger(2, config)
    square, tall = torch.ones(1, 1, 5, 5), torch.ones(1, 1, 5, 4)
    padded = numzoo.adaptive_avg_pool(square, 2, "padded")
    yield "padded windows", padded.float(), pool(square)
    # The row of zeros that five rows need is put beside the columns instead.
    yield "height for width", pool(tall).shape, (1, 1, 1, 2)
