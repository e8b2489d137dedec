"""Arrays from any DLPack producer, and the binding's conversion of other arguments."""

import ctypes
import gc
import weakref

import ml_dtypes
import numpy as np
import numzoo
import pytest
from installed import create_product_experiment, generate_normal
from numpy.testing import assert_array_equal

SPEC = "int4:block_size=4"
get_capsule_pointer = ctypes.PYFUNCTYPE(
    ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p
)(("PyCapsule_GetPointer", ctypes.pythonapi))


class ManagedTensor(ctypes.Structure):
    """DLManagedTensorVersioned, with its nested structs flattened."""

    _fields_ = [
        *((name, ctypes.c_uint32) for name in ("major", "minor")),
        *((name, ctypes.c_void_p) for name in ("manager_ctx", "deleter")),
        ("flags", ctypes.c_uint64),
        ("data", ctypes.c_void_p),
        *((name, ctypes.c_int32) for name in ("device_type", "device_id", "ndim")),
        *((name, ctypes.c_uint8) for name in ("code", "bits")),
        ("lanes", ctypes.c_uint16),
        *((name, ctypes.c_void_p) for name in ("shape", "strides")),
        ("byte_offset", ctypes.c_uint64),
    ]


class Producer:
    """Has no method but __dlpack__, and replaces the given fields of NumPy's tensor."""

    def __init__(self, array, **fields):
        self.array, self.fields = array, fields

    def __dlpack__(self, **keywords):
        capsule = self.array.__dlpack__(**keywords)
        address = get_capsule_pointer(capsule, b"dltensor_versioned")
        for name, value in self.fields.items():
            setattr(ManagedTensor.from_address(address), name, value)
        return capsule


class UnversionedProducer(Producer):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


@pytest.mark.parametrize("producer_class", [Producer, UnversionedProducer])
def test_random_views_give_what_numpy_arrays_give(producer_class):
    random = np.random.default_rng(0)
    for dtype in 5 * ["f2", "f4", "f8", "i1", "u2", "i4", "?"]:
        steps = tuple(slice(None, None, random.choice([1, 2, -3])) for _ in range(3))
        x = np.abs(9 * generate_normal(5, 9, 12)).astype(dtype)[steps]
        x = x.transpose(random.permutation(3))
        producer, expected = producer_class(x), numzoo.round(x, SPEC)
        assert_array_equal(numzoo.round(producer, SPEC), expected, strict=True)
        assert_array_equal(numzoo.quantize(producer, SPEC).dequantize(), expected)
        assert_array_equal(numzoo.relu(producer), numzoo.relu(x), strict=True)
        assert numzoo.round(producer, SPEC, dtype="f2").shape == x.shape


def test_optional_fields_of_a_tensor():
    x = generate_normal(3, 8)
    for producer, expected in [
        (Producer(x[:2], byte_offset=32), x[1:]),
        (Producer(x, strides=None), x),
        (Producer(x, minor=99), x),
        (Producer(x, device_type=3), x),  # pinned host memory
        (Producer(x[:0], data=None), x[:0]),
        (Producer(x[0, 0, ...], shape=None, strides=None), x[0, 0]),
    ]:
        assert_array_equal(numzoo.round(producer, "none"), expected, strict=True)


@pytest.mark.parametrize(
    ("code", "name"),
    [
        (4, "bfloat16"),
        (10, "float8_e4m3fn"),
        (11, "float8_e4m3fnuz"),
        (12, "float8_e5m2"),
        (13, "float8_e5m2fnuz"),
        (14, "float8_e8m0fnu"),
    ],
)
def test_type_codes(code, name):
    dtype = np.dtype(getattr(ml_dtypes, name))
    bits = np.arange(1, 120, dtype=f"u{dtype.itemsize}")
    expected = bits.view(dtype).astype("f4")
    assert_array_equal(numzoo.round(Producer(bits, code=code), "none"), expected)
    # A subclass is not exported directly, as is no ml_dtypes type by an older NumPy.
    subclass_view = bits.view(dtype).view(type("Subclass", (np.ndarray,), {}))
    assert_array_equal(numzoo.round(subclass_view, "none"), expected)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"major": 2, "minor": 0}, "version 2.0: expected 1.x"),
        ({"device_type": 2}, "x has DLPack device type 2: expected host memory"),
        ({"code": 5}, "x has DLPack type code 5 with 32 bits and 1 lanes: expected"),
        ({"lanes": 4}, "and 4 lanes: expected"),
        ({"data": None}, "x has no storage"),
    ],
)
def test_unsupported_tensors_are_refused(fields, message):
    with pytest.raises(TypeError, match=message):
        numzoo.round(Producer(generate_normal(8), **fields), SPEC)


def test_a_producer_that_cannot_export_is_converted_by_numpy():
    class Convertible(Producer):
        def __array__(self, dtype=None, copy=None):
            return self.array

    swapped = generate_normal(8).astype(">f4")
    assert_array_equal(numzoo.round(Convertible(swapped), "none"), swapped)
    with pytest.raises(BufferError, match="byte order"):
        numzoo.round(Producer(swapped), "none")


@pytest.mark.parametrize("producer_class", [Producer, UnversionedProducer])
def test_the_deleter_runs_after_success_and_failure(producer_class):
    x = generate_normal(8)
    reference, result = weakref.ref(x), numzoo.round(producer_class(x), "none")
    with pytest.raises(numzoo.BadInput, match="axis"):
        numzoo.round(producer_class(x), SPEC, axis=3)
    del x
    gc.collect()
    assert reference() is None
    assert_array_equal(result, generate_normal(8))


