"""Training steps: the mean square of a workload's results, and its gradient for each input of floats."""

import torch
from torch.utils._pytree import tree_leaves

NAMES = """anova anova_score transmittance cat_diff mamba2_segsum selective_scan nerf_composite box_iou swin_patch_merge
max_drawdown fdtd_steps running_product biquad rwkv_wkv crf_partition heston_call heated_rods gru""".split()
# Inductor unrolls the gradient of cumprod, and then compiles for minutes.
WITH_CUMPROD = {"transmittance", "nerf_composite", "max_drawdown"}


def loss_of(function):
    return lambda *inputs: sum((result * result).mean() for result in tree_leaves(function(*inputs)))


def eager_step(function, inputs, compile=lambda loss: loss):
    inputs = [x.detach().requires_grad_(x.is_floating_point()) for x in inputs]
    loss_at = compile(loss_of(function))

    def call():
        loss = loss_at(*inputs)
        return loss.detach(), *torch.autograd.grad(loss, [x for x in inputs if x.requires_grad])

    return call


def step_of(graph):
    """From a recording of the workload."""
    parameters = [f"%{name}" for name, spec in graph["inputs"].items() if "float" in spec["dtype"]]
    nodes = [*({"op": "requires_grad_", "args": [each]} for each in parameters), *graph["nodes"]]
    for position, result in enumerate(graph["outputs"].values()):
        nodes.append({"id": "squares", "op": "mul", "args": [result, result]})
        nodes.append({"id": "mean", "op": "mean", "args": ["%squares"]})
        nodes.append({"id": "loss", "op": "add", "args": ["%mean", "%loss" if position else 0]})
    gradients = [f"gradient{position}" for position in range(len(parameters))]
    nodes.append({"id": gradients, "op": "grad", "args": ["%loss", parameters]})
    return graph | {"nodes": nodes, "outputs": {name: f"%{name}" for name in ["loss", *gradients]}}
