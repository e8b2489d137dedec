"""The calling process's state: floating-point mode, locale, threads and signals."""

import contextlib
import ctypes
import locale
import os
import platform
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import numzoo
import pytest
import torch
from installed import generate_normal

LIBM = ctypes.CDLL("libm.so.6")
FE_UPWARD = {"x86_64": 0x800, "aarch64": 0x400000}[platform.machine()]
TENSOR_EXPERIMENT = {
    "tensors": {"x": {"distribution": "normal", "shape": [8, 64], "std": 0.3}},
    "workloads": [{"name": "x", "op": "tensor", "input": "x"}],
    "formats": ["mxfp8", "nf4"],
}


def is_flushing():
    return bool(np.array([1], np.uint32).view(np.float32)[0] == 0)


@contextlib.contextmanager
def flush_denormals():
    torch.set_flush_denormal(True)
    try:
        yield
        assert is_flushing()
    finally:
        torch.set_flush_denormal(False)


@contextlib.contextmanager
def round_upward():
    LIBM.fesetround(FE_UPWARD)
    try:
        yield
        assert LIBM.fegetround() == FE_UPWARD
    finally:
        LIBM.fesetround(0)


@pytest.fixture(autouse=True)
def use_two_threads():
    numzoo.set_threads(2)
    yield
    numzoo.set_threads(0)


@pytest.mark.parametrize("spec", ["int8", "nf4", "int4"])
def test_zeros_stay_zeros_when_denormals_are_flushed(spec):
    with flush_denormals():
        assert numzoo.round(torch.zeros(2, 4), spec).tolist() == [[0] * 4] * 2


@pytest.mark.parametrize("mode", [flush_denormals, round_upward])
def test_results_do_not_depend_on_the_float_mode(mode):
    x, subnormal = generate_normal(256, 256), np.float32(1e-40)
    tiny = x * subnormal
    experiment = TENSOR_EXPERIMENT | {
        "formats": [{"input": {"name": "codebook", "values": [0.7, 0.3, subnormal]}}]
    }

    def compute_results():
        return [
            numzoo.round(x, "e4m3").tobytes(),
            numzoo.round(tiny, "bf16").tobytes(),
            numzoo.einsum("mk,nk->mn", x, tiny, input="nf4").tobytes(),
            numzoo.Format.affine([0.7, 0.11], [0, 1], -8, 7).spec,
            numzoo.Format("bf16").explain(subnormal),
            numzoo.sweeps.to_json(experiment),
            numzoo.report(numzoo.sweep(TENSOR_EXPERIMENT)),
        ]

    with mode():
        actual = compute_results()
    assert actual == compute_results()


def test_progress_runs_in_the_callers_float_mode():
    modes = []
    with flush_denormals():
        numzoo.sweep(TENSOR_EXPERIMENT, progress=lambda *_: modes.append(is_flushing()))
    assert modes == [True] * 3


def test_text_does_not_depend_on_the_locale(tmp_path, monkeypatch):
    source = Path(__file__).parents[1] / "process/comma.locale"
    subprocess.run(["localedef", "-c", "--quiet", "-i", source, "./comma"], check=False)
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    frame = numzoo.sweep(TENSOR_EXPERIMENT)

    def print_texts():
        styles = "table", "csv", "json", "latex"
        return [numzoo.Format("mxfp8").describe()] + [
            numzoo.report(frame, style) for style in styles
        ]

    expected = print_texts()
    assert "8.25" in expected[0] and "8.25" in expected[-1]
    previous = locale.setlocale(locale.LC_NUMERIC)
    locale.setlocale(locale.LC_NUMERIC, "comma")
    try:
        assert print_texts() == expected
        assert locale.localeconv()["decimal_point"] == ","
    finally:
        locale.setlocale(locale.LC_NUMERIC, previous)


@pytest.mark.parametrize("thread_count", [1, 7])
def test_set_threads_leaves_pytorchs_setting(thread_count):
    previous, x = torch.get_num_threads(), generate_normal(256, 256)
    torch.set_num_threads(3)
    try:
        numzoo.set_threads(thread_count)
        numzoo.einsum("mk,nk->mn", x, x)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(previous)


def test_data_loader_workers_give_the_same_bits():
    x = torch.from_numpy(generate_normal(256, 256))

    def multiply(_):
        numzoo.set_threads(4)
        return numzoo.einsum("mk,nk->mn", x, x, input="nf4")

    expected = multiply(None)
    loader = torch.utils.data.DataLoader(
        range(2),
        collate_fn=multiply,
        num_workers=2,
        timeout=60,
        multiprocessing_context="fork",
    )
    assert [torch.equal(output, expected) for output in loader] == [True, True]


