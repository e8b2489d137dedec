"""Arrays of every type and layout give the library's values."""

import contextlib
import dataclasses
import gc
import pickle
import sys
import threading
import tracemalloc

import ml_dtypes
import numpy as np
import numzoo
import pytest
from installed import check_output, generate_normal, run_python
from numpy.testing import assert_array_equal


def test_known_values():
    assert numzoo.round([0.3, -1.25, 7], "e2m1").tolist() == [0.5, -1, 6]
    assert numzoo.round(0.3, "e2m1").shape == ()
    assert numzoo.round(np.empty((0, 3), "f4"), "mxfp4").shape == (0, 3)
    x = generate_normal(1000)
    expected = x.astype(ml_dtypes.float8_e4m3fn).astype("f4")
    assert_array_equal(numzoo.round(x, "e4m3"), expected, strict=True)


@pytest.mark.parametrize(
    "spec", ["mxfp4", "int4:rounding=stochastic", "integer:width=5"]
)
def test_round_equals_the_command(spec):
    x = generate_normal(40, 70)
    np.save("x.npy", x)
    check_output("round", spec, "x.npy", "-o", "y.npy", "--axis", 0, "--seed", 7)
    assert_array_equal(
        numzoo.round(x, spec, axis=0, seed=7), np.load("y.npy"), strict=True
    )


def test_layout_changes_nothing():
    random = np.random.default_rng(1)
    for _ in range(100):
        steps = tuple(
            slice(None, None, random.choice([1, 2, -1, -3])) for _ in range(3)
        )
        x = generate_normal(5, 9, 40)[steps].transpose(random.permutation(3))
        spec, axis = (
            "int4:block_size=4,rounding=stochastic",
            int(random.integers(-3, 3)),
        )
        assert_array_equal(
            numzoo.round(x, spec, axis), numzoo.round(x.copy(), spec, axis)
        )
    x = generate_normal(64)
    packed = np.zeros(64, [("tag", "u1"), ("x", "f4")])
    packed["x"] = x
    for equivalent in (
        packed["x"],
        x.astype(">f4"),
        np.broadcast_to(x, (2, 64))[1],
        x.astype("g"),
    ):
        assert_array_equal(numzoo.round(equivalent, "mxfp4"), numzoo.round(x, "mxfp4"))


DTYPES_WITHIN_BINARY32 = [
    "f2",
    "i1",
    "u1",
    "i2",
    "u2",
    "?",
    ml_dtypes.bfloat16,
    ml_dtypes.float8_e5m2,
    ml_dtypes.int4,
]


@pytest.mark.parametrize(
    "dtype", [*DTYPES_WITHIN_BINARY32, "f8", "i4", "u4", "i8", "u8", "q"]
)
def test_every_type_is_read_exactly(dtype):
    x = np.array([0, 1, 3, 7]).astype(dtype)
    expected = x.astype("f4" if dtype in DTYPES_WITHIN_BINARY32 else "f8")
    assert_array_equal(numzoo.round(x, "none"), expected, strict=True)


def test_binary64_is_not_narrowed_first():
    assert numzoo.round(1.25 + 2**-40, "e2m1") == 1.5


@pytest.mark.parametrize("dtype", ["f4", ml_dtypes.bfloat16])
def test_python_makes_no_copy(dtype):
    x = generate_normal(512, 512).astype(dtype)
    tracemalloc.start()
    numzoo.round(x, "mxfp4")
    numzoo.round(x.T[::-2], "mxfp4")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10


def test_out():
    x = generate_normal(5000)
    expected = numzoo.round(x, "mxfp4")
    for shift in 0, 1, -1:
        padded = np.pad(x, 1)
        out = padded[1 + shift :][: x.size]
        assert numzoo.round(padded[1:-1], "mxfp4", out=out) is out
        assert_array_equal(out, expected)
    read_only = np.broadcast_to(x.copy(), x.shape)
    for out in (
        x.astype("f8"),
        x.astype(">f4"),
        x[1:],
        np.repeat(x, 2)[::2],
        read_only,
        list(x),
    ):
        with pytest.raises(
            numzoo.BadInput, match=r"^out .*expected|output.* row-major"
        ):
            numzoo.round(x, "mxfp4", out=out)