def test_read_only_inputs_give_writable_results():
    x = generate_normal(8)
    x.flags.writeable = False
    for source in x, Producer(x):
        assert numzoo.round(source, SPEC).flags.writeable is True
    with pytest.raises(numzoo.BadInput, match="out is read-only"):
        numzoo.round(x, SPEC, out=x)
    assert_array_equal(x, generate_normal(8))


def test_out_may_overlap_any_view_of_the_input():
    random, size = np.random.default_rng(0), 96
    for _ in range(50):
        memory = generate_normal(3 * size * size)
        x, out = (
            memory[start:][: size * size].reshape(size, size)
            for start in random.choice([0, 1, size, size * size], 2)
        )
        x = x[:: random.choice([1, -1]), :: random.choice([1, -1])]
        x = x.transpose(random.permutation(2))
        expected = numzoo.round(x, SPEC)
        assert_array_equal(numzoo.round(x, SPEC, out=out), expected)


@pytest.mark.parametrize("dtype", ["f4", ml_dtypes.bfloat16])
def test_out_may_be_a_memory_map(dtype):
    x, out = generate_normal(8), np.memmap("out", dtype, "w+", shape=8)
    assert numzoo.round(x, "e4m3", out=out) is out
    assert_array_equal(out.astype("f4"), numzoo.round(x, "e4m3"))


def test_a_device_tensor_selects_its_device_and_stream():
    """The tensor's class reports a GPU that no machine has, so the selection is what fails."""
    torch = pytest.importorskip("torch")
    api_name, queried = b"dlpack_exchange_api", []
    function_type = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    table = (ctypes.c_void_p * 7).from_address(
        get_capsule_pointer(torch.Tensor.__dlpack_c_exchange_api__, api_name)
    )

    @function_type
    def export_tensor(tensor, address):
        status = function_type(table[5])(tensor, address)
        managed = ManagedTensor.from_address(address - ManagedTensor.data.offset)
        managed.device_type, managed.device_id = 2, 99
        return status

    @ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_void_p)
    def get_stream(device_type, device_id, address):
        queried.append((device_type, device_id))
        ctypes.c_void_p.from_address(address).value = None
        return 0

    functions = [ctypes.cast(f, ctypes.c_void_p) for f in (export_tensor, get_stream)]
    mock_table = type(table)(*table[:5], *functions)
    create_capsule = ctypes.PYFUNCTYPE(
        ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
    )(("PyCapsule_New", ctypes.pythonapi))

    class MockDeviceTensor(torch.Tensor):
        __dlpack_c_exchange_api__ = create_capsule(mock_table, api_name, None)

    with pytest.raises(numzoo.Error, match="cuda"):
        numzoo.round(torch.ones(4).as_subclass(MockDeviceTensor), SPEC)
    assert (queried, numzoo.device_name()) == ([(2, 99)], "cpu")


X = np.ones((1, 1, 4))


@pytest.mark.parametrize(
    ("function", "error_class", "message"),
    [
        (lambda: numzoo.round(X, SPEC, seed=-1), ValueError, "seed=-1: expected"),
        (lambda: numzoo.round(X, SPEC, axis=2**32), ValueError, "axis=4294967296: "),
        (lambda: numzoo.round(X, SPEC, groups=1.5), TypeError, "groups=1.5: expected"),
        (lambda: numzoo.round(X, SPEC, reduced=[3]), ValueError, r"\[3\]: .* -3 to 2"),
        (lambda: numzoo.relu(X, seed=None), TypeError, "seed=None: expected"),
        (lambda: numzoo.relu(X, input=4), TypeError, "spec has type int"),
        (lambda: numzoo.einsum(None, X), TypeError, "equation=None: expected"),
        (lambda: numzoo.einsum("k", *[X] * 33), ValueError, "33 operands.* 1 to 32"),
        (lambda: numzoo.max_pool(X, 1.5), TypeError, "kernel_size=1.5: expected"),
        (lambda: numzoo.max_pool(X, []), ValueError, r"kernel_size=\[\]: expected"),
        (lambda: numzoo.conv(X, X, bias=[1j]), TypeError, "bias has dtype complex"),
        (lambda: numzoo.score(X, ["a"]), TypeError, "result has dtype <U1"),
        (lambda: numzoo.Format(None), TypeError, "spec=None: expected"),
        (lambda: numzoo.load_codes("a\0b"), ValueError, "path='a.x00b': expected"),
        (lambda: numzoo.set_threads("2"), TypeError, "threads='2': expected"),
        (lambda: numzoo.verify("e2m1", max_width="4"), TypeError, "max_width='4': "),
        (lambda: numzoo.compare({"w": X}, axis="0"), TypeError, "axis='0': expected"),
        (lambda: numzoo.summarize(X), TypeError, "results has type ndarray"),
        (lambda: numzoo.report("a.h5", overal=True), TypeError, "keyword 'overal'"),
    ],
)
def test_errors_name_the_parameter_and_its_value(function, error_class, message):
    with pytest.raises(error_class, match=message):
        function()


def test_the_exception_of_a_callback_stops_a_sweep():
    done_counts = []

    def report_progress(done, *_):
        done_counts.append(done)
        return 1 / (1 - done)

    with pytest.raises(ZeroDivisionError):
        numzoo.sweep(create_product_experiment(["int4"]), progress=report_progress)
    assert done_counts == [0, 1]


def test_specs_outlive_the_format_cache():
    for scale in range(1, 1100):
        assert numzoo.round(1e9, f"codebook:values=[0,{scale}]") == scale
