"""Compares workloads with NumPy, JAX and PyTorch on seeded random cases.

usage: python compare_with_peers.py PATH_TO_LIBNUMZOO_SO [CASES]

The values are small integers, so the peers' binary64 sums are exact too and outputs must
be equal. A case that the peer refuses must be refused. PyTorch's adaptive pool divides once
for each axis, so that one is held to a few units in the last place.
"""

import ctypes as c
import sys

import jax
import numpy as np
import torch
from torch.nn import functional

MAX_RANK = MAX_OPERANDS = 32
BINARY64, BAD_INPUT = 1, 2
EINSUM, CONV, AVG_POOL, MAX_POOL, ADAPTIVE_AVG_POOL = range(2, 7)
PADDINGS = ["VALID", "SAME", "SAME_LOWER", "explicit"]


def struct(**fields):
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


Sizes = struct(count=c.c_int, at=c.c_int64 * 3)
Tensor = struct(
    data=c.c_void_p,
    type=c.c_int,
    rank=c.c_int,
    shape=c.c_int64 * MAX_RANK,
    strides=c.c_int64 * MAX_RANK,
    release=c.c_void_p,
    owner=c.c_void_p,
    on_device=c.c_bool,
)
Conv = struct(
    window_strides=Sizes,
    lhs_dilation=Sizes,
    rhs_dilation=Sizes,
    padding=c.c_int,
    pad_low=Sizes,
    pad_high=Sizes,
    dimension_numbers=c.c_char_p * 3,
    feature_group_count=c.c_int64,
    batch_group_count=c.c_int64,
)
Pool = struct(
    kernel_size=Sizes,
    stride=Sizes,
    padding=Sizes,
    dilation=Sizes,
    output_size=Sizes,
    ceil_mode=c.c_bool,
    exclude_pad=c.c_bool,
    divisor_override=c.c_int64,
    padded_windows=c.c_bool,
)
Workload = struct(
    op=c.c_int,
    equation=c.c_char_p,
    conv=Conv,
    pool=Pool,
    has_axis=c.c_bool,
    axis=c.c_int,
)
Operands = struct(
    count=c.c_int,
    tensors=c.POINTER(Tensor) * MAX_OPERANDS,
    streams=c.c_uint64 * MAX_OPERANDS,
    bias=c.POINTER(Tensor),
    bias_stream=c.c_uint64,
    output_stream=c.c_uint64,
    seed=c.c_uint64,
)


def sizes(values):
    return Sizes(len(values), tuple(values))


