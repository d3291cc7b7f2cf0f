"""moebench/plugin.h for ctypes. A test compares the layouts."""

import ctypes
from ctypes import POINTER, c_char, c_char_p, c_double, c_int, c_int32, c_int64, c_uint32, c_void_p

VERSION = 1
OK, DECLINED, FAILED = range(3)
NEEDS = {"eager": 1, "ids": 2, "fixed-routing": 4, "fresh-input": 8}
ROUNDINGS = {"partial-sums": 1, "weights": 2, "own-cast": 4, "no-cast": 8}
CUDA = 2  # kDLCUDA


class DLDevice(ctypes.Structure):
    _fields_ = (("device_type", c_int32), ("device_id", c_int32))


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", DLDevice),
        ("ndim", c_int32),
        ("dtype", c_uint32),  # its code, bits and lanes, which only PyTorch reads
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class DLManagedTensor(ctypes.Structure):
    _fields_ = (("dl_tensor", DLTensor), ("manager_ctx", c_void_p), ("deleter", c_void_p))


class MoebenchParam(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("text", c_char_p), ("number", c_double))


class MoebenchTensor(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("type", c_char_p), ("dl", DLTensor))


class MoebenchCase(ctypes.Structure):
    _fields_ = (
        ("context", c_void_p),
        ("op", c_char_p),
        ("params", POINTER(MoebenchParam)),
        ("param_count", c_int32),
        ("ranks", c_int32),
        ("device", DLDevice),
        ("rank", c_int32),
        ("node", c_int32),
        ("mpi_comm", c_int64),
        ("stream", c_void_p),
        ("multiprocessors", c_int32),
        ("sets", c_int32),
        ("tensor_count", c_int32),
        ("tensors", POINTER(MoebenchTensor)),
        ("set", c_int32),
        ("calls", c_int32),
        ("graph", c_void_p),
        ("needs", c_uint32),
        ("roundings", c_uint32),
        ("memory_bytes", c_int64),
        ("set_memory_bytes", c_int64),
        ("state", c_void_p),
        ("note", c_char * 256),
        ("message", c_char * 1024),
    )


Function = ctypes.CFUNCTYPE(c_int, POINTER(MoebenchCase))
FUNCTIONS = ("plan", "prepare", "enqueue", "capture", "stage", "collect", "dispatch", "release")


class MoebenchVariant(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("ops", c_char_p), ("context", c_void_p), *((name, Function) for name in FUNCTIONS))


class MoebenchPlugin(ctypes.Structure):
    _fields_ = (("abi", c_int32), ("variant_count", c_int32), ("variants", POINTER(MoebenchVariant)))


def fitted(text: str, size: int) -> bytes:
    """For a buffer of `size` bytes, of which the last ends the text."""
    return text.encode(errors="backslashreplace")[: size - 1].decode(errors="ignore").encode()
