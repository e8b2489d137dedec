"""The formats that are timed, and the peers that have each."""

import dataclasses
import functools
from typing import Any

import gfloat
import gfloat.formats
import numpy as np
import pychop
import qwix
import torch
from libraries import COMPILED, JAX, NUMPY, PYTORCH, Function, NumPy
from mase_parts import mase_quantizer
from torchao.prototype.mx_formats import mx_tensor, nvfp4_tensor
from torchao.quantization import quant_primitives

ANY_TYPE = "float32", "bfloat16", "float64"
STEP, ZERO_POINT, CODES = 0.03, 3, (-128, 127)
AFFINE = f"affine:step={STEP},zero_point={ZERO_POINT},quant_min=-128,quant_max=127"
# Two stochastic roundings of evenly spread values agree on two thirds of them.
BY_CHANCE = 0.6


@dataclasses.dataclass
class Peer:
    name: str
    library: NumPy
    rounds: Function | None = None  # if not `encode` and then `decode`
    encode: Function | None = None
    decode: Function | None = None  # if the codes need more than a cast
    reads: tuple[str, ...] = ("float32",)  # other input is first cast to binary32
    agreement: float = 0.999  # the least share of its values that must be numzoo's
    has_gradient: bool = False

    @property
    def label(self) -> str:
        return self.name + self.library.suffix


def in_pytorch(name: str, **facts: Any) -> list[Peer]:
    return [Peer(name, library, **facts) for library in (PYTORCH, COMPILED)]


def mase(name: str, *arguments: object, agreement: float = 0.999) -> list[Peer]:
    """Where MASE agrees on fewer values, docs/peers.md says why."""
    quantizer = mase_quantizer(name)
    return in_pytorch(
        "MASE",
        rounds=lambda x: quantizer(x, *arguments),
        reads=("float32", "float64"),
        agreement=agreement,
        has_gradient=True,
    )


def qwix_encoder(
    qtype: str, tiles: dict[int, int], *channels: int, **how: str
) -> Function:
    return functools.partial(
        qwix.quantize, qtype=qtype, channelwise_axes=channels, tiled_axes=tiles, **how
    )


def by_qwix(*arguments: Any, **how: Any) -> list[Peer]:
    encode = qwix_encoder(*arguments, **how)
    # A block's maximum is a tie in an integer format, and JAX's reciprocal tips some over.
    return [Peer("Qwix", JAX, encode=encode, decode=qwix.dequantize, agreement=0.95)]


def ml_dtypes(name: str) -> list[Peer]:
    return [Peer("ml_dtypes", NUMPY, encode=NUMPY.cast(name), reads=ANY_TYPE)]


def casts(name: str) -> list[Peer]:
    eager, compiled = in_pytorch("PyTorch", encode=PYTORCH.cast(name), reads=ANY_TYPE)
    # The compiler drops a cast to 16 bits that is followed by its inverse.
    return [eager, *([compiled] if name.startswith("float8") else []), *ml_dtypes(name)]


def by_gfloat(info: Any, mode: str = "TiesToEven") -> list[Peer]:
    random, by_chance = np.random.default_rng(0), mode == "Stochastic"

    def rounds(x: np.ndarray) -> np.ndarray:
        bits = (random.integers(1 << 16, size=x.shape), 16) if by_chance else ()
        return gfloat.round_ndarray(info, x, gfloat.RoundMode[mode], True, *bits)

    agreement = BY_CHANCE if by_chance else 0.999
    return [Peer("gfloat", NUMPY, rounds, reads=ANY_TYPE[::2], agreement=agreement)]


def by_pychop(exponent_bits: int, fraction_bits: int, mode: int = 1) -> list[Peer]:
    rounds = pychop.Chop(exponent_bits, fraction_bits, rmode=mode)
    # Modes 8 and 9 differ on some of the ties and exact values that bfloat16 input is full of.
    agreement = {5: BY_CHANCE, 8: 0.9, 9: 0.9}.get(mode, 0.999)
    return [Peer("pychop", PYTORCH, rounds, reads=ANY_TYPE[::2], agreement=agreement)]


def torchao_mx(element: torch.dtype | str) -> list[Peer]:
    return in_pytorch(
        "torchao",
        encode=lambda x: mx_tensor.to_mx(x.contiguous(), element, 32),
        decode=lambda q: mx_tensor.to_dtype(q[1], q[0], element, 32, torch.float32),
        reads=ANY_TYPE[:2],
    )


def torchao_nvfp4() -> list[Peer]:
    def encode(x: torch.Tensor) -> torch.Tensor:
        scale = nvfp4_tensor.per_tensor_amax_to_scale(x.abs().max())
        return nvfp4_tensor.NVFP4Tensor.to_nvfp4(x.contiguous(), per_tensor_scale=scale)

    return in_pytorch("torchao", encode=encode, decode=lambda q: q.dequantize())


