"""What a plug-in's file declares, and what its functions see of a case."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from moebench.plugin import abi

Function = Callable[..., Any]


class Declined(Exception):
    """Raised by `plan` or `prepare`: the record is skipped, with this reason."""


@dataclass
class Case:
    """`plan` may change the fields from `needs` to `note`, and `prepare` the note. `plan` sees only the first four."""

    op: str
    params: dict[str, bool | int | float | str]
    ranks: int
    on_gpu: bool
    rank: int = 0
    node: int = 0
    mpi_comm: int = 0  # for mpi4py's Comm.f2py
    multiprocessors: int = 0
    sets: int = 0
    needs: set[str] = field(default_factory=set)
    roundings: set[str] = field(default_factory=set)
    memory_bytes: int = 0
    set_memory_bytes: int = 0
    note: str = ""
    current_set: int = 0  # that `prepare` is called for


@dataclass(frozen=True)
class Variant:
    name: str
    ops: str
    function: Function
    requires: tuple[str, ...]
    needs: frozenset[str]
    roundings: frozenset[str]
    plan: Function | None
    prepare: Function | None
    stage: Function | None
    collect: Function | None
    dispatch: Function | None


declared: list[Variant] = []  # by the file that is being loaded


def variant(
    name: str,
    ops: str,
    *,
    requires: str = "",
    needs: str = "",
    roundings: str = "",
    plan: Function | None = None,
    prepare: Function | None = None,
    stage: Function | None = None,
    collect: Function | None = None,
    dispatch: Function | None = None,
) -> Callable[[Function], Function]:
    """Declares a function as the timed call of a variant. `ops` and the next three are lists with commas."""

    def declare(function: Function) -> Function:
        stated = frozenset(listed(needs)), frozenset(listed(roundings))
        bits("need", stated[0], abi.NEEDS)
        bits("rounding", stated[1], abi.ROUNDINGS)
        untimed = plan, prepare, stage, collect, dispatch
        declared.append(Variant(name, ops, function, listed(requires), *stated, *untimed))
        return function

    return declare


def listed(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


def bits(what: str, names: Iterable[str], known: dict[str, int]) -> int:
    for name in set(names) - set(known):
        raise ValueError(f"there is no {what} '{name}'; choose from: {', '.join(known)}")
    return sum(known[name] for name in set(names))


def value_of(param: abi.MoebenchParam) -> bool | int | float | str:
    text: str = param.text.decode(errors="replace")
    if math.isnan(param.number):
        return text
    if text in ("true", "false"):
        return text == "true"
    return int(param.number) if param.number.is_integer() else float(param.number)


def case_of(c: abi.MoebenchCase) -> Case:
    return Case(
        c.op.decode(),
        {param.name.decode(): value_of(param) for param in c.params[: c.param_count]},
        c.ranks,
        c.device.device_type == abi.CUDA,
        c.rank,
        c.node,
        c.mpi_comm,
        c.multiprocessors,
        c.sets,
        {name for name, bit in abi.NEEDS.items() if c.needs & bit},
        {name for name, bit in abi.ROUNDINGS.items() if c.roundings & bit},
        note=c.note.decode(errors="replace"),
    )