def compute(library, workload, arrays):
    """numzoo's output, or its error message."""
    views = [
        Tensor(
            a.ctypes.data, BINARY64, a.ndim, a.shape, tuple(s // 8 for s in a.strides)
        )
        for a in arrays
    ]
    operands = Operands(len(views), tuple(map(c.pointer, views)))
    output, error = Tensor(), c.create_string_buffer(1024)
    status = library.nz_compute(
        c.byref(workload), c.byref(operands), None, c.byref(output), error
    )
    if status:
        assert status == BAD_INPUT, error.value
        return error.value.decode()
    shape = output.shape[: output.rank]
    values = np.frombuffer(c.string_at(output.data, 8 * int(np.prod(shape)))).reshape(
        shape
    )
    library.nz_tensor_free(c.byref(output))
    return values


def sample_sizes(rng, min_value, max_value, count):
    return rng.integers(min_value, max_value + 1, count).tolist()


def integers(rng, shape):
    return np.array(rng.integers(-9, 10, shape), dtype=np.float64)


def einsum_case(rng):
    size = dict(zip("abcdAB", sample_sizes(rng, 1, 4, 6), strict=True))
    size["d"] -= 1
    unnamed = sample_sizes(rng, 1, 3, 2)
    terms, arrays = [], []
    for _ in range(rng.integers(1, 5)):
        letters = list(rng.choice(list(size), rng.integers(0, 4)))
        shape = [
            size[x] if rng.random() < 0.93 else rng.integers(1, 3) for x in letters
        ]
        if rng.random() < 0.3:
            at = rng.integers(0, len(letters) + 1)
            letters.insert(at, "...")
            shape[at:at] = [
                n if rng.random() < 0.8 else 1 for n in unnamed[rng.integers(3) :]
            ]
        terms.append(rng.choice(["", " "]).join(letters))
        arrays.append(integers(rng, shape))
    equation = ",".join(terms)
    if rng.random() < 0.6:
        kept = [x for x in size if rng.random() < (0.5 if x in equation else 0.02)]
        kept += ["..."] * (rng.random() < 0.8)
        equation += " -> " + "".join(rng.permutation(kept))
    workload = Workload(EINSUM, equation.encode())
    return equation, workload, arrays, lambda: np.einsum(equation, *arrays)


def conv_case(rng):
    spatial = "HWD"[: rng.integers(1, 4)]
    count = len(spatial)
    groups = [int(rng.integers(1, 4)), 1]
    rng.shuffle(groups)
    lhs = dict(zip(spatial, sample_sizes(rng, 1, 7, count), strict=True))
    rhs = dict(zip(spatial + "I", sample_sizes(rng, 1, 3, count + 1), strict=True))
    lhs |= {
        "N": groups[1] * rng.integers(1, 3),
        "C": groups[0] * rhs["I"] + (rng.random() < 0.03),
    }
    rhs["O"] = max(groups) * rng.integers(1, 6)
    numbers = tuple(
        "".join(rng.permutation(list(x + spatial))) for x in ("NC", "OI", "NC")
    )
    arrays = [
        integers(rng, [s[x] for x in n])
        for s, n in zip((lhs, rhs), numbers, strict=False)
    ]
    kind = int(rng.integers(4))
    low, high = sample_sizes(rng, -2, 3, count), sample_sizes(rng, -2, 3, count)
    settings = {
        "window_strides": sample_sizes(rng, 1, 3, count),
        "lhs_dilation": sample_sizes(rng, 1, 3 if kind == 3 else 1, count),
        "rhs_dilation": sample_sizes(rng, 1, 2, count),
    }
    conv = Conv(
        *map(sizes, settings.values()),
        kind,
        sizes(low),
        sizes(high),
        tuple(n.encode() for n in numbers),
        *groups,
    )
    settings |= {
        "padding": list(zip(low, high, strict=True)) if kind == 3 else PADDINGS[kind],
        "dimension_numbers": numbers,
        "feature_group_count": groups[0],
        "batch_group_count": groups[1],
    }
    return (
        settings,
        Workload(CONV, conv=conv),
        arrays,
        lambda: jax.lax.conv_general_dilated(*arrays, **settings),
    )


def pool_case(rng):
    count = int(rng.integers(1, 4))
    op = int(rng.choice([AVG_POOL, MAX_POOL, ADAPTIVE_AVG_POOL]))
    # PyTorch's 3-D average alone rejects a window that fits only with its padding.
    least = 4 if op == AVG_POOL and count == 3 else 1
    array = integers(rng, [2, 2, *sample_sizes(rng, least, 9, count)])
    if op == ADAPTIVE_AVG_POOL:
        name, settings = (
            "adaptive_avg",
            {"output_size": sample_sizes(rng, 1, 11, count)},
        )
    else:
        name = "max" if op == MAX_POOL else "avg"
        settings = {
            "kernel_size": sample_sizes(rng, 1, 4, count),
            "stride": sample_sizes(rng, 1, 3, count),
            "padding": sample_sizes(rng, 0, 1, count),
        }
    if op == MAX_POOL:
        settings["dilation"] = sample_sizes(rng, 1, 2, count)
        array[rng.random(array.shape) < 0.02] = np.nan
    pool = Pool(**{key: sizes(values) for key, values in settings.items()})
    if op != ADAPTIVE_AVG_POOL:
        settings["ceil_mode"] = pool.ceil_mode = bool(rng.integers(2))
    if op == AVG_POOL:
        pool.exclude_pad = bool(rng.integers(2))
        settings["count_include_pad"] = not pool.exclude_pad
        if count > 1 and rng.random() < 0.3:
            settings["divisor_override"] = pool.divisor_override = int(
                rng.choice([-3, 1, 7])
            )
    peer = getattr(functional, f"{name}_pool{count}d")
    return (
        (name, settings),
        Workload(op, pool=pool),
        [array],
        lambda: peer(torch.from_numpy(array), **settings),
    )


def agrees(ours, theirs, op):
    if isinstance(ours, str) or isinstance(theirs, str):
        return isinstance(ours, str) and isinstance(theirs, str)
    tolerance = 1e-15 if op == ADAPTIVE_AVG_POOL else 0
    return ours.shape == theirs.shape and np.allclose(
        ours, theirs, tolerance, 0, equal_nan=True
    )


def main():
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    jax.config.update("jax_enable_x64", True)
    library = c.CDLL(sys.argv[1])
    cases = int(sys.argv[2]) if len(sys.argv) == 3 else 300
    failures = 0
    for peer, make, count in (
        ("NumPy", einsum_case, 10 * cases),
        ("JAX", conv_case, cases),
        ("PyTorch", pool_case, 10 * cases),
    ):
        equal = refused = 0
        for seed in range(count):
            description, workload, arrays, run_peer = make(np.random.default_rng(seed))
            try:
                theirs = np.asarray(run_peer())
            except (ValueError, TypeError, RuntimeError) as refusal:
                theirs = str(refusal)
            ours = compute(library, workload, arrays)
            if agrees(ours, theirs, workload.op):
                refused += isinstance(ours, str)
                equal += not isinstance(ours, str)
            else:
                failures += 1
                print(f"seed {seed}: {description} on {[a.shape for a in arrays]}")
                print(f"  numzoo: {ours!r:.200}\n  {peer}: {theirs!r:.200}")
        print(
            f"{peer}: of {count} cases, {equal} agree and {refused} are refused by both"
        )
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
