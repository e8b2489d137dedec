"""`numzoo plot`."""

import argparse
import inspect
import sys
from collections.abc import Sequence
from typing import NoReturn

from numzoo import _binding, plot
from numzoo._errors import BadInput, Error

# `against` needs a measure, which no results file holds.
_KINDS = [kind for kind in plot.__all__ if kind != "against"]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(message)

    def format_help(self) -> str:
        """In the layout of the other commands, from which the man page is made."""
        lines = []
        for option in self._actions:
            if names := ", ".join(option.option_strings):
                indent = " " * (6 if names.startswith("--") else 2)
                usage = f"{indent}{names} {option.metavar or ''}"
                lines.append(f"{usage:30}{option.help}")
        options = "\n".join(lines)
        return f"Usage: {self.usage}\n\n{self.description}\n\nOptions:\n{options}\n\n{self.epilog}\n"


def _create_parser() -> _Parser:
    parser = _Parser(
        usage="numzoo plot (RESULTS.h5 [--kind KIND] | -f SPEC...) -o FIGURE.pdf",
        description="Draw stored results, or the values of formats.",
        epilog="Example:\n  numzoo plot results.h5 --kind layers -o layers.pdf",
        add_help=False,
        argument_default=argparse.SUPPRESS,
    )
    add = parser.add_argument
    add("results", nargs="?", metavar="RESULTS.h5")
    add(
        "-o",
        "--output",
        dest="path",
        metavar="FIGURE",
        required=True,
        help="a .pdf, .svg or .png file",
    )
    add(
        "--kind",
        choices=_KINDS,
        type=str.lower,
        metavar="KIND",
        help=f"{', '.join(_KINDS)} (default pareto)",
    )
    add(
        "-f",
        "--format",
        dest="formats",
        action="append",
        metavar="SPEC",
        help="for the kind values; repeatable",
    )
    add("--workload", metavar="GLOB", help="which workloads to take")
    add("--cost", metavar="ROLE", help="for pareto, whose bits count, as in report")
    add(
        "--average", metavar="KIND", help="over workloads: pooled or mean, as in report"
    )
    add("--role", metavar="ROLE", help="for split: input, weight, bias or output")
    add("--width", type=float, metavar="INCHES", help="default 3.4, a paper's column")
    add("--force", action="store_true", help="replace the output, whatever it holds")
    add("-h", "--help", action="help", help="show this text")
    return parser


def _draw_figure(arguments: Sequence[str] | None) -> None:
    parsed = vars(_create_parser().parse_args(arguments))
    kind = parsed.pop(
        "kind",
        "values" if "formats" in parsed and "results" not in parsed else "pareto",
    )
    draw = getattr(plot, kind)
    input_name, *options = inspect.signature(draw).parameters
    option_names = {"results": "RESULTS.h5", "formats": "-f SPEC"}
    for name in parsed.keys() - {input_name, *options}:
        raise BadInput(f"--kind {kind} takes no {option_names.get(name, f'--{name}')}")
    if input_name not in parsed:
        raise BadInput(f"--kind {kind} needs {option_names[input_name]}")
    _binding.check_output(path=parsed["path"], input=parsed.get("results"))
    if not parsed.get("force"):  # here, so that the message names --force
        _binding.check_overwrite(path=parsed["path"])
    draw(**parsed)


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        _draw_figure(arguments)
    except (Error, OSError) as error:
        print(f"numzoo: {error}", file=sys.stderr)
        return 2 if isinstance(error, BadInput) else 1
    return 0
