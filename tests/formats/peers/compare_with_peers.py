"""Compares numzoo's formats, bit for bit, with ml_dtypes, gfloat, Qwix, PyTorch, torchao and MASE.

usage: python compare_with_peers.py

It also reproduces the differences that docs/peers.md lists.
"""

import os
import sys
import warnings
from importlib.metadata import version

import gfloat
import gfloat.formats as standard
import mase_cases
import ml_dtypes
import numpy as np
import numzoo
import numzoo.torch
import qwix
import torch
from torchao.prototype.mx_formats import mx_tensor

F32 = np.float32
RANDOM = np.random.default_rng(0)
NORMAL = RANDOM.standard_normal((512, 1024)).astype(F32)
# Rows at many scales, so that block scales vary.
SPREAD = NORMAL * np.exp2(RANDOM.uniform(-12, 12, (512, 1))).astype(F32)
MODES = {
    "nearest_even": gfloat.RoundMode.TiesToEven,
    "nearest_away": gfloat.RoundMode.TiesToAway,
    "toward_zero": gfloat.RoundMode.TowardZero,
    "up": gfloat.RoundMode.TowardPositive,
    "down": gfloat.RoundMode.TowardNegative,
}


def make_boundary_inputs(low_bits):
    """Every binary32 number whose last bits are zero, and its two neighbours."""
    patterns = np.arange(1 << 32 - low_bits, dtype=np.uint32) << low_bits
    x = np.concatenate([patterns - 1, patterns, patterns + 1]).view(F32)
    return x[~np.isnan(x)]


BOUNDARY_INPUTS, DENSE_BOUNDARY_INPUTS = (
    make_boundary_inputs(16),
    make_boundary_inputs(12),
)


def cast(x, name):
    return x.astype(getattr(ml_dtypes, name, name)).astype(x.dtype)


def ml_dtypes_cases():
    for name in ["float4_e2m1fn", "float6_e2m3fn", "float6_e3m2fn"]:
        yield name, numzoo.round(BOUNDARY_INPUTS, name), cast(BOUNDARY_INPUTS, name)
    with_specials = {
        name: name
        for name in [
            "float8_e4m3fn",
            "float8_e5m2",
            "float8_e4m3fnuz",
            "float8_e5m2fnuz",
            "bfloat16",
        ]
    } | {
        "float8_e3m4": "minifloat_ieee:width=8,exponent_width=3,specials=ieee",
        "float8_e4m3": "minifloat_ieee:width=8,exponent_width=4,specials=ieee",
        "float8_e4m3b11fnuz": "e4m3fnuz:exponent_bias=11",
    }
    for name, spec in with_specials.items():
        spec += ",:"[":" not in spec] + "overflow=special"
        yield (
            spec,
            numzoo.round(DENSE_BOUNDARY_INPUTS, spec),
            cast(DENSE_BOUNDARY_INPUTS, name),
        )
        # NaN has several codes.
        x = BOUNDARY_INPUTS[~np.isnan(cast(BOUNDARY_INPUTS, name))]
        codes = numzoo.quantize(x, spec).codes
        yield spec, codes, x.astype(getattr(ml_dtypes, name)).view(codes.dtype)
    normal = BOUNDARY_INPUTS[BOUNDARY_INPUTS >= 2.0**-126]
    spec = "e8m0:overflow=special"
    yield spec, numzoo.round(normal, spec), cast(normal, "float8_e8m0fnu")


