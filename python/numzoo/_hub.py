"""Downloading a model's safetensors weights and config.json from the Hugging Face Hub."""

import glob
import json
import os
import re
from pathlib import Path

from numzoo._errors import BadInput, Error

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_FILE_SUFFIXES = (
    *(".safetensors", ".json", ".npy", ".npz", ".h5", ".hdf5"),
    *(".bin", ".pt", ".pth", ".pkl", ".ckpt", ".gguf"),
)
_WEIGHTS_NAME = "model.safetensors"
_INDEX_NAME = "model.safetensors.index.json"


def is_hub_name(text: str) -> bool:
    """True for OWNER/MODEL, unless it could be a local path: such a path is never sent anywhere."""
    return (
        _HUB_NAME.fullmatch(text) is not None
        and not text.lower().endswith(_FILE_SUFFIXES)
        and not os.path.lexists(os.path.dirname(text))
    )


def _list_shard_patterns(index_path: Path) -> list[str]:
    shard_names = set(json.loads(index_path.read_bytes())["weight_map"].values())
    return [glob.escape(name) for name in shard_names if name.endswith(".safetensors")]


def download_model(hub_name: str) -> str:
    """Returns the model's directory in the Hugging Face cache. No pickle or code is fetched."""
    try:
        import huggingface_hub
    except ImportError:
        raise BadInput(
            f"{hub_name}: no such file or directory; to download it from the Hugging Face Hub, "
            "install huggingface_hub with: pip install 'numzoo[hub]'"
        ) from None

    def download(patterns: list[str], ignored: list[str] | None = None) -> Path:
        return Path(
            huggingface_hub.snapshot_download(
                hub_name, allow_patterns=patterns, ignore_patterns=ignored
            )
        )

    try:
        directory = download(["config.json", _WEIGHTS_NAME, _INDEX_NAME])
        if not (directory / _WEIGHTS_NAME).exists():
            if (directory / _INDEX_NAME).exists():
                download(_list_shard_patterns(directory / _INDEX_NAME))
            else:
                download(["*.safetensors", "*.safetensors.index.json"], ["*/*"])
    except (
        Exception
    ) as error:  # its HTTP library's exceptions share no base class with its own
        is_refusal = isinstance(error, huggingface_hub.errors.RepositoryNotFoundError)
        raise (BadInput if is_refusal else Error)(
            f"{hub_name}: no such file or directory, and downloading it from the Hugging Face Hub "
            f"failed: {' '.join(str(error).split())}"
        ) from error
    if not any(directory.glob("*.safetensors*")):
        raise BadInput(
            f"{hub_name} has no .safetensors weights at its top level; "
            "a pickle can run code, so it is never downloaded"
        )
    return str(directory)
