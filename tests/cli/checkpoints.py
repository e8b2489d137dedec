"""Writing model checkpoints, and independent models of what they hold."""

import json
from pathlib import Path

import numpy as np
from command import normal, numzoo, read_columns, save_checkpoint

_EXPONENTS, _FRACTIONS = np.divmod(np.arange(127), 8)
E4M3_MAGNITUDES = np.where(
    _EXPONENTS, (8 + _FRACTIONS) * 2.0 ** (_EXPONENTS - 10), _FRACTIONS * 2.0**-9
)


def encode_e4m3(values):
    """The nearest E4M3 codes, and their values."""
    midpoints = (E4M3_MAGNITUDES[1:] + E4M3_MAGNITUDES[:-1]) / 2
    indices = np.searchsorted(midpoints, np.abs(values))
    codes = (indices + 128 * (values < 0)).astype("u1")
    return ("F8_E4M3", codes), np.copysign(E4M3_MAGNITUDES[indices], values).astype(
        "f4"
    )


def make_fp8_weight(shape, block_shape, seed=0):
    """Codes, a scale for each block, and the binary32 values that they stand for."""
    codes, levels = encode_e4m3(100 * normal(*shape, seed=seed))
    grid = [-(-size // block) for size, block in zip(shape, block_shape)]
    scales = np.random.default_rng(seed).uniform(1e-4, 1e-3, grid).astype("f4")
    indices = [np.arange(size) // block for size, block in zip(shape, block_shape)]
    return codes, scales, levels * scales[np.ix_(*indices)]


def save_model(tensors, config=None, directory="model"):
    Path(directory).mkdir(exist_ok=True)
    save_checkpoint(f"{directory}/model.safetensors", tensors)
    if config is not None:
        Path(directory, "config.json").write_text(json.dumps(config))


def save_shards(shards, directory="model", has_index=True):
    Path(directory).mkdir(exist_ok=True)
    weight_map = {}
    for number, tensors in enumerate(shards, 1):
        file_name = f"model-{number:05}-of-{len(shards):05}.safetensors"
        save_checkpoint(f"{directory}/{file_name}", tensors)
        weight_map |= dict.fromkeys(tensors, file_name)
    if has_index:
        index = json.dumps({"weight_map": weight_map})
        Path(directory, "model.safetensors.index.json").write_text(index)


def measure_sqnr(path, spec, *options):
    """Maps the name of each tensor that `compare` measures to its SQNR in dB."""
    numzoo("compare", path, "-f", spec, "-o", "results.h5", "--force", *options)
    results = read_columns()
    return dict(zip(results["workload"], results["sqnr_db"]))
