"""Block codecs from Python."""

from pathlib import Path

import numpy as np
import numzoo
import pytest
from installed import generate_normal
from numpy.testing import assert_array_equal


def decode_q8_0(packed):
    blocks = packed.reshape(len(packed), -1, 34)
    scales = blocks[..., :2].copy().view(np.float16).astype(np.float32)
    return (blocks[..., 2:].view(np.int8) * scales).reshape(len(packed), -1)


def test_packed_has_a_row_of_blocks_for_each_row():
    x = generate_normal(5, 70)
    quantized = numzoo.quantize(x, "q8_0")
    assert (quantized.packed.shape, quantized.scales) == ((5, 3 * 34), None)
    assert_array_equal(decode_q8_0(quantized.packed)[:, :70], numzoo.round(x, "q8_0"))
    assert_array_equal(numzoo.quantize(x.T, "q8_0", axis=0).packed, quantized.packed)
    with pytest.raises(numzoo.BadInput, match="'integer' defines no byte layout"):
        _ = numzoo.quantize(x, "int8").packed


def test_packed_bytes_are_saved_and_written_as_hex():
    x = generate_normal(2, 40)
    quantized = numzoo.quantize(x, "q4_0")
    quantized.write_hex("blocks.hex")
    assert bytes.fromhex(Path("blocks.hex").read_text()) == quantized.packed.tobytes()
    quantized.save("codes.h5")
    loaded = numzoo.load_codes("codes.h5")
    assert_array_equal(loaded.dequantize(), numzoo.round(x, "q4_0"), strict=True)


def test_a_codec_has_a_number_line():
    marks = numzoo.plot.values("q4_0").axes[0].collections[0].get_segments()
    assert [mark[0, 0] * 8 for mark in marks] == list(range(-7, 9))


def test_a_codec_quantizes_a_model():
    torch = pytest.importorskip("torch")
    from numzoo.torch import fake_quantize, quantize_model

    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(40, 3, bias=False))
    x = torch.randn(2, 40, requires_grad=True)
    rounded = fake_quantize(x, "q8_0")
    assert_array_equal(rounded.detach(), numzoo.round(x.detach(), "q8_0"))
    rounded.sum().backward()
    assert_array_equal(x.grad, np.ones((2, 40)))
    expected = rounded @ numzoo.round(model[0].weight.detach(), "q4_0").T
    quantize_model(model, {"*": {"input": "q8_0", "weight": "q4_0"}})
    torch.testing.assert_close(model(x), expected)
