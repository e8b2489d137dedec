"""Prints the man page, made from the help of a `numzoo` command that has the Python package.

usage: python docs/man_page.py COMMAND > docs/numzoo.1
"""

import re
import subprocess
import sys
from collections.abc import Iterator

SEE_ALSO = """.SH SEE ALSO
The manual, in the source's
.I docs
directory, defines the formats, experiment files and results."""


def escaped(text: str) -> str:
    """So that a command copied from the page works, and no line reads as a request."""
    for plain, written in ("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("`", r"\(ga"):
        text = text.replace(plain, written)
    return re.sub(r"^\.", r"\\&.", text, flags=re.MULTILINE)


def verbatim(lines: list[str]) -> str:
    return "\n".join([".EX", *(escaped(line.strip()) for line in lines), ".EE"])


def entries(lines: list[str]) -> Iterator[tuple[str, str]]:
    """The two columns of a list in the help."""
    for line in lines:
        term, meaning = re.split(r"\s{2,}", line.strip(), maxsplit=1)
        yield term, meaning


def listed(lines: list[str]) -> str:
    return "\n".join(
        f".TP\n\\fB{escaped(term)}\\fR\n{escaped(meaning)}"
        for term, meaning in entries(lines)
    )


def parts(text: str) -> dict[str, list[str]]:
    """The lines of each paragraph under its heading. Those without one come under ""."""
    found: dict[str, list[str]] = {}
    for paragraph in text.strip().split("\n\n"):
        headed = re.fullmatch(r"(\w+|Exit status):\s(.*)", paragraph, re.DOTALL)
        heading, body = headed.groups() if headed else ("", paragraph)
        found.setdefault(heading, []).extend(body.splitlines())
    return found


def man_page(program: str) -> Iterator[str]:
    def output(*words: str) -> str:
        return subprocess.check_output([program, *words], text=True)

    top = parts(output("--help"))
    yield '.\\" Made from the help by man_page.py; do not edit.'
    yield f'.TH NUMZOO 1 "" "{output("--version").strip()}"'
    yield ".nr HY 0\n.nh\n.ad l"
    yield ".SH NAME\nnumzoo \\- a number-format zoo and simulator"
    yield f".SH SYNOPSIS\n{verbatim(top['Usage'])}"
    yield ".SH DESCRIPTION"
    yield from map(escaped, top[""])
    yield ".SH COMMANDS"
    for name, _ in entries(top["Commands"]):
        command = parts(output(name, "--help"))
        yield f".SS {name}\n{verbatim(command['Usage'])}\n.PP"
        yield from map(escaped, command[""])
        if "Options" in command:
            yield listed(command["Options"])
        yield f".PP\nExample:\n.RS\n{verbatim(command['Example'])}\n.RE"
    for heading in "Environment", "Exit status":
        yield f".SH {heading.upper()}\n{listed(top[heading])}"
    yield SEE_ALSO


if __name__ == "__main__":
    print(*man_page(sys.argv[1]), sep="\n")