def generate_philox_16bit(count, seed):
    """The 16 random bits that docs/formats.md gives each value, for stream 0."""
    low = np.uint64(0xFFFFFFFF)
    a = np.arange(-(-count // 8), dtype=np.uint64)
    b = c = d = np.zeros_like(a)
    for step in range(10):
        key = [
            np.uint64(seed + step * 0x9E3779B9) & low,
            np.uint64(step * 0xBB67AE85) & low,
        ]
        left, right = a * np.uint64(0xD2511F53), c * np.uint64(0xCD9E8D57)
        a, b, c, d = (
            right >> 32 ^ b ^ key[0],
            right & low,
            left >> 32 ^ d ^ key[1],
            left & low,
        )
    words = np.stack([a, b, c, d], axis=1).astype(np.int64)
    return np.hstack([words >> 16, words & 0xFFFF]).ravel()[:count]


def gfloat_elements():
    for name in ["e2m1", "e2m3", "e3m2", "e4m3", "e5m2"]:
        yield f"{name}:", getattr(standard, f"format_info_ocp_{name}")
    yield "binary16:", standard.format_info_binary16
    yield "bfloat16:", standard.format_info_bfloat16
    for width, precision in [(4, 1), (4, 2), (6, 3), *((8, p) for p in range(1, 8))]:
        for sign in gfloat.Signedness:
            for domain in gfloat.Domain:
                signed = sign == gfloat.Signedness.Signed
                yield (
                    f"p3109:width={width},precision={precision},signed={signed},"
                    f"domain={domain.name},".lower(),
                    standard.format_info_p3109(width, precision, sign, domain),
                )


def gfloat_cases():
    inputs = np.concatenate(
        [BOUNDARY_INPUTS[::3], BOUNDARY_INPUTS[1::3], NORMAL[:16].ravel()]
    ).astype(np.float64)
    for name, info in gfloat_elements():
        x = inputs if info.is_signed else inputs[inputs > 0]
        for overflow in ["saturate", "special"][: 1 + (info.num_nans > 0)]:
            for mode, theirs in MODES.items():
                spec = f"{name}rounding={mode},overflow={overflow}"
                # gfloat gives NaN in a finite P3109 domain, where Interim Report 4.0 saturates.
                saturates = overflow == "saturate" or "domain=finite" in name
                yield (
                    spec,
                    numzoo.round(x, spec),
                    gfloat.round_ndarray(info, x, theirs, saturates),
                )
        spec = f"{name}rounding=stochastic,random_bits=5,overflow=saturate"
        bits = generate_philox_16bit(len(x), seed=3) >> 11
        theirs = gfloat.round_ndarray(
            info, x, gfloat.RoundMode.Stochastic, True, bits, 5
        )
        yield spec, numzoo.round(x, spec, seed=3), theirs
        finite = theirs[np.isfinite(theirs)]
        yield (
            spec,
            numzoo.quantize(finite, spec).codes,
            gfloat.encode_ndarray(info, finite),
        )
    blocks = SPREAD[:, :32].astype(np.float64)
    for info in standard.all_block_formats:
        spec = info.name.replace("mxint8", "mxint8:range=full")
        theirs = [
            gfloat.quantize_block(info, row, gfloat.compute_scale_amax)
            for row in blocks
        ]
        yield spec, numzoo.round(blocks, spec), theirs


def round_with_qwix(x, qtype, tile=None, method="absmax", channels=(0,)):
    how = {"channelwise_axes": channels, "tiled_axes": {1: tile} if tile else {}}
    return qwix.dequantize(qwix.quantize(x, qtype, calibration_method=method, **how))


def qwix_cases():
    cases = {f"int{width}": [f"int{width}"] for width in range(2, 9)} | {
        "int4:tile_size=32": ["int4", 32],
        "int4:tile_size=0.25": ["int4", 0.25],
        "int8:calibration_factor=0.8": ["int8", None, "absmax,0.8"],
        "int8:calibration=minmax": ["int8", None, "minmax"],
        "int4:calibration=minmax,calibration_factor=0.9,tile_size=64": [
            "int4",
            64,
            "minmax,0.9",
        ],
        "int8:calibration=fixed,min=-3,max=3": ["int8", None, "fixed,-3,3"],
        "int8:calibration=fixed,min=-1,max=5": ["int8", None, "fixed,-1,5"],
        "int8:block_size=tensor": ["int8", None, "absmax", ()],
        "e4m3:scale=binary32": ["float8_e4m3fn"],
        "e5m2:scale=binary32,tile_size=128": ["float8_e5m2", 128],
        "nf4": ["nf4", 64],
        "mxfp4:calibration_factor=1.145094": ["mxfp4", 32],
        "mxfp8:calibration_factor=1.105608": ["mxfp8", 32],
        "int8:scale=e8m0,block_size=32,scale_rule=ceil,calibration_factor=0.9960784": [
            "mxint8",
            32,
        ],
    }
    for spec, how in cases.items():
        yield spec, numzoo.round(SPREAD, spec), round_with_qwix(SPREAD, *how)
    spec = "nvfp4:tensor_scale=none"
    yield spec, numzoo.round(NORMAL, spec), round_with_qwix(NORMAL, "nvfp4", 16)


def format_list(values):
    return str(values.tolist())


def pytorch_cases():
    for name in ["float16", "bfloat16", "float8_e5m2", "float8_e4m3fn"]:
        spec = name.replace("e5m2", "e5m2:overflow=special")
        theirs = (
            torch.from_numpy(DENSE_BOUNDARY_INPUTS).to(getattr(torch, name)).float()
        )
        yield spec, numzoo.round(DENSE_BOUNDARY_INPUTS, spec), theirs
    # Eighths are ties for a step of 0.25.
    x = torch.from_numpy(np.concatenate([3 * NORMAL, np.round(24 * NORMAL) / 8]))
    for step, zero, low, high in [
        (0.25, 1, 0, 15),
        (0.0371, -5, -128, 127),
        (1e-3, 0, -8, 7),
    ]:
        spec = f"affine:step={step},zero_point={zero},quant_min={low},quant_max={high}"
        theirs = torch.fake_quantize_per_tensor_affine(x, step, zero, low, high)
        yield spec, numzoo.round(x, spec), theirs
    for axis in [0, 1]:
        steps = torch.from_numpy(RANDOM.choice([0.25, 0.1, 0.0371], 1024).astype(F32))
        whole = torch.from_numpy(RANDOM.integers(0, 16, 1024, np.int32))
        for kind, zeros in [("integer", whole), ("float", whole * 0.75)]:
            spec = (
                f"affine:zero_point_type={kind},axis={axis},quant_min=0,quant_max=15,"
                f"step={format_list(steps)},zero_point={format_list(zeros)}"
            )
            theirs = torch.fake_quantize_per_channel_affine(
                x, steps, zeros, axis, 0, 15
            )
            yield spec, numzoo.round(x, spec), theirs


def gradients(function, x, steps, zeros, dy):
    leaves = [tensor.clone().requires_grad_() for tensor in (x, steps, zeros)]
    y = function(*leaves)
    y.backward(dy)
    # Adding zero drops the sign that a zero gradient happens to have.
    return [y.detach(), *(leaf.grad + 0 for leaf in leaves)]


def compute_gradient_pairs(x, steps, zeros, dy):
    """y, dx, d step and d zero point, in pairs: numzoo's and PyTorch's."""

    def ours(*leaves):
        return numzoo.torch.fake_quantize_affine(
            *leaves, -8, 7, axis=0, grad_factor=0.5
        )

    def theirs(*leaves):
        if len(steps) == 1:
            return torch._fake_quantize_learnable_per_tensor_affine(*leaves, -8, 7, 0.5)
        return torch._fake_quantize_learnable_per_channel_affine(*leaves, 0, -8, 7, 0.5)

    return list(zip(*(gradients(f, x, steps, zeros, dy) for f in (ours, theirs))))


def gradient_cases():
    names = ["y", "dx", "d step", "d zero point"]
    x, dy = torch.from_numpy(NORMAL[:64]), torch.from_numpy(NORMAL[64:128])
    steps = torch.from_numpy(RANDOM.uniform(0.05, 0.5, x.numel()).astype(F32))
    zeros = torch.from_numpy(RANDOM.uniform(-10, 10, x.numel()).astype(F32))
    # With one value in each channel nothing is summed, so every term can be compared.
    pairs = compute_gradient_pairs(x.reshape(-1, 1), steps, zeros, dy.reshape(-1, 1))
    for name, pair in zip(names, pairs):
        yield name, *pair
    zeros[0] = 2.3  # one negative zero point is among the differences
    for channels in [1, 64]:
        pairs = compute_gradient_pairs(x, steps[:channels], zeros[:channels], dy)
        for name, pair in zip(names[:2], pairs):
            yield name, *pair
        for ours, theirs in pairs[2:]:  # PyTorch sums in binary32
            torch.testing.assert_close(ours, theirs, rtol=1e-5, atol=1e-4)


def differences():
    """A spec, an input, numzoo's first result, the peer's results, and the first of those."""
    nan, inf = np.nan, np.inf

    def row(*values):
        return np.array(values, F32)

    def round_with_torch(x, name):
        return torch.from_numpy(x).to(getattr(torch, name)).double()

    def round_with_gfloat(x, info):
        return gfloat.quantize_block(info, np.repeat(x, 32), gfloat.compute_scale_amax)

    yield "e4m3", (x := row(1000)), 448, cast(x, "float8_e4m3fn"), nan
    yield "e5m2", (x := row(1e6)), 57344, round_with_torch(x, "float8_e5m2"), inf
    yield "e2m1", (x := row(nan)), nan, cast(x, "float4_e2m1fn"), -0.0
    yield "e8m0", (x := row(0)), 2.0**-127, cast(x, "float8_e8m0fnu"), nan
    yield "e8m0", (x := row(-2)), nan, round_with_torch(x, "float8_e8m0fnu"), 2
    x = np.array([3.0])
    yield "e8m0", x, 4, gfloat.round_ndarray(standard.format_info_ocp_e8m0, x), 2
    yield (
        "e4m3",
        (x := np.array([1.0625 + 2**-30])),
        1.125,
        round_with_torch(x, "float8_e4m3fn"),
        1,
    )
    yield (
        "mxint8",
        (x := row(-1.999)),
        -127 / 64,
        round_with_gfloat(x, standard.format_info_mxint8),
        -2,
    )
    x = row(1024 - 2**-14)
    yield "mxfp8", x, 896, round_with_gfloat(x, standard.format_info_mxfp8_e4m3), 1024
    x = row(2.0**-70, 127.5 * 2.0**-70)
    yield "int8", x, 2.0**-70, round_with_qwix(x, "int8", channels=()), 0
    yield (
        "int8",
        (x := row(1, 127.5, inf)),
        1,
        round_with_qwix(x, "int8", channels=()),
        nan,
    )
    yield (
        "int16",
        (x := row(1, 32767.5)),
        1,
        round_with_qwix(x, "int16", channels=()),
        1 - 2**-16,
    )
    spec, x = "affine:step=0.5,quant_min=-8,quant_max=7", torch.tensor([nan])
    yield spec, x, nan, torch.fake_quantize_per_tensor_affine(x, 0.5, 0, -8, 7), -4
    x, step, zero = (
        torch.tensor([inf]),
        torch.tensor([0.5]),
        torch.zeros(1, dtype=torch.int32),
    )
    yield (
        spec,
        x,
        3.5,
        torch.fake_quantize_per_channel_affine(x, step, zero, 0, -8, 7),
        -4,
    )


def difference_cases():
    for spec, x, ours, results, theirs in differences():
        yield f"{spec} on {x}", [numzoo.round(x, spec)[0], results[0]], [ours, theirs]
    # 6.5 is a tie. It rounds to 6, and 6 + 1 is inside; but 7.5 rounds to 8.
    x, one = torch.tensor([6.5]), torch.ones(1)
    yield "dx at a tie", torch.cat(compute_gradient_pairs(x, one, one, one)[1]), [1, 0]
    # Both forward passes take -1.7 as -2. PyTorch's backward pass truncates -1.7 + 0.5 to -1.
    x, dy = torch.tensor([-7.0, 9]), torch.ones(2)
    y, dx, *_ = compute_gradient_pairs(x, one, -1.7 * one, dy)
    yield "y at a negative zero point", torch.cat(y), [-6, 9, -6, 9]
    yield "dx at a negative zero point", torch.cat(dx), [0, 1, 1, 0]
    yield from mase_cases.differences()


def torchao_cases():
    rules = {"floor": "floor", "ceil": "rceil", "even": "even", "ceil_amax": "ceil"}
    elements = {
        "mxfp4": torch.float4_e2m1fn_x2,
        "mxfp8_e4m3": torch.float8_e4m3fn,
        "mxfp8_e5m2": torch.float8_e5m2,
    }
    x = SPREAD.copy()
    x[::7, 100] = np.nan
    for name, element in elements.items():
        for rule, their_rule in rules.items():
            spec = f"{name}:scale_rule={rule},nonfinite=block"
            mode = mx_tensor.ScaleCalculationMode(their_rule)
            scales, codes = mx_tensor.to_mx(torch.from_numpy(x), element, 32, mode)
            values = mx_tensor.to_dtype(codes, scales, element, 32, torch.float32)
            yield spec, numzoo.round(x, spec), values
            scale_codes, _ = numzoo.quantize(x, spec).words("scales")
            yield spec, scale_codes, scales.view(torch.uint8)


def find_mismatches(ours, theirs):
    ours, theirs = np.asarray(ours, np.float64), np.asarray(theirs, np.float64)
    assert ours.shape == theirs.shape
    same = (ours.view(np.uint64) == theirs.view(np.uint64)) | np.isnan(ours) & np.isnan(
        theirs
    )
    return ours[~same], theirs[~same]


def report(name, cases):
    """Prints a line for the peer and one for each case that differs. Returns how many do."""
    count = values = failures = 0
    for label, ours, theirs in cases:
        wrong, expected = find_mismatches(ours, theirs)
        count += 1
        values += np.asarray(ours).size
        if len(wrong):
            failures += 1
            print(
                f"  {label[:100]}: {len(wrong)} differ, as in {wrong[0]} for {expected[0]}"
            )
    print(
        f"{name:24}{'FAILED' if failures else 'ok':8}{count:5} cases {values:12,} values",
        flush=True,
    )
    return failures


def main():
    warnings.simplefilter("ignore", RuntimeWarning)  # the inputs overflow on purpose
    warnings.filterwarnings("ignore", "Using a non-tuple sequence")  # MASE does
    # Else JAX 0.11 turns Qwix's divisions into products with a reciprocal.
    os.environ["XLA_FLAGS"] = "--xla_disable_hlo_passes=algsimp"
    # PyTorch's AVX2 kernels fuse a product and a difference in d step; its portable ones do not.
    os.environ["ATEN_CPU_CAPABILITY"] = "default"
    checks = {
        f"ml_dtypes {version('ml_dtypes')}": ml_dtypes_cases,
        f"gfloat {version('gfloat')}": gfloat_cases,
        f"Qwix {version('qwix')}": qwix_cases,
        f"PyTorch {version('torch')}": pytorch_cases,
        "PyTorch's gradients": gradient_cases,
        f"torchao {version('torchao')}": torchao_cases,
        f"MASE {version('mase-tools')}": lambda: mase_cases.agreements(NORMAL),
        "known differences": difference_cases,
    }
    return sum(report(name, cases()) for name, cases in checks.items()) > 0


if __name__ == "__main__":
    sys.exit(main())
