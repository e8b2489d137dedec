"""Running an operation in the formats of its roles."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import torch
from torch import Tensor

from numzoo import _binding, workloads
from numzoo._arrays import convert_saturating
from numzoo._errors import check_choice
from numzoo.formats import Spec, as_format
from numzoo.rounding import Placement
from numzoo.torch.operations import OPERATIONS, Operands, Operation
from numzoo.torch.precision import (
    FullPrecision,
    find_exact_dtypes,
    is_precision_reduced,
)
from numzoo.torch.rounding import round_tensor
from numzoo.torch.tracing import (
    decode_constants,
    define_operator,
    encode_constants,
    generate_seed,
    needs_operator,
    parse_canonical_spec,
)

Roles: TypeAlias = Spec | Mapping[str, Spec | None] | None

ROLES = "input", "weight", "bias", "output", "accumulator"


def parse_roles(roles: Roles) -> dict[str, str]:
    """The canonical spec of each role that has a format."""
    if not isinstance(roles, Mapping):
        roles = {"input": roles, "weight": roles}
    specs = {}
    for role, spec in roles.items():
        check_choice("role", role, ROLES)
        if spec is not None and role == "accumulator":
            _binding.check_accumulator(accumulator=str(spec))
            specs[role] = str(spec)
        elif spec is not None:
            specs[role] = as_format(spec).spec
    return specs


def _simulate(
    operation: Operation, operands: Operands, roles: Any, seed: int, like: Tensor
) -> Tensor:
    """The output as the library computes it, in the shape and type of `like`."""
    formats = {
        "bias_format" if role == "bias" else role: (
            spec if role == "accumulator" else parse_canonical_spec(spec)
        )
        for role, spec in roles.items()
    }
    y = like.new_zeros(like.shape)
    for op, (x, weight, bias, _), keys, expert, rows in operation.iterate_workloads(
        operands
    ):
        arguments = [keys.pop("equation"), x] if op == "einsum" else [x]
        if weight is not None:
            arguments.append(weight)
            keys["bias"] = bias
        compute = getattr(workloads, op)
        values = compute(*arguments, **keys, **formats, seed=seed + (expert or 0))
        y[rows] = convert_saturating(values, y.dtype).view(y[rows].shape)
    return y


@define_operator("recompute")
def _recompute(
    native: Tensor,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    experts: Tensor | None,
    seed: Tensor | None,
    constants: str,
) -> Tensor:
    """Replaces the values of PyTorch's result `native`, and keeps its gradient.

    With a seed the library computes them. Without, PyTorch does so at full precision, which is a
    global setting that a traced graph cannot change.
    """
    name, settings, roles = decode_constants(constants)
    operation, operands = (
        OPERATIONS[name](*settings),
        Operands(x, weight, bias, experts),
    )
    if seed is not None:
        return _simulate(operation, operands, roles, int(seed), native)
    device_type = x.device.type
    with (
        torch.autocast(device_type, enabled=False),
        FullPrecision(device_type, operation.library),
    ):
        return operation.run(operands).clone(memory_format=torch.contiguous_format)


_recompute.register_fake(lambda native, *_: native.new_empty(native.shape))
_recompute.register_autograd(lambda ctx, dy: (dy, *[None] * 6))


def _run_unrounded(operation: Operation, operands: Operands) -> Any:
    """Runs the operation without rounding binary32 operands to TF32."""
    x = operands.input
    if x.dtype != torch.float32 or not operation.library:
        return operation.run(operands)
    if not needs_operator(x):
        with FullPrecision(x.device.type, operation.library):
            return operation.run(operands)
    y = operation.run(operands)
    if not is_precision_reduced(x.device.type, operation.library):
        return y
    constants = encode_constants(type(operation).__name__, operation.settings, {})
    return _recompute(y, *operands, None, constants)


class Quantizer:
    """The formats of a layer's roles, as canonical specs, and the type of its product."""

    def __init__(
        self,
        roles: dict[str, str],
        masked: bool | None,
        compute_dtype: torch.dtype | None,
    ) -> None:
        self.roles, self.masked, self.compute_dtype = roles, masked, compute_dtype
        exact_dtypes = {torch.bfloat16, torch.float16}
        for role, spec in roles.items():
            # An output format rounds the binary32 sum, not a rounded copy of it.
            if role in ("output", "accumulator"):
                exact_dtypes.clear()
            elif spec != "none":
                exact = find_exact_dtypes(parse_canonical_spec(spec))
                exact_dtypes.intersection_update(exact)
        self.is_exact_in_bfloat16 = torch.bfloat16 in exact_dtypes
        self.is_exact_in_float16 = torch.float16 in exact_dtypes

    def choose_dtype(self, native_dtype: torch.dtype) -> torch.dtype:
        """The type to compute in, where PyTorch would compute in `native_dtype`."""
        if self.compute_dtype is not None:
            return self.compute_dtype
        if (
            native_dtype == torch.float64
            or (native_dtype == torch.bfloat16 and self.is_exact_in_bfloat16)
            or (native_dtype == torch.float16 and self.is_exact_in_float16)
        ):
            return native_dtype
        return torch.float32

    def round_role(
        self,
        role: str,
        x: Any,
        dtype: torch.dtype,
        placement: Placement | None = None,
        experts: Tensor | None = None,
    ) -> Any:
        if x is None:
            return None
        if role not in self.roles:
            return x.to(dtype)
        spec = self.roles[role]
        return round_tensor(x, spec, dtype, self.masked, placement or {}, experts)

    def run(
        self, operation: Operation, operands: Operands, defers_output: bool = False
    ) -> Any:
        """With `defers_output`, a later `add_bias` rounds the output."""
        x, weight = operands.input, operands.weight
        model_dtype = x.dtype if weight is None else weight.dtype
        device_type = x.device.type
        if not (
            operation.library
            and device_type != "meta"
            and model_dtype != torch.float64
            and torch.is_autocast_enabled(device_type)
        ):
            dtypes = self.choose_dtype(model_dtype), model_dtype
            return self._run_in(dtypes, operation, operands, defers_output)
        # As for PyTorch's own binary32 operations under autocast, the result is not narrowed.
        autocast_dtype = torch.get_autocast_dtype(device_type)
        dtype = self.choose_dtype(autocast_dtype)
        dtypes = dtype, dtype if dtype == autocast_dtype else model_dtype
        with torch.autocast(device_type, enabled=False):
            return self._run_in(dtypes, operation, operands, defers_output)

    def _run_in(
        self,
        dtypes: tuple[torch.dtype, torch.dtype],
        operation: Operation,
        operands: Operands,
        defers_output: bool,
    ) -> Any:
        (dtype, output_dtype), (x, weight, bias, experts) = dtypes, operands
        x_placement, weight_placement = operation.get_placements(operands)
        matrices = None
        if experts is not None:
            matrices = torch.arange(weight.shape[0], device=weight.device)
        rounded = Operands(
            self.round_role("input", x, dtype, x_placement, experts),
            self.round_role("weight", weight, dtype, weight_placement, matrices),
            self.round_role("bias", bias, dtype),
            experts,
        )
        y = _run_unrounded(operation, rounded)
        if isinstance(y, tuple):  # a maximum pool's values and indices
            return self.round_role("output", y[0], output_dtype), y[1]
        is_simulated = "accumulator" in self.roles and operation.has_sum
        if not defers_output:
            y = self.round_role("output", y, output_dtype, None, experts)
        y = y.to(output_dtype)
        if not is_simulated:
            return y
        roles = dict(self.roles)
        if defers_output:
            roles.pop("output", None)
        constants = encode_constants(
            type(operation).__name__, operation.settings, roles
        )
        return _recompute(y, *operands, generate_seed(), constants)

    def add_bias(self, y: Tensor, bias: Tensor, experts: Tensor | None) -> Tensor:
        """The last steps of a layer that adds its bias after the product."""
        output_dtype = torch.promote_types(y.dtype, bias.dtype)
        dtype = self.choose_dtype(output_dtype)
        y = y.to(dtype) + self.round_role("bias", bias, dtype, None, experts)
        return self.round_role("output", y, output_dtype, None, experts)
