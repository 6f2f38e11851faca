"""Calls a function in eager mode and through the back end, and compares all that a caller can see."""

import copy
import logging
import unittest
import warnings

import torch
from torch.utils._pytree import tree_leaves

import weft
import weft.backend


def tensors_in(values):
    return [leaf for leaf in tree_leaves(values) if torch.is_tensor(leaf)]


def kernels_of(call):
    before = weft.stats()["kernels"]
    call()
    return weft.stats()["kernels"] - before


def compiled(code, fallback=False, **options):
    return torch.compile(code, backend="weft", options={"fallback": fallback}, **options)


def shares_memory(a, b):
    return a.numel() > 0 and a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()


def observe(code, make_inputs):
    """The results, the inputs after the call, and the gradients of a loss of both."""
    torch.manual_seed(0)
    inputs = make_inputs()
    module = getattr(code, "_orig_mod", code)
    state = list(module.state_dict(keep_vars=True).values()) if isinstance(module, torch.nn.Module) else []
    given = tensors_in(inputs) + state
    sources = [x if x._base is None else x._base for x in given]
    leaves = [x for x in sources if x.requires_grad and x.is_leaf]
    visible = tensors_in(code(*inputs)) + given
    torch.manual_seed(1)
    terms = [(x * torch.randn(x.shape, dtype=x.dtype)).sum().real for x in visible if x.requires_grad and x.grad_fn]
    gradients = torch.autograd.grad(sum(terms), leaves, allow_unused=True) if terms and leaves else []
    return {
        "values": [x.detach() for x in visible],
        "gradients": gradients,
        "requires_grad": [x.requires_grad for x in visible],
        "strides": [[step for size, step in zip(x.shape, x.stride(), strict=True) if size > 1] for x in visible],
        "aliases": [[shares_memory(a, b) for a in visible] for b in visible],
    }


class BackendCase(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)
        torch.compiler.reset()
        logging.disable(logging.WARNING)  # PyTorch logs whole graphs for a scan.
        self.enterContext(warnings.catch_warnings())
        warnings.simplefilter("ignore", weft.backend.FallbackWarning)

    def assert_eager(self, code, make_inputs, ours=None, uses_weft=True, **options):
        twin = copy.deepcopy(code)
        ours = ours or compiled(code, **options)
        want, before = observe(twin, make_inputs), weft.stats()["kernels"]
        got = observe(ours, make_inputs)
        self.assertEqual(weft.stats()["kernels"] > before, uses_weft)
        for key in ("values", "gradients"):
            torch.testing.assert_close(got.pop(key), want.pop(key), equal_nan=True, msg=lambda text: f"{key}: {text}")  # noqa: B023
        self.assertEqual(got, want)

    def assert_each_eager(self, functions, make_inputs, **options):
        for name, function in functions.items():
            with self.subTest(name):
                torch.compiler.reset()
                self.assert_eager(function, make_inputs, **options)


def normal(*shapes, grad=False, dtype=torch.float32):
    return lambda: [torch.randn(shape, dtype=dtype, requires_grad=grad) for shape in shapes]
