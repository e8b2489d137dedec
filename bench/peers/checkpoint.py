"""The error of 100 formats over every matrix of GPT-2, for each of two peers.

numzoo is one whole `numzoo compare` process, and finds every statistic. A peer has the weights in
memory, finds only the MSE, and takes a group of formats at a time.
"""

import argparse
import functools
import itertools
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
import numzoo
import qwix
from baselines import qwix_encoder
from fairness import seconds_of
from libraries import JAX, PYTORCH
from mase_parts import mase_quantizer
from processes import COMMAND, write_afresh
from safetensors.numpy import load_file
from targets import Case, Result

# Takes a matrix and the axis that its blocks run along, and gives the MSE.
Measurer = Callable[[Any, int], Any]
Group = dict[str, Measurer]
BLOCKS: tuple[int | str, ...] = 16, 32, 64, 128, 256, "channel"


@functools.cache
def matrices(path: str) -> dict[str, np.ndarray]:
    """The other tensors are vectors and attention's masks."""
    return {name: x for name, x in load_file(path).items() if x.ndim == 2}


def with_qwix(qtype: str, block: int | str, **how: str) -> Measurer:
    def mse(x: Any, axis: int) -> Any:
        tiles = {axis: block} if isinstance(block, int) else {}
        encode = qwix_encoder(qtype, tiles, 1 - axis, **how)
        return JAX.mse(x, qwix.dequantize(encode(x)))

    return jax.jit(mse, static_argnums=1)


def with_mase(name: str, *arguments: object, block: int = 0) -> Measurer:
    quantizer, blocks = mase_quantizer(name), ([1, block], True) if block else ()

    def mse(x: Any, axis: int) -> Any:
        x = x.T if block and axis == 0 else x
        return PYTORCH.mse(x, quantizer(x, *arguments, *blocks))

    return mse


def qwix_groups() -> dict[str, Group]:
    floats = {"e4m3": "float8_e4m3fn", "e5m2": "float8_e5m2", "e2m1": "float4_e2m1fn"}
    return {
        **{
            label: {
                f"int{width}:block_size={block}": with_qwix(f"int{width}", block)
                for width, block in itertools.product(widths, BLOCKS)
            }
            for label, widths in (("int2-5", range(2, 6)), ("int6-8", range(6, 9)))
        },
        "zero-points": {
            f"int{width}:block_size={block},calibration=minmax": with_qwix(
                f"int{width}", block, calibration_method="minmax"
            )
            for width, block in itertools.product((4, 8), BLOCKS)
        },
        "rms": {
            f"int{width}:block_size={block},calibration=rms,calibration_factor=3": (
                with_qwix(f"int{width}", block, calibration_method="rms,3")
            )
            for width, block in itertools.product((2, 3, 4), BLOCKS)
        },
        "floats": {
            f"{name}:scale=binary32,block_size={block}": with_qwix(qtype, block)
            for (name, qtype), block in itertools.product(floats.items(), BLOCKS)
        },
        "others": {
            **{f"nf4:block_size={block}": with_qwix("nf4", block) for block in BLOCKS},
            "mxfp8:calibration_factor=1.105608": with_qwix("mxfp8", 32),
            "mxfp4:calibration_factor=1.145094": with_qwix("mxfp4", 32),
            "int8:scale=e8m0,block_size=32,scale_rule=ceil,calibration_factor=0.9960784": (
                with_qwix("mxint8", 32)
            ),
            "nvfp4:tensor_scale=none": with_qwix("nvfp4", 16),
        },
    }


def mase_groups() -> dict[str, Group]:
    """Not `block_minifloat`, in which MASE takes most weights to zero."""
    widths, floats = range(4, 9), list(itertools.product(range(6, 11), (3, 4, 5)))
    return {
        "integer": {
            f"integer:width={width},frac_width={width - whole}": with_mase(
                "integer", width, width - whole
            )
            for width, whole in itertools.product(widths, range(4))
        },
        **{
            name: {
                f"{name}:width={width},exponent_width={bits}": with_mase(
                    name, width, bits
                )
                for width, bits in floats
                if width > bits + 1
            }
            for name in ("minifloat_ieee", "minifloat_denorm")
        },
        "log": {
            f"log:width={width}": with_mase("log", width, None)
            for width in range(3, 10)
        },
        **{
            f"block_fp-{block}": {
                f"block_fp:width={width},block_size={block}": with_mase(
                    "block_fp", width, 8, None, block=block
                )
                for width in range(3, 13)
            }
            for block in (16, 32, 64)
        },
        "block_log": {
            f"block_log:width={width},block_size={block}": with_mase(
                "block_log", width, 8, block=block
            )
            for width, block in itertools.product(widths, (16, 32, 64))
        },
    }


@functools.cache
def by_numzoo(path: str, specs: tuple[str, ...]) -> Any:
    """The results, with the time outside the points spread over them."""
    with tempfile.TemporaryDirectory() as directory:
        output, formats = Path(directory, "results.h5"), [f"-f{spec}" for spec in specs]
        run = partial(write_afresh, COMMAND, "compare", path, *formats, "-o", output)
        Path(path).read_bytes()  # into the page cache
        seconds = seconds_of(run)
        frame = numzoo.load(output).set_index(["workload", "format"])
    frame["seconds"] *= seconds / frame.seconds.sum()
    return frame


def measure(
    path: str, peer: str, specs: tuple[str, ...], group: Group, name: str
) -> list[Result]:
    library = JAX if peer == "Qwix" else PYTORCH
    weights = {key: library.take(x) for key, x in matrices(path).items()}
    found = {}

    def run() -> None:
        for key, spec in itertools.product(weights, group):
            # GPT-2 stores its layers as [in, out], and its embeddings as rows.
            axis = 0 if key.startswith("h.") else 1
            found[key, spec] = float(group[spec](weights[key], axis))

    # A user pays once for compiling each format and shape, so Qwix is timed with that and without.
    bars = {"Qwix with compiling": 5, "Qwix": 5} if peer == "Qwix" else {"MASE": 20}
    theirs = {target: seconds_of(run) for target in bars}
    frame = by_numzoo(path, specs)
    ours = frame.loc[list(found)]
    gaps = abs(10 * np.log10(list(found.values()) / ours.mse))
    # MASE misrounds the minifloats, and small values in `log`; docs/peers.md says how.
    allowed = 6 if " minifloat" in name else 0.5 if " log" in name else 0.1
    if len(frame) != len(weights) * len(specs) or not (gaps < allowed).all():
        raise SystemExit(f"{name}: these differ, in dB:\n{gaps.nlargest()}")
    return [
        Result(target, name, ours.seconds.sum(), target, theirs[target], needed, target)
        for target, needed in reversed(bars.items())
    ]


def cases(options: argparse.Namespace) -> Iterator[Case]:
    peers = {"Qwix": qwix_groups(), "MASE": mase_groups()} if options.checkpoint else {}
    for peer, groups in peers.items():
        specs = tuple(itertools.chain(*groups.values()))
        for label, group in groups.items():
            name = f"checkpoint {peer} {label} ({len(group)} formats)"
            yield Case(name, partial(measure, options.checkpoint, peer, specs, group))
