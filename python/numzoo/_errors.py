"""The package's exceptions, and checks of arguments that raise them."""

from collections.abc import Collection, Iterable


class Error(Exception):
    """A call failed. The text is the library's own message."""


class BadInput(Error, ValueError):
    """A spec, array, file or option was refused."""


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """`name` is the parameter that `value` was passed for."""
    if not isinstance(value, str) or value not in choices:
        raise BadInput(f"{name}={value!r}: expected one of {', '.join(choices)}")


def check_keywords(
    given: Iterable[str], known: Collection[str], hint: str = ""
) -> None:
    for name in given:
        if name not in known:
            raise TypeError(
                f"unknown keyword {name!r}: expected one of {', '.join(known)}{hint}"
            )
