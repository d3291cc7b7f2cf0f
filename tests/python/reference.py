"""The operators in plain float64 on the CPU, with the tolerances of src/layer/expert_oracle.hpp.

Each value carries the variance of the roundings that lead to it, and a result may be six deviations off.
"""

import math
from typing import NamedTuple

import torch
from checkpoints import FP8, Checkpoint
from torch import Tensor

from moebench import ops

_ONE_ROUNDING = 1 / 3  # its mean square, over the square of its worst


class Noisy(NamedTuple):
    value: Tensor
    variance: Tensor


def spacing(dtype: torch.dtype, values: Tensor) -> Tensor:
    kind = torch.finfo(dtype)
    return values.abs().clamp(min=kind.smallest_normal).log2().floor().exp2() * kind.eps


def _of_storing(dtype: torch.dtype, values: Tensor) -> Tensor:
    return (spacing(dtype, values) / 2).square()


def assert_within(name: str, found: Tensor, expected: Tensor, tolerance: Tensor | float) -> None:
    found, expected = found.detach().cpu().double(), expected.double()
    assert found.shape == expected.shape, f"{name} has the shape {found.shape}, not {expected.shape}"
    allowed = torch.as_tensor(tolerance).double().expand_as(expected)
    wrong = ~((found - expected).abs() <= allowed)
    if wrong.any():
        places = wrong.nonzero()
        shown = [
            f"{place} is {found[at]:.6g}, expected {expected[at]:.6g} within {allowed[at]:.3g}"
            for place in places[:4].tolist()
            for at in [tuple(place)]
        ]
        raise AssertionError(
            f"{name}: {len(places)} of {list(found.shape)} are wrong, from {places.amin(0).tolist()} to "
            f"{places.amax(0).tolist()}; {int(found.isnan().sum())} are NaN; the norms of the result, the reference "
            f"and their difference are {found.norm():.4g}, {expected.norm():.4g}, {(found - expected).norm():.4g}; "
            + "; ".join(shown)
        )


def assert_right(name: str, found: Tensor, exact: Noisy) -> None:
    noise = 6 * exact.variance.sqrt()
    assert_within(name, found, exact.value, noise + spacing(found.dtype, exact.value.abs() + noise) / 2)


def _fp8_scales(rows: Tensor, weights: Checkpoint) -> tuple[Tensor, Tensor]:
    """For each value its fp32 scale, and the factor that casts it."""
    if weights.format == "fp8-tensor":
        scale = weights.tensors["input_scale"].expand_as(rows)
        return scale, scale.reciprocal()
    blocks = rows.float().abs().split(128 if weights.format == "fp8-block" else rows.shape[1], 1)
    largest = torch.cat([block.amax(1, keepdim=True).expand_as(block) for block in blocks], 1).clamp(min=1e-4)
    if weights.options.get("power_of_two_scales"):
        scale = (largest.double() / 448).log2().ceil().exp2().float()
        return scale, scale.reciprocal()
    return largest / 448, torch.full_like(largest, 448) / largest


def _operand(x: Tensor, weights: Checkpoint) -> Noisy:
    """The input of a first GEMM, whose cast must match. The errors of the GEMM's sums are counted here."""
    value, error = x.double(), (x.shape[1] + 8) * 2**-25
    if weights.format.startswith("fp8"):
        scale, factor = _fp8_scales(x, weights)
        value, error = (x.float() * factor).clamp(-448, 448).to(FP8).double() * scale, error + 2**-9
    return Noisy(value, (value * error).square())


def _cast_as_noise(rows: Noisy, weights: Checkpoint) -> Noisy:
    if not weights.format.startswith("fp8"):
        return rows
    scale = _fp8_scales(rows.value, weights)[0].double()
    value = rows.value.clamp(-448 * scale, 448 * scale)
    return Noisy(value, rows.variance + _ONE_ROUNDING * torch.maximum(value.abs() / 16, scale * 2**-10).square())


def _product(rows: Noisy, weights: Checkpoint, ids: Tensor, dtype: torch.dtype) -> Noisy:
    """Row i by expert ids[i], or zero."""
    variance = rows.variance
    if weights.format.startswith("int4"):
        variance = variance + 2 * _ONE_ROUNDING * (rows.value * torch.finfo(dtype).eps / 2).square()
    out = Noisy(*torch.zeros(2, len(ids), weights.exact.shape[1], dtype=torch.float64))
    for expert, matrix in enumerate(weights.exact):
        own = ids == expert
        out.value[own], out.variance[own] = rows.value[own] @ matrix.T, variance[own] @ matrix.square().T
    return out


