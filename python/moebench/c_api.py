"""The C API of kernels/c_api/moebench_c.h, through ctypes. Arguments are dicts of a struct's fields."""

import ctypes
import functools
from collections.abc import Mapping
from ctypes import c_char_p, c_float, c_int64, c_void_p
from typing import Any

from moebench.native_files import native_file

ABI_VERSION = 1
LIBRARY = f"libmoebench_c.so.{ABI_VERSION}"
_BAD_ARGUMENT = 1

Fields = Mapping[str, Any]
Struct = type[ctypes.Structure]

STRUCTS: dict[str, Struct] = {}  # by their names in the header


def _struct(name: str, *runs: tuple[Any, str]) -> Struct:
    """Each run is a type, and the names of the fields that have it."""
    fields = [(field, kind) for kind, names in runs for field in names.split()]
    STRUCTS[name] = type(name, (ctypes.Structure,), {"_fields_": fields})
    return STRUCTS[name]


_WORKSPACE = _struct("mbk_workspace", (c_void_p, "data"), (c_int64, "bytes"))
_WEIGHTS = _struct(
    "mbk_weights",
    (c_char_p, "format"),
    (c_int64, "experts n k gated"),
    (c_void_p, "values scales bias input_scale"),
    (c_int64, "power_of_two_scales"),
    (c_char_p, "tactic"),
)
_REPACK = _struct(
    "mbk_repack_args",
    (c_char_p, "dtype format layout order"),
    (c_int64, "experts rows columns"),
    (c_void_p, "values scales"),
    (c_char_p, "scale_dtype"),
    (c_void_p, "zero_points matrix_scales gate_matrix_scales packed_values packed_scales"),
)
_ROUTE = _struct(
    "mbk_route_args",
    (c_char_p, "rule"),
    (c_int64, "tokens experts top_k shared_experts renormalize"),
    (c_float, "scale"),
    (c_int64, "groups top_groups groups_by_best_one"),
    (c_void_p, "choice_bias logits"),
    (c_char_p, "dtype"),
    (c_int64, "hidden"),
    (c_void_p, "x weight logit_bias"),
    (_WORKSPACE, "workspace"),
    (c_void_p, "ids weights"),
)
_ACTIVATION = _struct("mbk_activation", (c_char_p, "name"), (c_float, "limit alpha linear_offset"))
_LAYER = _struct(
    "mbk_layer_args",
    (c_char_p, "dtype"),
    (c_int64, "tokens top_k"),
    (_WEIGHTS, "first second"),
    (_ACTIVATION, "activation"),
    (c_int64, "weights_scale_input expected_pairs"),
    (c_void_p, "x addend y"),
    (_WORKSPACE, "workspace"),
    (ctypes.POINTER(_ROUTE), "router"),
    (c_void_p, "ids weights"),
)
_GEMM = _struct(
    "mbk_gemm_args",
    (c_char_p, "dtype"),
    (c_int64, "rows top_k"),
    (_WEIGHTS, "weights"),
    (_ACTIVATION, "activation"),
    (c_void_p, "a offsets sorted_pairs c cast_rows"),
    (_WORKSPACE, "workspace"),
)
_SORT = _struct(
    "mbk_sort_args", (c_int64, "tokens top_k experts stable"), (c_void_p, "ids offsets sorted_pairs positions scratch")
)
_SUM = _struct(
    "mbk_sum_args", (c_char_p, "dtype"), (c_int64, "tokens top_k hidden"), (c_void_p, "rows positions weights out")
)
_ROWS = _struct(
    "mbk_rows_args",
    (c_char_p, "dtype index_dtype"),
    (c_int64, "rows indexed_rows hidden"),
    (c_void_p, "in indices out valid_rows"),
    (c_int64, "experts"),
    (c_void_p, "scores expert_ids scales bound"),
)
_INDEX_SHUFFLING = _struct(
    "mbk_index_shuffling_args",
    (c_char_p, "score_dtype"),
    (c_int64, "tokens experts top_k expert_start expert_end stable"),
    (c_void_p, "scores valid_tokens counts expert_ids token_ids scratch"),
)
_BLOCK_SHUFFLING = _struct(
    "mbk_block_shuffling_args",
    (c_int64, "rows hidden ranks experts expert_start expert_end padded"),
    (c_void_p, "in counts out totals"),
)

# Without their prefix. Each takes its struct, and then a stream or the place for a size.
FUNCTIONS = {
    function: struct
    for struct, functions in (
        (_WEIGHTS, "packed_value_bytes packed_scale_bytes cast_row_bytes"),
        (_REPACK, "repack"),
        (_ROUTE, "route route_workspace_bytes"),
        (_LAYER, "layer layer_workspace_bytes"),
        (_GEMM, "grouped_gemm gemm_workspace_bytes"),
        (_SORT, "sort_pairs sort_scratch_bytes"),
        (_SUM, "weighted_sum"),
        (_ROWS, "gather scatter_add gather_scale gather_scale_quant"),
        (_INDEX_SHUFFLING, "index_shuffling index_shuffling_scratch_bytes"),
        (_BLOCK_SHUFFLING, "combine_shuffling split_shuffling"),
    )
    for function in functions.split()
}
_FIELD_TYPES = {struct: {field[0]: field[1] for field in struct._fields_} for struct in STRUCTS.values()}


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(native_file(LIBRARY)))
    library.mbk_last_error.restype = c_char_p
    return library


def _converted(kind: Any, value: Any) -> Any:
    if kind is c_int64:
        return int(value)
    if kind is c_void_p:
        return value if isinstance(value, int) else value.data_ptr()
    if kind is c_char_p:
        return value.encode()
    if kind is c_float:
        return value
    return _filled(kind, value) if kind in _FIELD_TYPES else ctypes.pointer(_filled(kind._type_, value))


def _filled(struct: Struct, fields: Fields) -> ctypes.Structure:
    kinds = _FIELD_TYPES[struct]
    return struct(**{name: _converted(kinds[name], value) for name, value in fields.items() if value is not None})


def _call(function: str, fields: Fields, last: Any) -> None:
    status = getattr(_library(), f"mbk_{function}")(ctypes.byref(_filled(FUNCTIONS[function], fields)), last)
    if status != 0:
        reason = _library().mbk_last_error().decode(errors="replace")
        raise ValueError(reason) if status == _BAD_ARGUMENT else RuntimeError(f"moebench's {function}: {reason}")


def enqueue(function: str, fields: Fields, stream: int) -> None:
    """A pointer is an address, or anything with a `data_ptr()`. Fields that are missing or None are zero."""
    _call(function, fields, c_void_p(stream))


def size(function: str, fields: Fields) -> int:
    """Calls a function whose name ends in _bytes."""
    result = c_int64()
    _call(function, fields, ctypes.byref(result))
    return result.value
