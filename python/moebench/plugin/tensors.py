"""A case's DLPack tensors as torch tensors on the same memory."""

import ctypes

import torch

from moebench.plugin import abi

_libc = ctypes.CDLL(None)
_libc.calloc.restype = ctypes.c_void_p
_libc.calloc.argtypes = (ctypes.c_size_t, ctypes.c_size_t)
_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
_CAPSULE_NAME = b"dltensor"
_DTYPES = {
    b"bf16": torch.bfloat16,
    b"fp16": torch.float16,
    b"fp32": torch.float32,
    b"int32": torch.int32,
    b"int64": torch.int64,
    b"e4m3": torch.float8_e4m3fn,
}


def as_torch(tensor: abi.MoebenchTensor) -> torch.Tensor:
    """4-bit values and e8m0 scales stay bytes, as in checkpoints."""
    dl = tensor.dl
    dtype = _DTYPES.get(tensor.type, torch.uint8)
    shape = dl.shape[: dl.ndim]
    if 0 in shape:  # it has no memory
        return torch.empty(shape, dtype=dtype, device="cuda" if dl.device.device_type == abi.CUDA else "cpu")
    # PyTorch hands this to its deleter with the last view, which a plug-in may keep for long.
    address = _libc.calloc(1, ctypes.sizeof(abi.DLManagedTensor))
    managed = abi.DLManagedTensor.from_address(address)
    managed.dl_tensor = dl
    managed.deleter = ctypes.cast(_libc.free, ctypes.c_void_p)
    return torch.from_dlpack(_new_capsule(address, _CAPSULE_NAME, None)).view(dtype)


def tensors_of(c: abi.MoebenchCase, number: int) -> dict[str, torch.Tensor]:
    first = number * c.tensor_count
    return {tensor.name.decode(): as_torch(tensor) for tensor in c.tensors[first : first + c.tensor_count]}
