"""What kind of thing a node of Dynamo's graph is."""

import operator
from typing import Any

import torch
from torch import Tensor, fx
from torch._ops import OpOverload, OpOverloadPacket
from torch._subclasses.fake_tensor import FakeTensor

from weft.backend import devices
from weft.translation.limits import DTYPES
from weft.translation.translator import tensors_in

# All that their functions do is dispatch ops.
_MODULES_OF_OPS = set(
    """_operator operator builtins math torch torch._tensor torch.functional torch.nn.functional torch._C._nn
    torch._C._fft torch._C._linalg torch._C._special torch._jit_internal torch._VF""".split()
)
# These speak to autograd or to Python, or to the tensor's memory.
_BOOKKEEPING = set(
    """requires_grad_ retain_grad register_hook backward detach_ _get_data_attr data grad item tolist numpy data_ptr
    untyped_storage set_ resize_ resize_as_ share_memory_ manual_seed _make_grads""".split()
)
_ASSERTIONS = set(
    "_assert_scalar _check _check_is_size _assert sym_constrain_range sym_constrain_range_for_size".split()
)
_TRANSFERS = set("to _to_copy cpu cuda copy_ type_as as_tensor".split())


def name_of(node: fx.Node) -> str:
    if node.target is getattr:
        return str(node.args[1])
    target = node.target.overloadpacket if isinstance(node.target, OpOverload) else node.target
    return target if isinstance(target, str) else getattr(target, "__name__", str(target))


def example_of(node: fx.Node) -> Any:
    return node.meta.get("example_value")


def is_bookkeeping(node: fx.Node) -> bool:
    return name_of(node) in _BOOKKEEPING or not tensors_in(example_of(node))


def is_assertion(node: fx.Node) -> bool:
    return name_of(node) in _ASSERTIONS


def may_be_transfer(node: fx.Node) -> bool:
    return name_of(node) in _TRANSFERS


def changes_shape_in_place(node: fx.Node) -> bool:
    op = getattr(torch.ops.aten, name_of(node), None) if name_of(node).endswith("_") else None
    return op is not None and any(torch.Tag.inplace_view in getattr(op, each).tags for each in op.overloads())


def only_dispatches_ops(node: fx.Node) -> bool:
    if name_of(node) in _BOOKKEEPING or is_assertion(node) or node.kwargs.get("requires_grad"):
        return False
    if node.op == "call_method" or isinstance(node.target, OpOverload | OpOverloadPacket):
        return True
    return node.op == "call_function" and getattr(node.target, "__module__", None) in _MODULES_OF_OPS


def picks_a_part(node: fx.Node, container: Any) -> bool:
    return node.target in (operator.getitem, getattr) and isinstance(container, list | tuple)


def is_under_transform(graph: fx.Graph) -> bool:
    """vmap, torch.func.grad and forward mode give the ops after them another meaning."""
    modules = [getattr(node.target, "__module__", None) or "" for node in graph.nodes]
    names = [name_of(node) for node in graph.nodes if node.op == "call_function"]
    is_functorch = any(module.startswith(("torch._C._functorch", "torch._functorch.predispatch")) for module in modules)
    return is_functorch or "_make_dual" in names or "make_dual" in names or "enter_dual_level" in names


def obstacle_in(tensor: Tensor) -> str:
    """Why no plan can read or write it, if none can."""
    if type(tensor) is not FakeTensor:
        return f"on a {type(tensor).__name__}"
    if tensor.device.type not in devices.TYPES:
        return f"on {tensor.device.type}"
    if tensor.layout != torch.strided or tensor.is_nested:
        return f"on a tensor of layout {tensor.layout}"
    return "" if tensor.dtype in DTYPES.values() else f"with the dtype {tensor.dtype}"
