"""MASE's quantizers and layers, without the rest of MASE, which takes seconds to import."""

import importlib
import importlib.util
import sys
import types
from collections.abc import Callable
from pathlib import Path


def mase_module(name: str) -> types.ModuleType:
    found = importlib.util.find_spec("chop")
    if not found or not found.origin:
        raise SystemExit("MASE is missing; see bench/peers/requirements.txt")
    root = Path(found.origin).parent / "passes/graph/transforms/quantize"
    for package in "mase", "mase.quantized_modules":
        mock = sys.modules.setdefault(package, types.ModuleType(package))
        mock.__path__ = [str(root.joinpath(*package.split(".")[1:]))]
    return importlib.import_module(f"mase.{name}")


def mase_quantizer(name: str) -> Callable[..., object]:
    return getattr(mase_module("quantizers"), f"{name}_quantizer")
