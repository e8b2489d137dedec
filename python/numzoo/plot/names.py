"""The names of formats and layers as a figure shows them, and the rows that it draws."""

import collections
import logging
import re
from collections.abc import Iterable

import pandas

from numzoo._errors import BadInput
from numzoo._frames import Results
from numzoo.reports import summarize

_MAX_NAME_COUNT = 400
_MAX_NAME_LENGTH = 48
_ABBREVIATIONS = {
    "width=": "w",
    "exponent_width=": "e",
    "frac_width=": "f",
    "block_size=": "b",
    "block_size=channel": "channel",
    "block_size=tensor": "tensor",
    "exponent_bias=": "bias=",
    "exponent_bias=auto": "auto",
    "scaling_factor=true": "scaled",
    "rounding=": "",
    "accumulator=": "acc=",
    "input=": "in=",
    "output=": "out=",
}
_ABBREVIATED = re.compile(
    rf"\b({'|'.join(sorted(_ABBREVIATIONS, key=len, reverse=True))})"
)
_DOMINANT_ROW = re.compile(r"(one row .*holds \S+ of the energy)$")
_ROLE = re.compile(r"(?:^| )(input|weight|bias|output|accumulator)=")


def escape_text(name: str) -> str:
    """Matplotlib reads `$` as mathematics, and hides a legend entry that starts with `_`."""
    text = "".join(c if c.isprintable() else "?" for c in name).replace("$", r"\$")
    return "\N{ZERO WIDTH SPACE}" + text if text.startswith("_") else text


def shorten_names(
    names: Iterable[str], max_length: int = _MAX_NAME_LENGTH
) -> list[str]:
    """Elides the middle of each long name, and numbers those that then become equal."""
    names = list(names)
    if len(names) > _MAX_NAME_COUNT:
        raise BadInput(
            f"the figure has {len(names)} names: expected at most {_MAX_NAME_COUNT}; select fewer rows"
        )
    half = max_length // 2
    elided = [
        name if len(name) <= max_length else f"{name[:half]}…{name[1 - half :]}"
        for name in names
    ]
    counts = collections.Counter(elided)
    return [
        escape_text(f"{name} ({i})" if counts[name] > 1 else name)
        for i, name in enumerate(elided, 1)
    ]


def shorten_formats(
    labels: Iterable[str], max_length: int = _MAX_NAME_LENGTH
) -> list[str]:
    """`block_fp:width=4,block_size=16` becomes `block_fp w4 b16`."""
    spaced = (re.sub(r"[:,](?=[a-z])", " ", label) for label in labels)
    return shorten_names(
        (
            _ABBREVIATED.sub(lambda match: _ABBREVIATIONS[match[0]], label)
            for label in spaced
        ),
        max_length,
    )


def parse_role_formats(label: str) -> dict[str, str]:
    """What a row's `format` gives to each role. A bare spec is the input's and the weight's."""
    bare_spec, *pairs = _ROLE.split(label)
    named = dict(zip(pairs[::2], pairs[1::2], strict=True))
    return {"input": bare_spec or "none", "weight": bare_spec or "none"} | named


def select_rows(
    results: Results,
    workload: str | None,
    overall: bool,
    cost: str = "operands",
    average: str | None = None,
) -> pandas.DataFrame:
    """With no pattern, the results of `compare` would give its ranking whatever `overall` is."""
    pattern = "*" if workload is None else workload
    rows = summarize(
        results, workload=pattern, overall=overall, cost=cost, average=average
    )
    if rows.empty:
        raise BadInput("results has no rows: expected at least one to draw")
    for clause in rows["note"].str.extract(_DOMINANT_ROW)[0].dropna().unique()[:1]:
        logging.getLogger("numzoo").warning(
            "%s; numzoo report gives the median row's SQNR", escape_text(clause)
        )
    return rows


def get_sqnr_title(rows: pandas.DataFrame) -> str:
    if not (rows["workload"] == "all").all() or not rows["average"].iloc[0]:
        return "SQNR (dB)"
    return f"{rows['average'].iloc[0]} SQNR over workloads (dB)"
