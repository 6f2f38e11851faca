"""Graphs with tensors on a GPU. tests/cuda/test_pytorch.py runs their plans where there is none."""

import unittest
from unittest import mock

import torch
from support import BackendCase, normal
from test_training import anova
from torch._subclasses.fake_tensor import FakeTensorMode

import weft.backend
from weft.backend.segment import Segment


class Partition(BackendCase):
    def parts_of(self, code, *devices):
        """The device of each segment, and the ops that fall back."""

        def compile_only(module, inputs):
            weft.backend.compile_graph(module, inputs)
            return module.forward

        before = len(weft.backend.fallbacks())
        with mock.patch.object(Segment, "function", autospec=True, side_effect=Segment.function) as made:
            with FakeTensorMode():
                torch.compile(code, backend=compile_only, fullgraph=True)(*(torch.empty((), device=d) for d in devices))
        fallbacks = [(each.op, each.reason) for each in weft.backend.fallbacks()[before:]]
        return [str(call.args[0].device) for call in made.call_args_list], fallbacks

    def test_each_device_gets_segments_of_its_own(self):
        parts = self.parts_of(lambda x, y: (x.sin() + 1, y.cos() * 2), "cuda:0", "cpu")
        self.assertEqual(parts, (["cuda:0", "cpu"], []))

    def test_pytorch_moves_tensors_and_that_is_no_fallback(self):
        self.assertEqual(self.parts_of(lambda x: x.sin().cpu() + 1, "cuda:0"), (["cuda:0", "cpu"], []))

    def test_an_op_on_two_devices_falls_back(self):
        parts = self.parts_of(lambda x, y: (x * y).exp(), "cuda:0", "cpu")
        self.assertEqual(parts, (["cuda:0"], [("mul", "on several devices")]))


@unittest.skipUnless(torch.cuda.is_available(), "there is no GPU")
class OnACard(BackendCase):
    def test_training_on_a_stream_of_its_own(self):
        with torch.device("cuda"), torch.cuda.stream(torch.cuda.Stream()):
            self.assert_eager(anova, normal((64, 9, 16), grad=True))
