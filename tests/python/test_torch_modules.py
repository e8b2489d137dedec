"""Modules as programs define, share, copy and call them. In e2m1, a weight of 2.75 becomes 3."""

import concurrent.futures
import copy
import fnmatch
import random
import threading

import numzoo
import pytest

torch = pytest.importorskip("torch")
from numzoo.torch import get_coverage, quantize_model, restore_model
from torch import nn
from torch.nn import functional
from torch.nn.utils import parametrize, prune
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("error:numzoo")
WEIGHT = {"weight": "e2m1"}
ONE = torch.ones(1, 1)


class MatmulLinear(nn.Linear):
    def forward(self, x):
        return x @ self.weight.T


class Custom(nn.Module):
    """Computes `function(self, x)`."""

    def __init__(self, function, **members):
        super().__init__()
        self.function = function
        for name, member in members.items():
            setattr(
                self, name, nn.Parameter(member) if torch.is_tensor(member) else member
            )

    def forward(self, x):
        return self.function(self, x)


def create_linear(value=2.75, layer_class=nn.Linear):
    layer = layer_class(1, 1, bias=False)
    nn.init.constant_(layer.weight, value)
    return layer


PRODUCTS = {
    "linear": lambda w, x: functional.linear(weight=w, input=x),
    "swapped_linear": lambda w, x: functional.linear(w, x).T,
    "matmul": lambda w, x: torch.matmul(x, w.t()),
    "left": lambda w, x: (w @ x.T).T,
    "vector": lambda w, x: torch.stack([w.mv(row) for row in x]),
    "addmm": lambda w, x: (
        torch.addmm(x.new_ones(6), x, w.T, beta=0.5, alpha=2) / 2 - 0.25
    ),
    "bmm": lambda w, x: torch.bmm(x[None], w.to(x)[None].mT)[0],
    "broadcast": lambda w, x: (x @ w.view(2, 3, 8).mT).transpose(0, 1).flatten(1),
    "chunks": lambda w, x: torch.cat([x @ part.T for part in w.chunk(2)], 1),
    "einsum": lambda w, x: torch.einsum("kn, ...k -> ...n", w.T, x),
    "tensordot": lambda w, x: torch.tensordot(x, w, dims=([1], [1])),
    "conv": lambda w, x: functional.conv1d(x[..., None], w[..., None])[..., 0],
}


@pytest.mark.parametrize("form", PRODUCTS)
def test_each_form_of_product_has_blocks_along_the_sum(form):
    torch.manual_seed(0)
    weight, x = torch.randn(6, 8), torch.randn(5, 8)
    model = Custom(lambda module, x: PRODUCTS[form](module.matrix, x), matrix=weight)
    formats = {"input": "int3", "weight": "int4:block_size=4"}
    expected = numzoo.round(x, "int3") @ numzoo.round(weight, formats["weight"]).T
    assert_close(quantize_model(model, {"matrix": formats})(x), expected)


def test_subclass_with_its_own_forward():
    layer = quantize_model(create_linear(layer_class=MatmulLinear), {nn.Linear: WEIGHT})
    assert layer(ONE) == 3


def test_weight_used_outside_its_module():
    model = Custom(
        lambda module, x: x @ module.inner[0].weight.T + x @ module.list[0],
        inner=nn.Sequential(create_linear()),
        list=nn.ParameterList([2.75 * ONE]),
    )
    assert quantize_model(model, {"*": WEIGHT})(ONE) == 6
    replaced = {"inner.0.weight": 5.5 * ONE}
    assert torch.func.functional_call(model, replaced, ONE) == 9


def test_shared_module_matches_any_of_its_names():
    shared = create_linear()
    model = nn.ModuleDict(
        {"encoder": nn.Sequential(shared), "decoder": nn.Sequential(nn.Tanh(), shared)}
    )
    with pytest.raises(numzoo.BadInput, match=r"conflict.*'encoder.0', 'decoder.1'"):
        quantize_model(model, {"encoder.*": None, "decoder.*": WEIGHT})
    assert shared(ONE) == 2.75
    quantize_model(model, {"decoder.*": WEIGHT})
    assert shared(ONE) == 3
    quantize_model(model, {"encoder.*": "binary", "decoder.*": "binary"})
    assert shared(ONE) == 1


@pytest.mark.parametrize("layer_class", [nn.Linear, MatmulLinear])
def test_replica_uses_its_own_weight(layer_class):
    layer = quantize_model(create_linear(layer_class=layer_class), {"*": WEIGHT})
    replica = layer._replicate_for_data_parallel()
    replica.weight, replica.bias = 5.5 * ONE, None
    assert (replica(ONE), layer(ONE)) == (6, 3)


class Doubling(nn.Module):
    def forward(self, weight):
        return weight @ (2 * torch.eye(1))


@pytest.mark.parametrize("layer_class", [nn.Linear, MatmulLinear])
def test_computed_weight_is_rounded_after_it_is_computed(layer_class):
    parametrized = create_linear(1.375, layer_class)
    parametrize.register_parametrization(parametrized, "weight", Doubling())
    normalized = nn.utils.parametrizations.weight_norm(create_linear(2.75, layer_class))
    pruned = prune.identity(create_linear(2.75, layer_class), "weight")
    for layer in parametrized, normalized, pruned:
        assert quantize_model(layer, {"*": WEIGHT})(ONE) == 3
        assert get_coverage(layer).fraction == 1
        assert restore_model(layer)(ONE) == 2.75


