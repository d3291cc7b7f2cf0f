"""Runs a plug-in's file, and gives the program its variants as the C functions of moebench/plugin.h."""

import ctypes
import importlib.util
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from moebench.plugin import abi
from moebench.plugin.declaration import Declined, Variant, bits, case_of, declared

if TYPE_CHECKING:
    from moebench.plugin.runner import Runner

_plugins: list[abi.MoebenchPlugin] = []  # the program points to them until it ends


def describe(error: BaseException) -> str:
    return traceback.format_exception_only(error)[-1].strip()


def is_installed(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


class Functions:
    """One variant's. The program measures one case at a time."""

    runner: "Runner"

    def __init__(self, variant: Variant) -> None:
        self.variant = variant

    def plan(self, c: abi.MoebenchCase) -> None:
        for module in ("torch", *self.variant.requires):
            if not is_installed(module):
                raise Declined(f"needs the Python package {module}, which is not installed")
        case = case_of(c)
        case.needs, case.roundings = set(self.variant.needs), set(self.variant.roundings)
        if self.variant.plan:
            self.variant.plan(case)
        c.needs = bits("need", case.needs, abi.NEEDS)
        c.roundings = bits("rounding", case.roundings, abi.ROUNDINGS)
        c.memory_bytes, c.set_memory_bytes = case.memory_bytes, case.set_memory_bytes
        c.note = abi.fitted(case.note, abi.MoebenchCase.note.size)

    def prepare(self, c: abi.MoebenchCase) -> None:
        from moebench.plugin.runner import Runner

        self.runner = Runner(self.variant, c)
        c.note = abi.fitted(self.runner.case.note, abi.MoebenchCase.note.size)

    def enqueue(self, c: abi.MoebenchCase) -> None:
        self.runner.enqueue(c.set)

    def capture(self, c: abi.MoebenchCase) -> None:
        c.graph = self.runner.capture(c.calls)

    def stage(self, _: abi.MoebenchCase) -> None:
        self.runner.stage()

    def collect(self, c: abi.MoebenchCase) -> None:
        self.runner.collect(c.set, c.graph)

    def dispatch(self, c: abi.MoebenchCase) -> None:
        self.runner.dispatch(c.set)

    def release(self, _: abi.MoebenchCase) -> None:
        self.runner.release()
        del self.runner


def guarded(function: Callable[[abi.MoebenchCase], None]) -> Any:
    """ctypes would print an exception, and return any status."""

    def call(pointer: Any) -> int:
        c = pointer.contents
        try:
            function(c)
        except Declined as reason:
            c.message = abi.fitted(str(reason), abi.MoebenchCase.message.size)
            return abi.DECLINED
        except BaseException as error:
            c.message = abi.fitted(describe(error), abi.MoebenchCase.message.size)
            traceback.print_exc()
            return abi.FAILED
        return abi.OK

    return abi.Function(call)


def variant_struct(variant: Variant) -> abi.MoebenchVariant:
    functions = Functions(variant)
    names = (name for name in abi.FUNCTIONS if name != "dispatch" or variant.dispatch)
    callbacks = {name: guarded(getattr(functions, name)) for name in names}
    return abi.MoebenchVariant(variant.name.encode(), variant.ops.encode(), **callbacks)


def run_file(path: Path) -> list[Variant]:
    """As a module of its own, which may import its neighbours, though none of them hides an installed package."""
    spec = importlib.util.spec_from_file_location(f"moebench_plugin_{len(_plugins)}", path)
    assert spec and spec.loader
    sys.path.append(str(path.parent))
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    declared.clear()
    spec.loader.exec_module(sys.modules[spec.name])
    return list(declared)


def _load(path: bytes, message: int, size: int) -> int | None:
    try:
        structs = [variant_struct(variant) for variant in run_file(Path(os.fsdecode(path)).absolute())]
    except BaseException as error:
        traceback.print_exc()
        text = abi.fitted(describe(error), size)
        ctypes.memmove(message, text, len(text))
        return None
    _plugins.append(abi.MoebenchPlugin(abi.VERSION, len(structs), (abi.MoebenchVariant * len(structs))(*structs)))
    return ctypes.addressof(_plugins[-1])


# The PythonLoader of src/plugin/library.hpp.
load = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p, ctypes.c_size_t)(_load)