def test_results_are_freed_and_outlive_their_inputs():
    code = """if True:
        import resource, numpy as np, numzoo
        x = np.ones(1 << 20, "f4")
        kept = numzoo.round(x, "e4m3")[5:], numzoo.quantize(x, "int8").codes[5:]
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        for _ in range(100):
            numzoo.round(2 * x, "e4m3"), numzoo.quantize(-x, "int8").dequantize()
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 60_000)
        print(*(np.unique(array)[0] for array in kept))"""
    assert run_python(code).split() == ["True", "1.0", "127"]


def test_calls_keep_no_references():
    x, out, spec = (
        generate_normal(64),
        generate_normal(64),
        numzoo.Format("uint4:calibration=minmax"),
    )
    q, swapped = numzoo.quantize(x, spec), x.astype(">f4")

    def calls():
        for array in x, swapped:
            numzoo.round(array, spec), numzoo.round(array, spec, out=out)
            numzoo.error_stats(array, spec), numzoo.quantize(array, spec).dequantize()
            q.dequantize(), q.apply_to(array)
            with contextlib.suppress(numzoo.BadInput):
                numzoo.round(array, spec, axis=3)

    objects = x, out, spec, swapped, q.codes, q.scales, q.zero_points, x.dtype
    calls()
    gc.collect()
    counts, blocks = list(map(sys.getrefcount, objects)), sys.getallocatedblocks()
    for _ in range(2000):
        calls()
    gc.collect()
    assert list(map(sys.getrefcount, objects)) == counts
    assert sys.getallocatedblocks() - blocks < 1000


def test_types_of_one_size_are_distinguished():
    names = "e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e8m0fnu", "e3m4"
    for name in 2 * names:  # the second time, any cache of types is filled
        x = np.arange(1, 100, dtype="u1").view(getattr(ml_dtypes, f"float8_{name}"))
        assert_array_equal(numzoo.round(x, "none"), x.astype("f4"))


def test_the_gil_is_released():
    has_run, x = threading.Event(), generate_normal(1 << 18)
    interval = sys.getswitchinterval()
    lock = threading.Lock()
    lock.acquire()
    waiter = threading.Thread(target=lambda: lock.acquire() and has_run.set())
    waiter.start()
    sys.setswitchinterval(1000)  # this thread now releases the GIL only inside a call
    try:
        lock.release()
        assert any(
            numzoo.round(x, "int8") is not None and has_run.is_set()
            for _ in range(2000)
        )
    finally:
        sys.setswitchinterval(interval)


def test_a_forked_child_can_work():
    code = """if True:
        import os, numpy as np, numzoo
        x = np.ones(1 << 20, "f4")
        numzoo.set_threads(2)
        numzoo.round(x, "mxfp4")
        if os.fork() == 0:
            os._exit(int(numzoo.round(x, "mxfp4")[-1]) + 6)
        print(os.waitstatus_to_exitcode(os.wait()[1]))"""
    assert run_python(code) == "7\n"


@pytest.mark.parametrize(
    ("arguments", "error_class", "message"),
    [
        (([1.0], "mxfp44"), ValueError, "did you mean 'mxfp4'"),
        (([1.0], "e4m3\0x"), numzoo.BadInput, "NUL"),
        (([1.0], "mxfp4", 1), numzoo.Error, "axis"),
        (([1.0], 8), TypeError, "spec has type int: expected a Format"),
        (([2**62 + 1], "e4m3"), numzoo.BadInput, "53"),
        (([1j], "e4m3"), TypeError, "complex"),
        ((["a"], "e4m3"), TypeError, "real numbers"),
        ((np.ma.array([1.0]), "e4m3"), TypeError, "mask"),
        ((np.longdouble(1) / 3, "e4m3"), numzoo.BadInput, "narrowing"),
    ],
)
def test_refusals(arguments, error_class, message):
    with pytest.raises(error_class, match=message):
        numzoo.round(*arguments)


