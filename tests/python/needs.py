"""Skips a file of tests that lacks a package or a GPU, under ctest or pytest."""

import importlib.util
import sys
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def skip(reason: str) -> None:
    if "pytest" in sys.modules:
        raise unittest.SkipTest(reason)
    print(f"skipped: {reason}")
    sys.exit(77)


def packages(*names: str) -> None:
    if not all(importlib.util.find_spec(name) for name in names):
        skip(f"needs {' and '.join(names)}")


def gpu() -> str:
    """Gives the device."""
    packages("torch")
    import torch

    if not torch.cuda.is_available():
        skip("needs a GPU")
    torch.set_num_threads(2)  # the references are small, and several files may run at once
    return "cuda"
