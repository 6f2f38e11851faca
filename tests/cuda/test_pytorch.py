"""The package and the back end on a stream of the stand-in, whose kernels can read the tensors of PyTorch's CPU."""

import ctypes
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import torch
import torch.nn.functional as F

import weft
from weft import _native

sys.path.append(str(Path(__file__).parents[1] / "backend"))
from support import BackendCase, compiled, normal

DRIVER = ctypes.CDLL("libcuda.so.1")
DRIVER.cuCtxPushCurrent_v2(None)
STREAM = ctypes.c_void_p()
DRIVER.cuStreamCreate(ctypes.byref(STREAM), 1)
TwoPassPlan = _native._TwoPassPlan


class Awaited:
    """PyTorch's CPU does not wait for a stream. The stand-in leaves work on any other stream undone."""

    def __init__(self, plan):
        self.plan = plan

    def __getattr__(self, name):
        return getattr(self.plan, name)

    def backward(self, *arguments):
        return Awaited(self.plan.backward(*arguments))

    def run(self, *arguments):
        self.plan.run(*arguments)
        DRIVER.cuStreamSynchronize(STREAM)


class OnAGpu(BackendCase):
    def setUp(self):
        super().setUp()

        def plan_for_gpu(*arguments, **options):
            return Awaited(TwoPassPlan(*arguments, **options | {"device": "cuda:0"}))

        self.enterContext(mock.patch.object(_native, "_TwoPassPlan", plan_for_gpu))
        self.enterContext(mock.patch("torch.cuda.current_stream", lambda _: SimpleNamespace(cuda_stream=STREAM.value)))


class Plans(OnAGpu):
    def test_both_passes_run_on_the_current_stream(self):
        def with_constants(x, w):
            return (x @ w).softmax(1) * torch.tensor([1.0, 2.0, 3.0]).repeat(4) + torch.arange(12)

        def with_a_write(x, w):
            y = x.cumsum(1)
            y[:, 1:] *= w[1:, 0]
            return y, x.t()[1:].sum(0)

        functions = {each.__name__: each for each in (with_constants, with_a_write)}
        self.assert_each_eager(functions, normal((5, 7), (7, 12), grad=True))

    def test_a_library_gets_its_workspace(self):
        def whole_numbers():
            return [torch.randint(-3, 4, shape).float().requires_grad_() for shape in [(4, 600), (5, 600)]]

        self.assert_eager(lambda x, w: F.linear(x + 1, w), whole_numbers)

    def test_an_input_is_written_in_place_wherever_it_starts(self):
        self.assert_eager(lambda x, y: x.mul_(y).sum(), lambda: [torch.arange(9.0)[1:], torch.randn(8)])

    def test_a_fault_is_raised_by_the_call_that_has_it(self):
        look_up, table = compiled(lambda table, index: table[index] * 2), torch.arange(3.0)
        with self.assertRaisesRegex(IndexError, "out of range|out of bounds"):
            look_up(table, torch.tensor([0, 3]))
        self.assertEqual(look_up(table, torch.tensor([0, 2])).tolist(), [0, 4])


class Package(OnAGpu):
    def test_evaluation_goes_to_the_current_stream(self):
        meetings = DRIVER.stand_in_meetings
        x = weft.ones(4, 1000, device="cuda").eval()
        weft.cuda.synchronize()
        for is_initialized in (False, True):
            with mock.patch("torch.cuda.is_initialized", return_value=is_initialized):
                before, sums = meetings(), x.sum(1).eval()
            DRIVER.cuStreamSynchronize(STREAM)
            self.assertEqual(meetings() > before, is_initialized)
            self.assertEqual(sums.tolist(), [1000] * 4)
