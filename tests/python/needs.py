"""What a file of tests needs. Each runs in a process of its own, which exits as skipped if something is missing."""

import importlib.util
import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def skip(reason: str) -> None:
    print(f"skipped: {reason}")
    sys.exit(77)


def packages(*names: str) -> None:
    if not all(importlib.util.find_spec(name) for name in names):
        skip(f"needs {' and '.join(names)}")


def no_gpu() -> None:
    """Hides any, so that a call with made-up addresses ends after its checks."""
    os.environ["CUDA_VISIBLE_DEVICES"] = ""


def gpu() -> str:
    """Gives the device."""
    packages("torch")
    import torch

    if not torch.cuda.is_available():
        skip("needs a GPU")
    torch.set_num_threads(2)  # the references are small, and several files may run at once
    return "cuda"
