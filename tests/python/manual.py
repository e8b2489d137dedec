"""Reading the README and the manual: their examples, in order."""

import re
import textwrap
from typing import NamedTuple

from installed import SOURCE

PAGES = [SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md"))]
_BLOCK = re.compile(
    r"^```(\w*)\n(.*?)^```$|(?<=\n\n)((?: {4}[^\n]*\n)+)", re.MULTILINE | re.DOTALL
)


class Example(NamedTuple):
    # An indented block is "commands", and a bare fence is their "output".
    language: str
    text: str


def list_examples(page):
    return [
        Example("commands", textwrap.dedent(indented).replace("\\\n", ""))
        if indented
        else Example(language or "output", fenced)
        for language, fenced, indented in _BLOCK.findall(page.read_text())
    ]


def read_prose(page):
    return _BLOCK.sub("", page.read_text())


def list_anchors(page):
    """As GitHub makes them from headings."""
    return {
        re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
        for heading in re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    }
