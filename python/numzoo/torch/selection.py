"""Listing a model's layers under all their names, and matching keys to them."""

import collections
import dataclasses
import fnmatch
import re
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from torch import nn

from numzoo._errors import BadInput
from numzoo.torch.hooks import get_layers
from numzoo.torch.layers import Kind, Layer

Key: TypeAlias = str | type[nn.Module]  # a glob on a layer's name, or its class

_WILDCARD = re.compile(r"\[.*\]|[*?]", re.DOTALL)


@dataclasses.dataclass(eq=False)
class Entry:
    """A layer of a model. A shared module has several paths."""

    module: nn.Module
    layer: Layer
    name: str
    # For each path, the names and classes that a key may match.
    paths: list[tuple[list[str], list[type]]] = dataclasses.field(default_factory=list)


def _join_names(parent: str, child: str) -> str:
    return f"{parent}.{child}" if parent and child else parent or child


def _remove_wrappers(name: str) -> str:
    """The name that the module had before `torch.compile` wrapped an ancestor."""
    return ".".join(part for part in name.split(".") if part != "_orig_mod")


def list_layers(model: nn.Module) -> list[Entry]:
    entries: dict[nn.Module, list[Entry]] = {}
    modules: dict[str, nn.Module] = {}
    for path, module in model.named_modules(remove_duplicate=False):
        if "parametrizations" in path.split("."):
            continue
        modules[path] = module
        if module not in entries:
            name = _remove_wrappers(path)
            entries[module] = [
                Entry(module, layer, _join_names(name, layer.suffix))
                for layer in get_layers(module)
            ]
        for entry in entries[module]:
            names = [_join_names(path, entry.layer.suffix), path]
            classes = [type(module)]
            parent_path, _, attribute = path.rpartition(".")
            if isinstance(module, nn.MultiheadAttention):
                classes.append(nn.Linear)
            elif attribute == "out_proj" and isinstance(
                parent := modules[parent_path], nn.MultiheadAttention
            ):
                names.append(parent_path)
                classes.append(type(parent))
            names += map(_remove_wrappers, tuple(names))
            entry.paths.append((list(dict.fromkeys(names)), classes))
    return [entry for group in entries.values() for entry in group]


class _KeyIndex:
    """Finds the keys that match a name, in a time that does not grow with the number of keys.

    Each glob is filed under its rarest literal text, which a matching name must contain.
    """

    def __init__(self, keys: Sequence[Key]) -> None:
        self.names: dict[str, int] = {}
        self.classes: dict[type, int] = {}
        for index, key in enumerate(keys):
            if isinstance(key, str):
                self.names.setdefault(key, index)
            elif isinstance(key, type):
                self.classes.setdefault(key, index)
            else:
                raise TypeError(f"key {key!r}: expected a glob or a module class")
        literals = {
            key: [text for text in _WILDCARD.split(key) if text] or [""]
            for key in self.names
            if _WILDCARD.search(key)
        }
        counts = collections.Counter(text for at in literals.values() for text in at)
        self.globs = collections.defaultdict(list)
        for key, texts in literals.items():
            self.globs[min(texts, key=counts.__getitem__)].append(key)
        self.lengths = {len(text) for text in self.globs}

    def find_matches(self, names: list[str], classes: list[type]) -> Iterator[int]:
        for name in names:
            if name in self.names:
                yield self.names[name]
            for text in {
                name[start : start + length]
                for length in self.lengths
                for start in range(len(name) - length + 1)
            }:
                for key in self.globs.get(text, ()):
                    if fnmatch.fnmatchcase(name, key):
                        yield self.names[key]
        for module_class in classes:
            for base in module_class.__mro__:
                if base in self.classes:
                    yield self.classes[base]


def match_keys(entries: list[Entry], keys: Sequence[Key]) -> dict[Entry, list[Key]]:
    """For each layer that a key matches, the first such key under each of the layer's paths.

    A key that matches other layers does not select embeddings, so "*" leaves them out.
    """
    index = _KeyIndex(keys)
    matches = {
        entry: [set(index.find_matches(*path)) for path in entry.paths]
        for entry in entries
    }
    matched: dict[Kind, set[int]] = {kind: set() for kind in Kind}
    for entry, paths in matches.items():
        matched[entry.layer.kind].update(*paths)
    general = matched[Kind.PRODUCT] | matched[Kind.WEIGHTLESS]
    supported = general | matched[Kind.TABLE]
    for position, key in enumerate(keys):
        if position not in supported:
            names = [e.name for e in entries if e.layer.kind is not Kind.UNSUPPORTED]
            raise BadInput(
                f"{key!r} matches no layer that takes formats: a matrix product, convolution, "
                f"embedding, pool or ReLU (the first are: {', '.join(map(repr, names[:3])) or 'none'})"
            )
    selected = {}
    for entry, paths in matches.items():
        if entry.layer.kind is Kind.TABLE:
            paths = [{at for at in path if at not in general} for path in paths]
        if first_keys := [keys[min(path)] for path in paths if path]:
            selected[entry] = list(dict.fromkeys(first_keys))
    return selected
