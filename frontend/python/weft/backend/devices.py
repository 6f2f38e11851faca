"""What PyTorch lends a plan for a run: its OpenMP threads, and on a GPU its current stream and a workspace."""

import ctypes
from typing import Any

import torch

# A lookup covers the libraries that PyTorch's module depends on, and so finds the very OpenMP that it uses. GNU's,
# LLVM's and Intel's all have these entries.
_PYTORCH = ctypes.CDLL(torch._C.__file__)
_OPEN_MP = [ctypes.cast(_PYTORCH[name], ctypes.c_void_p).value for name in ("GOMP_parallel", "omp_get_thread_num")]

# The types of device that Weft has too.
TYPES = ("cpu", "cuda")


def run_on(device: torch.device, plan: Any, *arguments: Any) -> None:
    team = *_OPEN_MP, torch.get_num_threads()
    if not plan.is_on_gpu:
        plan.run(*arguments, team, 0, 0)
        return
    # PyTorch hands this memory out again only to later work on the same stream.
    workspace = torch.empty(plan.workspace_bytes, dtype=torch.uint8, device=device)
    plan.run(*arguments, team, torch.cuda.current_stream(device).cuda_stream, workspace.data_ptr())
