"""PyTorch and ONNX Runtime at their best, for every script that times them."""
import tempfile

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


def is_weight(tensor):
    return isinstance(tensor, torch.nn.Parameter)


def in_onnx_runtime(function, inputs):
    """With the weights inside the model, where it may pack them."""
    import onnxruntime

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weights = torch.nn.ParameterList(filter(is_weight, inputs))

        def forward(self, *varying):
            sources = iter(varying), iter(self.weights)
            return function(*(next(sources[is_weight(x)]) for x in inputs))

    varying = tuple(x for x in inputs if not is_weight(x))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    with tempfile.TemporaryDirectory() as folder:
        torch.onnx.export(Model().eval(), varying, f"{folder}/model.onnx", verbose=False)
        session = onnxruntime.InferenceSession(f"{folder}/model.onnx", options)
    feed = {port.name: x.numpy() for port, x in zip(session.get_inputs(), varying, strict=True)}
    return lambda: session.run(None, feed)