def test_parametrization_added_later_and_lazy_layer():
    layer = quantize_model(create_linear(1.375), {"*": WEIGHT})
    assert parametrize.register_parametrization(layer, "weight", Doubling())(ONE) == 3
    lazy = quantize_model(nn.LazyLinear(1, bias=False), {"*": {"weight": "binary"}})
    assert lazy(ONE).abs() == 1


def test_embedding_needs_a_key_of_its_own():
    model = nn.Sequential(nn.Embedding.from_pretrained(2.75 * ONE), create_linear(1))
    index = torch.zeros(1, dtype=torch.long)
    for formats, expected in [
        ({"*": WEIGHT}, 2.75),
        ({nn.Embedding: None, "*": WEIGHT}, 2.75),
        ({"*": WEIGHT, nn.Embedding: "e2m1"}, 3),
        ({"0": WEIGHT}, 3),
    ]:
        assert quantize_model(restore_model(model), formats)(index) == expected


def test_products_that_are_left_out_are_named():
    model = nn.Sequential(nn.Linear(4, 8), nn.Bilinear(4, 4, 6))
    with pytest.warns(UserWarning, match=r"1 \(Bilinear, 75% of the weights\)"):
        assert get_coverage(quantize_model(model, "int8")).left_out == {"1": 0.75}
    for function, reason in [
        (lambda module, x: torch.einsum("ij,jk,ik", x, module.w, x), "einsum on {}"),
        (lambda module, x: x * module.w.item(), "{}: its module called no supported"),
    ]:
        model = quantize_model(Custom(function, w=ONE), "int8")
        with pytest.warns(UserWarning, match=reason.format(r"w \(Custom, 100%.*")):
            model(ONE.clone())
        assert get_coverage(model).fraction == 0
    tied = Custom(
        lambda module, x: functional.linear(module.fc(x), module.table.weight),
        fc=create_linear(),
        table=nn.Embedding(3, 1),
    )
    with pytest.warns(UserWarning, match=r"table \(Embedding, 75% of the weights\)"):
        quantize_model(tied, "int8")(ONE)


@pytest.mark.parametrize("error_class", [RuntimeError, KeyboardInterrupt])
def test_exception_in_forward_leaves_later_calls_alone(error_class):
    class Failing(nn.Linear):
        def forward(self, x):
            raise error_class

    model = quantize_model(nn.Sequential(create_linear(), Failing(1, 1)), {"*": WEIGHT})
    with pytest.raises(error_class):
        model(ONE)
    assert create_linear()(ONE) == 2.75
    assert model[0](ONE) == 3
    assert not torch.overrides.has_torch_function((ONE,))


def test_hooks_run_outside_the_layer():
    layer, results = create_linear(), []
    layer.register_forward_hook(
        lambda module, args, y: results.append(functional.linear(*args, module.weight))
    )
    assert quantize_model(layer, {"*": WEIGHT})(ONE) == 3
    assert results == [2.75]


def test_threads_do_not_share_a_scope():
    barrier = threading.Barrier(3, timeout=60)

    def multiply_between_barriers(module, x):
        barrier.wait()
        y = x @ module.w
        barrier.wait()
        return y.item()

    model = Custom(multiply_between_barriers, w=2.75 * ONE)
    quantize_model(model, {"*": WEIGHT})
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        futures = [pool.submit(model, scale * ONE) for scale in (1, 2)]
        assert multiply_between_barriers(model, ONE) == 2.75
        assert [future.result() for future in futures] == [3, 6]


@pytest.mark.parametrize("template", ["{}.fc", "{}.*", "*{}.f?"])
def test_matching_is_linear_in_the_number_of_keys(template, monkeypatch):
    names = [f"block_{index}_" for index in range(300)]
    model = nn.ModuleDict({name: nn.ModuleDict({"fc": nn.ReLU()}) for name in names})
    calls, match = [], fnmatch.fnmatchcase
    monkeypatch.setattr(
        fnmatch, "fnmatchcase", lambda *args: calls.append(args) or match(*args)
    )
    quantize_model(model, {template.format(name): "e2m1" for name in names})
    assert len(calls) <= len(names)
    assert all(block.fc(2.75 * ONE) == 3 for block in model.values())


def test_random_globs_match_as_fnmatch_does():
    generator = random.Random(0)
    names = list({"".join(generator.choices("ab]", k=4)) for _ in range(20)})
    template = nn.ModuleDict({name: create_linear() for name in names})
    for _ in range(100):
        parts = generator.choices(["a", "b", "]", "*", "*", "?", "[!a]", "[]a]"], k=4)
        glob, model = "".join(parts), copy.deepcopy(template)
        if expected := set(fnmatch.filter(names, glob)):
            coverage = get_coverage(quantize_model(model, {glob: WEIGHT}))
            assert set(names) - coverage.left_out.keys() == expected
