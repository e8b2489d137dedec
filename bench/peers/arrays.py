"""Jobs on one array, from C and from Python, beside the fastest peer and a copy."""

import argparse
import itertools
import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import inputs
import jobs
import numpy as np
import numzoo
import torch
from baselines import AFFINE, FORMATS, LEADING, Peer
from fairness import best_seconds
from inputs import Input
from libraries import PYTORCH, as_numpy
from targets import Case, Result, duration, rounding_bar

# An eager peer this much slower than another on 64 thousand values is not tried on more.
HOPELESS = 5


def expected_result(job: str, spec: str, x: np.ndarray) -> Any:
    if job == "statistics":
        return numzoo.error_stats(x, spec).mse
    if job in jobs.THROUGH_AUTOGRAD:
        return jobs.in_python(job, spec, PYTORCH.take(x))()
    return (
        numzoo.quantize(x, spec).dequantize()
        if "quant" in job
        else numzoo.round(x, spec)
    )


def agrees(found: Any, expected: Any, peer: Peer) -> bool:
    if isinstance(expected, tuple):  # PyTorch sums a step's gradient in binary32
        sums = zip(found[1:], expected[1:], strict=True)
        return agrees(found[0], expected[0], peer) and all(
            math.isclose(*pair, rel_tol=1e-2) for pair in sums
        )
    if isinstance(expected, float):
        if not math.isfinite(found):  # as for E8M0, which has no negative values
            return not math.isfinite(expected)
        tolerance = 0.02 if peer.agreement >= 0.95 else 0.75  # misrounding errs more
        return math.isclose(found, expected, rel_tol=tolerance)
    found, expected = as_numpy(found), as_numpy(expected)
    if (found.shape, found.dtype) != (expected.shape, expected.dtype):
        return False
    enough = peer.agreement * found.size
    if np.count_nonzero(found == expected) >= enough:
        return True
    # Compilers turn divisions into products, which moves a scale by its last bit; and JAX
    # flushes subnormals.
    close = np.isclose(found, expected, rtol=1e-6, atol=1e-30, equal_nan=True)
    return np.count_nonzero(close) >= enough


def contenders(job: str, spec: str, x: np.ndarray) -> list[Peer]:
    peers = [peer for peer in FORMATS[spec] if jobs.can_do(job, peer)]
    eager = [peer for peer in peers if not peer.library.compiles]
    if x.size <= 1 << 16 or len(eager) < 2:
        return peers
    piece = x.ravel()[: 1 << 16].reshape(256, 256)
    times = best_seconds(*(jobs.theirs(job, peer, piece)[0] for peer in eager))
    slow = [peer for peer, time in zip(eager, times) if time > HOPELESS * min(times)]
    return [peer for peer in peers if not any(peer is other for other in slow)]


def checked_peers(
    name: str, job: str, spec: str, x: np.ndarray
) -> list[tuple[Peer, jobs.Call]]:
    torch.compiler.reset()
    peers, calls = contenders(job, spec, x), []
    expected = expected_result(job, spec, x) if peers else None
    for peer in peers:
        call, values_of = jobs.theirs(job, peer, x)
        if not agrees(values_of(call()), expected, peer):
            raise SystemExit(f"{name}: {peer.label} disagrees")
        calls.append((peer, call))
    return calls


def copies(x: np.ndarray) -> list[jobs.Call]:
    """Into a row-major array that exists, and has the type that `round` gives."""
    out = np.ones(x.shape, np.float64 if x.dtype == np.float64 else np.float32)
    by_torch = partial(PYTORCH.take(out).copy_, PYTORCH.take(x))
    return [by_torch, partial(np.copyto, out, x)] if x.size <= 1 << 16 else [by_torch]


def target_of(job: str, interface: str, small: bool) -> str:
    if small and interface != "C":
        return "small round" if job == "round" else "small"
    if job == "round":
        return "C" if interface == "C" else "Python"
    return "gradients" if job in jobs.THROUGH_AUTOGRAD else job


def show_beside_a_copy(name: str, call: jobs.Call, x: np.ndarray) -> None:
    seconds, *copying = best_seconds(call, *copies(x))
    fraction = min(copying) / seconds
    print(
        f"{name:64} {duration(seconds):>8}  no peer; {fraction:.1%} of a copy's speed"
    )


def measure(job: str, spec: str, which: Input, name: str) -> list[Result]:
    x = inputs.array(which)
    peers, own = checked_peers(name, job, spec, x), jobs.ours(job, spec, x)
    if not peers:
        show_beside_a_copy(name, own["NumPy"], x)
        return []
    times = iter(best_seconds(*own.values(), *(call for _, call in peers), *copies(x)))
    ours = {interface: next(times) for interface in own}
    best, label = min((next(times), peer.label) for peer, _ in peers)
    copy, results = min(times), []
    for interface, seconds in ours.items():
        target = target_of(job, interface, which.size == "1k")
        needed = 1 if target.startswith("small") else rounding_bar(best, copy)
        results.append(Result(target, name, seconds, label, best, needed, interface))
    return results


def plan(everything: bool) -> Iterator[tuple[str, str, Input]]:
    """Every format is rounded from binary32. The leading ones also take each other job, type,
    kind of data and shape; or, with `everything`, all formats take every job on every input."""
    plain = [Input(size) for size in inputs.SIZES]
    others = [
        Input(size, kind) for kind in list(inputs.TYPES)[1:] for size in inputs.SIZES
    ]
    others += [Input("16M", data=data) for data in inputs.AWKWARD]
    others += [Input(shape) for shape in inputs.ODD_SHAPES]
    for which, job, spec in itertools.product(plain + others, jobs.JOBS, FORMATS):
        changes = (job != "round") + (which not in plain)
        is_requested = everything or changes == 0 or (changes == 1 and spec in LEADING)
        if is_requested and (
            job == "round" or any(jobs.can_do(job, peer) for peer in FORMATS[spec])
        ):
            yield job, spec, which
    yield from (("learnable", AFFINE, which) for which in plain)


def cases(options: argparse.Namespace) -> Iterator[Case]:
    for job, spec, which in plan(options.all):
        label = "affine" if spec == AFFINE else spec
        yield Case(f"{job} {label} {which}", partial(measure, job, spec, which))
