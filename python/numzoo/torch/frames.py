"""What the Python call stack tells a scope about the code that called an operation."""

import enum
import sys
from types import FrameType

import torch
from torch.utils import checkpoint

_DISABLED_CODE = torch.compiler.disable(lambda: None).__code__


class Caller(enum.Enum):
    FORWARD = enum.auto()
    # The module's call has ended without its closing hook, as it does on KeyboardInterrupt.
    UNRELATED = enum.auto()
    # A graph that already contains the scope's effects. PyTorch 2.10 and 2.11 keep modes active
    # while it runs, and later versions suspend them.
    COMPILED_GRAPH = enum.auto()
    # A checkpointed function that is no module call, whose recomputation no hook sees.
    CHECKPOINT = enum.auto()


def classify_caller(module_frame: FrameType | None) -> Caller:
    """Inspects the frames between the current one and that of a module's call."""
    if torch.compiler.is_dynamo_compiling() or module_frame is None:
        return Caller.FORWARD
    caller = Caller.FORWARD
    frame: FrameType | None = sys._getframe(1)
    while frame is not module_frame:
        if frame is None:
            return Caller.UNRELATED
        if frame.f_code is _DISABLED_CODE:
            if frame.f_locals["self"].msg == "do not trace Dynamo-compiled graph":
                caller = Caller.COMPILED_GRAPH
        elif frame.f_globals is vars(checkpoint) and caller is Caller.FORWARD:
            caller = Caller.CHECKPOINT
        frame = frame.f_back
    return caller