def _bias(weights: Checkpoint, ids: Tensor) -> Tensor | int:
    return 0 if weights.exact_bias is None else weights.exact_bias[ids.clamp(0, len(weights.exact) - 1)]


def _activated(sums: Noisy, weights: Checkpoint, ids: Tensor, activation: ops.Activation, dtype: torch.dtype) -> Noisy:
    value, variance = sums.value + _bias(weights, ids), sums.variance
    if weights.exact_bias is not None or activation.linear_offset != 0:
        variance = variance + _ONE_ROUNDING * _of_storing(dtype, sums.value)
    if activation.name == "none":
        return Noisy(value, variance)
    if activation.name == "relu":
        return Noisy(value.relu(), variance + _of_storing(dtype, value))
    if activation.name == "relu2":
        linear, gate, of_linear, of_gate, gating = value, value, variance, variance, value.relu()
    else:
        (linear, gate), (of_linear, of_gate) = value.chunk(2, 1), variance.chunk(2, 1)
        limit = activation.limit or math.inf
        linear, gate = linear.clamp(-limit, limit) + activation.linear_offset, gate.clamp(max=limit)
        gelu = torch.nn.functional.gelu(gate, approximate="tanh")
        gating = gelu if activation.name == "geglu" else gate * (activation.alpha * gate).sigmoid()
    passed_on = (gate.square() + of_gate) * of_linear + linear.square() * of_gate
    return Noisy(linear * gating, _of_storing(dtype, linear * gate) + passed_on)


def gemm(rows: Tensor, ids: Tensor, weights: Checkpoint, activation: ops.Activation) -> Noisy:
    return _activated(_product(_operand(rows, weights), weights, ids, rows.dtype), weights, ids, activation, rows.dtype)


class Layer(NamedTuple):
    first: Checkpoint
    second: Checkpoint
    activation: ops.Activation = ops.Activation()
    weights_scale_input: bool = False

    def prepare(self, device: str) -> ops.Experts:
        first, second = self.first.prepare(device), self.second.prepare(device)
        return ops.Experts(first, second, self.activation, self.weights_scale_input)

    def output(self, x: Tensor, ids: Tensor, weights: Tensor) -> Noisy:
        tokens, y = _operand(x, self.first), Noisy(*torch.zeros(2, *x.shape, dtype=torch.float64))
        for own, weight in zip(ids.long().T, weights.double().T[..., None], strict=True):
            before, after = (weight, 1) if self.weights_scale_input else (1, weight)
            sums = _product(Noisy(tokens.value * before, tokens.variance * before**2), self.first, own, x.dtype)
            middle = _cast_as_noise(_activated(sums, self.first, own, self.activation, x.dtype), self.second)
            row = _product(middle, self.second, own, x.dtype)
            exists = ((own >= 0) & (own < len(self.first.exact)))[:, None]
            unweighted = (row.value + _bias(self.second, own)) * exists
            part = unweighted * after
            stored = _of_storing(x.dtype, part).maximum(_of_storing(x.dtype, unweighted) * after**2)  # either may be
            y = Noisy(y.value + part, y.variance + row.variance * after**2 + stored / 4)
        return y


def route(logits: Tensor, router: ops.Router) -> tuple[Tensor, Tensor]:
    logits, (tokens, experts) = logits.double(), logits.shape
    scores = logits.softmax(1) if router.rule.endswith("softmax") else logits.sigmoid()
    if router.rule == "sqrt-softplus":
        scores = torch.nn.functional.softplus(logits).sqrt()
    keys = (scores + (0 if router.choice_bias is None else router.choice_bias.cpu())).view(tokens, router.groups, -1)
    best = keys.topk(1 if router.groups_by_best_one else 2).values.sum(2).topk(router.top_groups).indices
    dropped = torch.full((tokens, router.groups), -math.inf).scatter(1, best, 0.0)
    ids = (keys + dropped[..., None]).flatten(1).topk(router.top_k).indices
    weights = scores.gather(1, ids)
    weights = router.scale * (weights / weights.sum(1, keepdim=True) if router.renormalize else weights)
    shared = torch.arange(experts, experts + router.shared_experts).expand(tokens, -1)
    return torch.cat([ids, shared], 1), torch.cat([weights, torch.ones_like(shared)], 1)
