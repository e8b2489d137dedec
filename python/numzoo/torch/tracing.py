"""What the custom operators share: when they are needed, and how constants reach them."""

import ast
import functools
import warnings
from typing import Any

import torch
from torch import nn

from numzoo.formats import Format


def define_operator(name: str) -> Any:
    """A decorator for `numzoo::name`. The library allocates and synchronizes, so no CUDA graph
    may contain the operator."""
    tags = [torch.Tag.cudagraph_unsafe]
    return torch.library.custom_op(f"numzoo::{name}", mutates_args=(), tags=tags)


def needs_operator(x: torch.Tensor) -> bool:
    """Whether work on `x` must go through the dispatcher, because it is being traced.

    Eager calls on ordinary tensors bypass it, since it costs more than rounding a small tensor.
    """
    if type(x) is not torch.Tensor and type(x) is not nn.Parameter:
        if type(x).__name__ == "DTensor":
            raise TypeError(
                "x is a DTensor, whose blocks and scales may span shards: "
                "expected its full_tensor() or to_local()"
            )
        return True
    return (
        torch.compiler.is_compiling()
        or torch.jit.is_tracing()
        or torch._C._len_torch_dispatch_stack() > 0
        or x.is_meta
    )


@torch.compiler.assume_constant_result
def encode_constants(*constants: Any) -> str:
    """Python literals as one string argument of an operator."""
    return repr(constants)


decode_constants = functools.lru_cache(maxsize=4096)(ast.literal_eval)
# A canonical spec names no file, so its format never changes.
parse_canonical_spec = functools.lru_cache(maxsize=1024)(Format)


def generate_seed() -> torch.Tensor:
    """Samples from PyTorch's generator, so that `torch.manual_seed` repeats a run."""
    return torch.randint(2**63 - 1, (), device="cpu")


@torch.compiler.assume_constant_result
def emit_warning(message: str) -> None:
    """Warns without a graph break: `torch.compile` calls this once, while it traces."""
    warnings.warn(message, stacklevel=2)
