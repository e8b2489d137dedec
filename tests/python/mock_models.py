"""Tiny random models and files, in place of those that the notebooks and the manual download."""

import os
from pathlib import Path

import numpy as np
from installed import generate_normal
from safetensors.numpy import save_file

# A directory with the manual's three checkpoints. If set, the README's tables must match exactly.
REAL_MODELS = os.environ.get("NUMZOO_MODELS")


def save_gpt2(directory, positions):
    import transformers

    config = transformers.GPT2Config(
        vocab_size=384, n_positions=positions, n_embd=32, n_layer=2, n_head=2
    )
    transformers.GPT2LMHeadModel(config).save_pretrained(directory)
    transformers.ByT5Tokenizer().save_pretrained(directory)


def save_files():
    """Those that the manual's commands and experiments name."""
    gpt2 = {
        f"transformer.h.{block}.{name}": generate_normal(*shape, seed=block) / 10
        for block in (0, 5)
        for name, shape in [
            ("attn.c_attn.weight", (768, 8)),
            ("mlp.c_fc.weight", (768, 8)),
            ("mlp.c_fc.bias", (8,)),
        ]
    }
    save_file(gpt2, "gpt2.safetensors")
    save_file(gpt2 | {"fc.weight": generate_normal(4, 32)}, "model.safetensors")
    if REAL_MODELS:
        Path("models").symlink_to(REAL_MODELS)
    else:
        Path("models").mkdir()
        save_file(gpt2, "models/distilgpt2.safetensors")
        kernels = {
            f"layer1.{i}.conv1.weight": generate_normal(2, 64, 3, 3) for i in (0, 1)
        }
        save_file(kernels, "models/resnet18.safetensors")
        directory = Path("models/SmolLM2-135M-Instruct")
        directory.mkdir()
        weights = {"model.layers.0.mlp.up_proj.weight": generate_normal(8, 64)}
        save_file(weights, directory / "model.safetensors")
    np.save("photo.npy", generate_normal(1, 3, 8, 8))
    np.save("x.npy", generate_normal(4, 32))