def test_numzoo_can_be_imported_in_the_child_of_an_openmp_program():
    code = """if True:
        import ctypes, os, signal, numpy as np
        openmp = ctypes.CDLL("libgomp.so.1", ctypes.RTLD_GLOBAL)
        openmp.GOMP_parallel(ctypes.CDLL(None).getpid, None, 2, 0)
        if os.fork() == 0:
            signal.alarm(60)
            import numzoo
            numzoo.set_threads(2)
            os._exit(int(numzoo.round(np.full(1 << 20, 2.75), "e2m1")[-1]))
        print(os.waitstatus_to_exitcode(os.wait()[1]))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "3\n"


def assert_interruptible(function, started=None):
    """Sends SIGINT once `function` has used 0.3 s of CPU time. The delay is measured in the CPU
    time of all threads, so that it does not depend on the machine's load."""
    send_times, finished = [], threading.Event()

    def send_signal():
        while started and not started.wait(0.01):
            if finished.is_set():
                return
        deadline = time.process_time() + 0.3
        while time.process_time() < deadline:
            if finished.wait(0.01):
                return
        send_times.append(time.process_time())
        os.kill(os.getpid(), signal.SIGINT)

    sender = threading.Thread(target=send_signal)
    sender.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            function()
    finally:
        finished.set()
        sender.join()
    assert time.process_time() - send_times[0] < 1


def multiply(row_count, reduction_size, **roles):
    x = generate_normal(row_count, reduction_size)
    return lambda: numzoo.einsum("mk,nk->mn", x, x, **roles)


def convolve():
    x, kernel = generate_normal(1, 64, 256, 256), generate_normal(64, 64, 31, 31)
    return lambda: numzoo.conv(x, kernel)


def search_scale():
    x = generate_normal(1 << 24)
    return lambda: numzoo.round(
        x, "int8:block_size=tensor,calibration=mse,rounding=odd"
    )


def compare_tensor():
    np.save("x.npy", generate_normal(4096, 4096))
    return lambda: numzoo.compare(
        "x.npy", "posit:width=8,scale=binary32,calibration=mse"
    )


LONG_CALLS = {
    "einsum": lambda: multiply(4096, 4096),
    "conv": convolve,
    "sequential": lambda: multiply(32, 1 << 19, accumulator="posit:width=16"),
    "pairwise": lambda: multiply(
        32, 1 << 19, accumulator="posit:width=16,order=pairwise"
    ),
    "tensor_core": lambda: multiply(
        64, 1 << 18, input="e4m3", weight="e4m3", accumulator="tensor_core:gpu=h100"
    ),
    "round": search_scale,
    "compare": compare_tensor,
    "verify": lambda: numzoo.verify,
    "verify_search": lambda: lambda: numzoo.verify("int8:calibration=mse"),
    "exhaustive": lambda: lambda: numzoo.verify("e4m3", exhaustive=True),
}


@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_stops_a_long_call_within_a_second(name):
    assert_interruptible(LONG_CALLS[name]())
    assert numzoo.round([2.75], "e2m1") == 3


def test_ctrl_c_in_a_point_keeps_only_the_finished_points():
    def define_experiment(*workloads):
        return {
            "tensors": {
                "small": {"distribution": "normal", "shape": [8, 8]},
                "large": {"distribution": "normal", "shape": [4096, 4096]},
            },
            "workloads": [
                {
                    "name": x,
                    "op": "einsum",
                    "equation": "mk,nk->mn",
                    "input": x,
                    "weight": x,
                }
                for x in workloads
            ],
            "formats": ["int8"],
        }

    started, done_counts = threading.Event(), []
    assert_interruptible(
        lambda: numzoo.sweep(
            define_experiment("small", "large"),
            "results.h5",
            progress=lambda done, *_: done and started.set(),
        ),
        started,
    )
    # Without `update`, this would be refused if the journal held the interrupted point.
    frame = numzoo.sweep(
        define_experiment("small"),
        "results.h5",
        progress=lambda done, *_: done_counts.append(done),
    )
    assert done_counts == [1]
    assert list(frame["workload"]) == ["small"]


def test_a_signal_handler_that_returns_does_not_stop_a_call():
    x, results = generate_normal(768, 4096), []
    call = lambda: numzoo.einsum("mk,nk->mn", x, x[:64], accumulator="posit:width=16")
    expected = call()
    previous = signal.signal(
        signal.SIGALRM, lambda *_: results.append(numzoo.round([2.75], "e2m1")[0])
    )
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    try:
        actual = call()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert np.array_equal(actual, expected)
    assert len(results) > 1 and set(results) == {3}
