"""PyTorch at its best, for every script that times it."""
import torch

# Where a mask decides a size, torch.compile ends a graph by default, as Weft ends an evaluation.
SHAPED_BY_MASKS = {"yolo_candidates", "lovasz_hinge"}


def eager(function, inputs):
    """A call with no bookkeeping for gradients, as Weft does none where there is no parameter."""
    def call():
        with torch.inference_mode():
            return function(*inputs)

    return call


def compiled(function, inputs, backend="inductor"):
    """A break in the graph would time the interpreter, so it is an error, unless the function's masks ask for it."""
    torch.compiler.reset()
    fused = torch.compile(function, fullgraph=function.__name__ not in SHAPED_BY_MASKS, backend=backend)
    return lambda: fused(*inputs)