def torchao_integers(block: int, low: int, high: int) -> list[Peer]:
    def encode(x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        shared = quant_primitives.choose_qparams_affine(
            x, quant_primitives.MappingType.SYMMETRIC, (1, block), torch.int8, low, high
        )
        codes = quant_primitives.quantize_affine(
            x, (1, block), *shared, torch.int8, low, high
        )
        return codes, *shared

    def decode(q: tuple[torch.Tensor, ...]) -> torch.Tensor:
        return quant_primitives.dequantize_affine(q[0], (1, block), *q[1:], torch.int8)

    return in_pytorch("torchao", encode=encode, decode=decode, agreement=0.95)


def pytorch_affine() -> list[Peer]:
    def rounds(x: torch.Tensor) -> torch.Tensor:
        return torch.fake_quantize_per_tensor_affine(x, STEP, ZERO_POINT, *CODES)

    def encode(x: torch.Tensor) -> torch.Tensor:
        return torch.quantize_per_tensor(x, STEP, ZERO_POINT, torch.qint8)

    return [
        *in_pytorch("PyTorch", rounds=rounds, has_gradient=True),
        Peer("PyTorch's qint8", PYTORCH, encode=encode, decode=torch.dequantize),
    ]


_E4M3 = gfloat.formats.format_info_ocp_e4m3
_MODES = {
    "nearest_away": ("TiesToAway", 8),
    "toward_zero": ("TowardZero", 4),
    "up": ("TowardPositive", 2),
    "down": ("TowardNegative", 3),
    "stochastic": ("Stochastic", 5),
}
_ROW = [1, 16]

# A format of each kind of peer, for the jobs and inputs that are not timed on every format.
LEADING = {
    "e4m3": casts("float8_e4m3fn") + by_gfloat(_E4M3) + by_pychop(4, 3),
    "bfloat16": casts("bfloat16") + by_pychop(8, 7),
    "integer:width=8,frac_width=5": mase("integer", 8, 5),
    AFFINE: pytorch_affine(),
    "int8": by_qwix("int8", {}, 0),
    "mxfp8": torchao_mx(torch.float8_e4m3fn),
    "nf4": by_qwix("nf4", {1: 64}, 0),
}
FORMATS = LEADING | {
    "binary16": casts("float16") + by_pychop(5, 10),
    "e5m2": casts("float8_e5m2"),
    "e3m2": ml_dtypes("float6_e3m2fn"),
    "e2m1": ml_dtypes("float4_e2m1fn"),
    "e8m0": ml_dtypes("float8_e8m0fnu"),
    "p3109:precision=4": by_gfloat(gfloat.formats.format_info_p3109(8, 4)),
    **{
        f"e4m3:rounding={name}": by_gfloat(_E4M3, mode) + by_pychop(4, 3, number)
        for name, (mode, number) in _MODES.items()
    },
    "e4m3:rounding=odd": by_pychop(4, 3, 9),
    "minifloat_ieee:width=8,exponent_width=4": mase(
        "minifloat_ieee", 8, 4, agreement=0.9
    ),
    "minifloat_denorm:width=8,exponent_width=4": mase(
        "minifloat_denorm", 8, 4, agreement=0.85
    ),
    "log:width=8": mase("log", 8, None),
    "binary": mase("binary", False, True),
    "block_fp:width=8": mase("block_fp", 8, 8, None, _ROW, agreement=0.99),
    "block_log:width=8": mase("block_log", 8, 8, _ROW, True),
    "int8:axis=0": by_qwix("int8", {}, 1),
    "int8:block_size=tensor": by_qwix("int8", {}),
    "int8:calibration=minmax": by_qwix("int8", {}, 0, calibration_method="minmax"),
    "int4:block_size=32": by_qwix("int4", {1: 32}, 0) + torchao_integers(32, -8, 7),
    "int4:block_size=16,axis=0": by_qwix("int4", {0: 16}, 1),
    "e4m3:scale=binary32,block_size=16x16": by_qwix("float8_e4m3fn", {0: 16, 1: 16}),
    "mxfp4": torchao_mx(torch.float4_e2m1fn_x2),
    "mxfp4:calibration_factor=1.145094": by_qwix("mxfp4", {1: 32}, 0),
    "nvfp4": torchao_nvfp4(),
    "nvfp4:tensor_scale=none": by_qwix("nvfp4", {1: 16}, 0),
    # These are only set beside a copy: no peer has them, and MASE's first two are other formats.
    "block_minifloat:width=8,exponent_width=4": [],
    "ternary": [],
    "posit:width=8": [],
    "lloyd_max": [],
    "mxfp4:rounding=stochastic": [],
    "integer:width=8,frac_width=auto": [],
    "minifloat_ieee:width=8,exponent_width=4,exponent_bias=auto": [],
    "int4:block_size=32,calibration=mse": [],
    "mxfp4:scale_rule=mse": [],
    "nvfp4:scale_rule=four_over_six": [],
}
