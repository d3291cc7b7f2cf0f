"""The moebench program, with Python files among its plug-ins: `python -m moebench fused-moe --plugin mine.py`."""

import contextlib
import ctypes
import importlib
import os
import sys

from moebench.native_files import native_file
from moebench.plugin.loader import load

FAILURE = 4


def run(arguments: list[str]) -> int:
    # A process has one libstdc++, and conda's PyTorch needs its own, which is newer than the system's.
    with contextlib.suppress(ImportError):
        importlib.import_module("torch")
    try:
        program = ctypes.CDLL(str(native_file("libmoebench_program.so")))
    except OSError as error:
        print(f"moebench: {error}. It is built with the CMake option MOEBENCH_PYTHON=ON.", file=sys.stderr)
        return FAILURE
    words = [os.fsencode(word) for word in arguments]
    return int(program.moebench_main(len(words), (ctypes.c_char_p * len(words))(*words), load))


def main() -> int:
    return run(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
