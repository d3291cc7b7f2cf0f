"""Runs the operators on CPU tensors as far as their launch: the C API checks each call, and then finds no GPU."""

import unittest
from collections.abc import Mapping
from typing import Any
from unittest import mock

import torch

from moebench import c_api
from moebench.ops import registration

_ALIGNED = 4096


def _with_addresses(fields: c_api.Fields) -> c_api.Fields:
    """The CPU's allocator aligns less than the GPU's."""

    def converted(value: Any) -> Any:
        if torch.is_tensor(value):
            return _ALIGNED + value.storage_offset() * value.element_size() if value.numel() else None
        return _with_addresses(value) if isinstance(value, Mapping) else value

    return {name: converted(value) for name, value in fields.items()}


class DryRunTest(unittest.TestCase):
    """Outputs stay unwritten. `launches` has the function and the fields of each call that passed its checks."""

    def setUp(self) -> None:
        self.launches: list[tuple[str, c_api.Fields]] = []
        patch = mock.patch.multiple(registration, _DEVICE_TYPES=("cpu", "meta"), _enqueue_on=self._launch)
        patch.start()
        self.addCleanup(patch.stop)

    def _launch(self, _device: torch.device, function: str, fields: c_api.Fields) -> None:
        try:
            c_api.enqueue(function, _with_addresses(fields), 0)
        except RuntimeError as error:
            self.assertIn("the kernels cannot run on this device", str(error))
        self.launches.append((function, fields))
