"""The `numzoo` command of a pip installation. It is outside the package so as not to load NumPy."""

import os
import signal
import sys

_TENSOR_COMMANDS = "compare", "round", "quantize"
_FLAGS = "--force", "--update", "--"


def _find_input_index(arguments: list[str]) -> int | None:
    """The index of the operand that names the input tensors, which is the command's last."""
    if (
        not arguments
        or arguments[0] not in _TENSOR_COMMANDS
        or {"-h", "--help"} & set(arguments)
    ):
        return None
    input_index, is_option_value = None, False
    for index, argument in enumerate(arguments[1:], 1):
        if is_option_value:
            is_option_value = False
        elif argument.startswith("--"):
            is_flag = any(flag.startswith(argument) for flag in _FLAGS)
            is_option_value = not is_flag and "=" not in argument
        elif argument.startswith("-"):
            is_option_value = len(argument) == 2
        else:
            input_index = index
    return input_index


def resolve_hub_name(arguments: list[str]) -> list[str]:
    """Downloads the input if it is a hub name, and replaces the name by the model's directory."""
    index = _find_input_index(arguments)
    if (
        index is None
        or "/" not in arguments[index]
        or os.path.lexists(arguments[index])
    ):
        return arguments
    from numzoo import BadInput, Error, _hub

    if not _hub.is_hub_name(arguments[index]):
        return arguments
    try:
        directory = _hub.download_model(arguments[index])
    except Error as error:
        print(f"numzoo: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, BadInput) else 1)
    return [*arguments[:index], directory, *arguments[index + 1 :]]


def main() -> None:
    if sys.argv[1:2] == ["plot"] or sys.argv[1:3] == ["help", "plot"]:
        from numzoo.plot.command import main as plot

        sys.exit(plot(sys.argv[2:] if sys.argv[1] == "plot" else ["--help"]))
    arguments = resolve_hub_name(sys.argv[1:])
    program = os.path.join(os.path.dirname(__file__), "numzoo/_install/bin/numzoo")
    signal.signal(
        signal.SIGPIPE, signal.SIG_DFL
    )  # Python ignores it, and that is inherited
    os.execv(program, [program, *arguments])
