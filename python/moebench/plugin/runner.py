"""One variant on one case: binds its function to each set of tensors, and keeps what its calls return."""

import functools
import gc
import inspect
import math
from typing import Any

import torch

from moebench.plugin import abi
from moebench.plugin.declaration import Declined, Function, Variant, case_of
from moebench.plugin.tensors import tensors_of

Bound = functools.partial[Any]
Outputs = dict[int, Any]  # what the latest call on each set returned


def bound(function: Function, values: dict[str, Any]) -> Bound:
    """With the values that its parameters name."""
    parameters = inspect.signature(function).parameters.values()
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    for each in named:
        if each.name not in values and each.default is each.empty:
            raise TypeError(f"the case has no '{each.name}'; it has: {', '.join(values)}")
    return functools.partial(function, **{each.name: values[each.name] for each in named if each.name in values})


def by_name(returned: Any) -> dict[str, torch.Tensor]:
    outputs = {} if returned is None else {"y": returned} if isinstance(returned, torch.Tensor) else returned
    if not isinstance(outputs, dict) or not all(isinstance(each, torch.Tensor) for each in outputs.values()):
        raise TypeError(f"the function returned a {type(returned).__name__}, not y, a dict of tensors or None")
    return outputs


class Runner:
    def __init__(self, variant: Variant, c: abi.MoebenchCase) -> None:
        self.case = case_of(c)
        self.case.note = self.case.note or f"PyTorch {torch.__version__}"
        self.stream = None
        if self.case.on_gpu:
            if not torch.cuda.is_available():
                raise Declined(f"PyTorch {torch.__version__} cannot use this GPU")
            torch.cuda.set_device(c.device.device_id)
            self.stream = torch.cuda.ExternalStream(c.stream)
            torch.cuda.set_stream(self.stream)
        torch.set_grad_enabled(False)
        self.sets = [tensors_of(c, number) for number in range(c.sets)]
        self.calls: list[Bound] = []
        self.stages: list[Bound] = []
        self.collects: list[Bound] = []
        self.dispatches: list[Bound] = []
        self.eager: Outputs = {}
        self.graphs: dict[int, tuple[torch.cuda.CUDAGraph, Outputs]] = {}  # by cudaGraph_t
        try:
            self._bind(variant)
            self._warm_up()
        except Exception as error:
            self.release()
            if isinstance(error, torch.OutOfMemoryError):
                raise Declined(str(error).partition("\n")[0]) from None
            raise

    def _bind(self, variant: Variant) -> None:
        for number, tensors in enumerate(self.sets):
            self.case.current_set = number
            values: dict[str, Any] = {**self.case.params, **tensors, "case": self.case, "returned": None}
            if variant.prepare:
                values |= bound(variant.prepare, values)() or {}
            for functions, function in (
                (self.calls, variant.function),
                (self.stages, variant.stage),
                (self.collects, variant.collect),
                (self.dispatches, variant.dispatch if "answers" in tensors else None),
            ):
                if function:
                    functions.append(bound(function, values))

    def _warm_up(self) -> None:
        """Compiling, tuning and a library's first allocations must not happen in a capture or in a sample."""
        if self.dispatches:
            self.dispatch(0)
        self.stage()
        for call in self.calls:
            by_name(call())

    def enqueue(self, number: int, outputs: Outputs | None = None) -> None:
        """The outputs are held, so that they rotate as the inputs do."""
        outputs = self.eager if outputs is None else outputs
        outputs.pop(number, None)
        outputs[number] = self.calls[number]()

    def capture(self, calls: int) -> int:
        graph = torch.cuda.CUDAGraph(keep_graph=True)
        outputs: Outputs = {}
        gc.disable()  # freeing an earlier graph would spoil the capture
        try:
            with torch.cuda.graph(graph, stream=self.stream, capture_error_mode="thread_local"):
                for call in range(calls):
                    self.enqueue(call % len(self.sets), outputs)
        finally:
            gc.enable()
        handle = int(graph.raw_cuda_graph())
        self.graphs[handle] = graph, outputs
        return handle

    def stage(self) -> None:
        if self.case.on_gpu:  # a library may have chosen another, as vLLM does unless it has seen this call
            torch.cuda.synchronize()
            torch.cuda.set_stream(self.stream)
        self._poison()
        for stage in self.stages:
            stage()

    def _poison(self) -> None:
        """The case's own tensors are the program's to poison, or are inputs."""
        given = {tensor.data_ptr() for tensors in self.sets for tensor in tensors.values()}
        for outputs in (self.eager, *(outputs for _, outputs in self.graphs.values())):
            for returned in outputs.values():
                for tensor in by_name(returned).values():
                    if tensor.untyped_storage().data_ptr() not in given:
                        tensor.fill_(math.nan if tensor.is_floating_point() else -1)

    def collect(self, number: int, graph: int | None) -> None:
        returned = (self.graphs[graph][1] if graph else self.eager)[number]
        if self.collects and "returned" in self.collects[number].keywords:
            self._store(number, self.collects[number](returned=returned))
            return
        self._store(number, returned)
        if self.collects:
            self._store(number, self.collects[number]())

    def dispatch(self, number: int) -> None:
        self._store(number, self.dispatches[number]())

    def _store(self, number: int, returned: Any) -> None:
        """An output may leave out its last rows, as those beyond a count of valid ones."""
        tensors = self.sets[number]
        for name, value in by_name(returned).items():
            if name not in tensors:
                raise ValueError(f"the function returned '{name}', but the case has: {', '.join(tensors)}")
            own = tensors[name]
            part = own[: len(value)] if value.dim() else own
            if (value.dtype, value.shape) != (part.dtype, part.shape):
                raise ValueError(
                    f"the function returned {name} as {value.dtype} {list(value.shape)}, "
                    f"but the case's is {own.dtype} {list(own.shape)}"
                )
            part.copy_(value)

    def release(self) -> None:
        """The next case must find the GPU's memory free."""
        for held in (self.graphs, self.eager, self.calls, self.stages, self.collects, self.dispatches, self.sets):
            held.clear()
        if self.case.on_gpu:
            gc.collect()
            torch.cuda.empty_cache()
