"""Memory that the kernels keep between calls.

The caller owns it, since a CUDA graph holds its address, and zeroing it in each call would cost a launch.
"""

import torch
from torch import Tensor

from moebench import c_api
from moebench.ops.checks import expect


def new_workspace(size: int, device: torch.device | str) -> Tensor:
    with torch.inference_mode(False):
        workspace = torch.zeros(size, dtype=torch.uint8, device=device)
    # Otherwise torch.compile's own CUDA graphs would not take a call that changes it.
    torch._dynamo.mark_static_address(workspace, guard=False)
    return workspace


def workspace_fields(name: str, workspace: Tensor | None) -> c_api.Fields:
    return {"data": workspace, "bytes": expect(name, workspace, torch.uint8, ["bytes"]).numel()}
