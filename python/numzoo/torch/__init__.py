"""Formats in PyTorch models: training through them, and capturing a model's tensors for a sweep."""

from numzoo.torch.affine import fake_quantize_affine
from numzoo.torch.capturing import capture
from numzoo.torch.coverage import Coverage, get_coverage
from numzoo.torch.models import quantize_model, restore_model
from numzoo.torch.rounding import fake_quantize

__all__ = [
    "Coverage",
    "capture",
    "fake_quantize",
    "fake_quantize_affine",
    "get_coverage",
    "quantize_model",
    "restore_model",
]