def test_statistics():
    x = generate_normal(50, 64)
    y = numzoo.round(x, "block_fp:width=6").astype("f8")
    stats = numzoo.error_stats(x, "block_fp:width=6")
    assert stats.mse == pytest.approx(np.mean((y - x) ** 2))
    assert stats.flushed == np.mean(y == 0)
    assert (stats.count, stats.bits_per_value) == (x.size, 6.5)
    scored = dataclasses.asdict(numzoo.score(x, y))
    assert scored["sqnr_db"] == pytest.approx(stats.sqnr_db)
    assert scored["bits_per_value"] is None


def test_placement():
    x = generate_normal(3, 4, 10)
    by_item = numzoo.round(x.reshape(3, 40), "int4").reshape(x.shape)
    assert_array_equal(numzoo.round(x, "int4", reduced=(1, -1)), by_item)
    by_half = numzoo.round(x.reshape(-1, 5), "int4:block_size=4").reshape(x.shape)
    assert_array_equal(numzoo.round(x, "int4:block_size=4", groups=2), by_half)
    streams = [
        numzoo.round(x, "e2m1:rounding=stochastic", stream=name) for name in "aab"
    ]
    assert (streams[0] == streams[1]).all() and (streams[0] != streams[2]).any()


def test_formats():
    e2m1 = numzoo.Format("E2M1")
    assert e2m1.values()[:8].tolist() == [0, 0.5, 1, 1.5, 2, 3, 4, 6]
    assert (e2m1.width, e2m1.label) == (4, "e2m1")
    assert pickle.loads(pickle.dumps(e2m1)) == numzoo.Format(e2m1.spec) == e2m1
    assert e2m1.describe() == check_output("formats", "e2m1")
    assert e2m1.explain(0.3, 7) == check_output("explain", "e2m1", 0.3, 7)
    assert numzoo.zoo() == check_output("formats")
    assert "e2m1" in numzoo.verify("e2m1")
    assert numzoo.expand("block_fp:width=4..5") == [
        "block_fp:width=4",
        "block_fp:width=5",
    ]
    assert "nvfp4" in numzoo.expand()
    with pytest.raises(numzoo.BadInput, match="frac_width"):
        numzoo.Format("integer:width=4").values()
    affine = numzoo.Format.affine([0.5, 2], 1, 0, 3, axis=0)
    assert numzoo.round([[0.6, 9], [3.1, -9]], affine).tolist() == [[0.5, 1], [4, -2]]


def test_quadrature():
    expected = 1 - 2 / np.pi, (2 / np.pi) ** 0.5
    assert numzoo.Format("binary").gaussian_mse() == pytest.approx(expected, rel=1e-7)
    fine = numzoo.Format("integer:width=8,frac_width=4")
    assert fine.gaussian_mse(2) == pytest.approx((2**-6 / 12, 2), rel=1e-9)
    with pytest.raises(numzoo.BadInput, match="12 bits"):
        numzoo.Format("binary16").gaussian_mse()


def test_a_changed_file_is_read_again():
    for max_value in 1, 2:
        np.save("grid.npy", [0, max_value])
        assert numzoo.round(5.0, "codebook:values=grid.npy") == max_value


def test_devices():
    with numzoo.on_device("cpu"):
        assert numzoo.device_name() == "cpu"
    with pytest.raises(numzoo.BadInput, match="gpu"), numzoo.on_device("gpu"):
        pass


def test_an_array_passed_as_the_spec():
    x = np.ones(4)
    with pytest.raises(TypeError, match=r"round\(x, spec\)"):
        numzoo.round("mxfp4", x)
    with pytest.raises(TypeError, match=r"score\(x, y\)"):
        numzoo.error_stats(x, x)


def test_common_errors_suggest_a_fix():
    x = np.ones(4)
    with pytest.raises(TypeError, match="int4:block_size=32"):
        numzoo.round(x, "int4", block_size=32)
    with pytest.raises(TypeError, match="block_size=tensor"):
        numzoo.quantize(x, "int4", axis=None)
    with pytest.raises(TypeError, match="dequantize"):
        numzoo.score(x, numzoo.quantize(x, "int4"))
