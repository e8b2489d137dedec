"""Each job as numzoo's interfaces do it, and as a peer does. All give calls without arguments."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import numzoo
import torch
from baselines import CODES, STEP, ZERO_POINT, Peer
from c_calls import prepare_c_call
from libraries import NUMPY, PYTORCH, Function

Call = Callable[[], Any]
JOBS = "round", "quantize", "dequantize", "statistics", "fake_quantize", "gradients"
THROUGH_AUTOGRAD = "fake_quantize", "gradients", "learnable"


def gradients(forward: Function, x: torch.Tensor, *learned: float) -> Call:
    """Both passes, giving the gradient of `x` and then of each learned number."""
    leaves = [x.detach(), *(torch.tensor([float(number)]) for number in learned)]
    leaves, dy = [leaf.requires_grad_() for leaf in leaves], x.flip(0)
    return lambda: torch.autograd.grad(forward(*leaves), leaves, dy)


def in_python(job: str, spec: str, x: Any) -> Call:
    if job == "dequantize":
        return numzoo.quantize(x, spec).dequantize
    if job == "gradients":
        return gradients(lambda x: numzoo.torch.fake_quantize(x, spec), x)
    if job == "learnable":
        learn = numzoo.torch.fake_quantize_affine
        return gradients(
            lambda x, step, zero: learn(x, step, zero, *CODES), x, STEP, ZERO_POINT
        )
    functions: dict[str, Function] = {
        "round": numzoo.round,
        "quantize": numzoo.quantize,
        "statistics": numzoo.error_stats,
        "fake_quantize": numzoo.torch.fake_quantize,
    }
    return partial(functions[job], x, spec)


def ours(job: str, spec: str, x: np.ndarray) -> dict[str, Call]:
    calls = {"PyTorch": in_python(job, spec, PYTORCH.take(x))}
    if job in THROUGH_AUTOGRAD:
        return calls
    return {"C": prepare_c_call(job, spec, x), "NumPy": in_python(job, spec, x)} | calls


def _chain(*steps: Function | None) -> Function:
    first, *rest = filter(None, steps)
    if len(rest) == 1:
        return lambda x: rest[0](first(x))
    return _chain(first, _chain(*rest)) if rest else first


def can_do(job: str, peer: Peer) -> bool:
    if job in THROUGH_AUTOGRAD:
        return peer.has_gradient and not (job == "learnable" and peer.library.compiles)
    return peer.encode is not None or job in ("round", "statistics")


def theirs(job: str, peer: Peer, x: np.ndarray) -> tuple[Call, Function]:
    """The call, and what turns its result into values to check. A peer takes numzoo's input and
    gives numzoo's type of result, with casts only where it needs them."""
    library, given, name = peer.library, peer.library.take(x), x.dtype.name
    wide = "float64" if name == "float64" else "float32"
    result = name if job in THROUGH_AUTOGRAD else wide
    before = None if name in peer.reads else library.cast("float32")
    # Bare codes need the cast, and gfloat gives binary64.
    needs_cast = (
        library is NUMPY or not (peer.rounds or peer.decode) or result != "float32"
    )
    after = library.cast(result) if needs_cast else None
    middle = [peer.rounds] if peer.rounds else [peer.encode, peer.decode]
    rounds = _chain(before, *middle, after)
    if job == "learnable":
        learn = torch._fake_quantize_learnable_per_tensor_affine
        forward = lambda *leaves: learn(*leaves, *CODES, 1.0)
        return gradients(forward, given, STEP, ZERO_POINT), tuple
    if job == "gradients":
        return gradients(library.prepare(rounds), given), tuple
    if job == "statistics":  # of which a peer finds only the MSE
        widen = library.cast(wide)
        mse = library.prepare(lambda x: library.mse(widen(x), rounds(x)))
        return partial(mse, given), float
    if job not in ("quantize", "dequantize"):
        return partial(library.prepare(rounds), given), lambda values: values
    encode, decode = _chain(before, peer.encode), _chain(peer.decode, after)
    if job == "quantize":
        return partial(library.prepare(encode), given), decode
    return partial(library.prepare(decode), encode(given)), lambda values: values
