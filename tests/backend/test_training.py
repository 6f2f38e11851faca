"""Gradients."""

import copy
import subprocess
import sys
from pathlib import Path

import torch
import torch.nn.functional as F
from support import BackendCase, compiled, kernels_of, normal
from torch import nn
from torch._higher_order_ops import scan
from torch.utils.checkpoint import checkpoint


def anova(x):
    previous = x.new_ones(len(x), x.size(1) + 1, x.size(2))
    for t in range(3):
        terms = torch.zeros_like(previous)
        terms[:, t + 1 :] += x[:, t:] * previous[:, t:-1]
        previous = terms.cumsum(1)
    return previous


def recurrence(xs, weight, **options):
    def step(state, x):
        following = (state @ weight + x).tanh()
        return following, following * 2

    return scan(step, xs.new_zeros(xs.shape[1:]), xs, **options)


class StraightThrough(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.round()

    @staticmethod
    def backward(ctx, gradient):
        return gradient * (ctx.saved_tensors[0].abs() < 1)


def partly_without_grad(x, y):
    with torch.no_grad():
        scale = (x * y).abs().mean()
    return x * scale + y.detach() * y.data


FORMS = {
    "an unused input": lambda x, y: x.sin(),
    "no grad": partly_without_grad,
    "a rule of the user's": lambda x, y: StraightThrough.apply(x * y) * y,
    "a checkpoint": lambda x, y: checkpoint(lambda z: (z @ y.t()).sigmoid(), x.cos(), use_reentrant=False),
    "results without gradients": lambda x, y: (x.argmax(1), y.detach() + 1, x * y > 0, x.topk(2)),
    "a graph break": lambda x, y: (z := x @ y.t(), torch._dynamo.graph_break(), z.relu() @ x),
    "complex": lambda x, y: torch.fft.ifft(torch.fft.fft(x) * torch.complex(x, y).conj()),
}


class Training(BackendCase):
    def test_forms(self):
        self.assert_each_eager(FORMS, normal((4, 6), (4, 6), grad=True, dtype=torch.float64))

    def test_scans_and_slice_writes_stay_whole(self):
        def transmittance(alpha):
            return alpha * torch.cat([torch.ones_like(alpha[:, :1]), 1 - alpha], 1).cumprod(1)[:, :-1]

        for function, shape in ((anova, (64, 9, 16)), (transmittance, (64, 40))):
            ours, (x,) = compiled(function), normal(shape, grad=True)()
            self.assert_eager(function, normal(shape, grad=True, dtype=torch.float64))
            results = []
            self.assertEqual(kernels_of(lambda: results.append(ours(x))), 1)  # noqa: B023
            self.assertEqual(kernels_of(lambda: results[0].backward(torch.ones_like(results[0]))), 1)  # noqa: B023

    def test_only_costly_values_are_saved(self):
        x, weight = normal((50, 20), (20, 30), grad=True)()
        ours, saved = compiled(lambda x, weight: F.gelu((x @ weight).sin() * 2).exp()), []
        with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
            ours(x, weight)
        extra = sum(tensor.numel() for tensor in saved if tensor is not x and tensor is not weight)
        self.assertEqual(extra // 100, 50 * 30 // 100)

    def test_hooks_may_change_the_strides_of_saved_tensors(self):
        make_inputs = lambda: (torch.randn(5, 4, requires_grad=True).t(), torch.randn(5).expand(4, 5))  # noqa: E731
        with torch.autograd.graph.saved_tensors_hooks(lambda x: x.detach().contiguous(), lambda x: x):
            self.assert_eager(lambda x, y: (x * y).sin(), make_inputs)

    def test_an_unused_result_gives_no_gradient(self):
        x, y = torch.zeros(3, requires_grad=True), torch.ones(3, requires_grad=True)
        used, unused = compiled(lambda x, y: (x * 2, (x * y).sqrt()))(x, y)
        used.sum().backward(retain_graph=True)
        self.assertEqual((x.grad.tolist(), y.grad), ([2, 2, 2], None))
        unused.sum().backward()
        self.assertTrue(x.grad.isinf().all())

    def test_an_input_that_is_written_to_after_it_was_read(self):
        def overwrite(weight, x):
            result = (weight * (x + 1)).sin()
            with torch.no_grad():
                x.zero_()
            return result

        self.assert_eager(overwrite, lambda: (torch.randn(3, requires_grad=True), torch.randn(3)))

    def test_a_second_derivative_is_refused(self):
        x = torch.randn(3, requires_grad=True)
        (slope,) = torch.autograd.grad(compiled(lambda x: x.pow(3).sum())(x), x, create_graph=True)
        torch.testing.assert_close(slope, 3 * x * x)
        with self.assertRaisesRegex(RuntimeError, "no second derivatives"):
            torch.autograd.grad(slope.sum() + x.sum(), x)

    def test_dropout(self):
        def drop(x):
            return F.dropout(x, 0.25)

        for function in (drop, lambda x: checkpoint(drop, x, use_reentrant=False)):
            ours, x = compiled(function), torch.ones(4000, requires_grad=True)
            torch.manual_seed(3)
            first, second = ours(x), ours(x)
            self.assertTrue(torch.equal(torch.autograd.grad(first.sum(), x)[0], first))
            self.assertFalse(torch.equal(first, second))
            self.assertAlmostEqual((first == 0).float().mean().item(), 0.25, delta=0.03)
            torch.manual_seed(3)
            self.assertTrue(torch.equal(ours(x), first))

    def test_models(self):
        vision = nn.Sequential(nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.ReLU(True), nn.MaxPool2d(2), nn.Flatten())
        self.assert_eager(vision.double(), normal((3, 2, 8, 8), dtype=torch.float64))
        encoder = nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True).double()
        self.assert_eager(encoder, normal((2, 5, 8), dtype=torch.float64))
        torch.compiler.reset()  # Dynamo cannot trace the fused layer once it has made the sizes free.
        with torch.no_grad():
            self.assert_eager(encoder.eval(), normal((2, 5, 8), dtype=torch.float64))

    def test_autocast(self):
        def mixed(x, weight):
            with torch.autocast("cpu", torch.bfloat16):
                inside = F.linear(x, weight)
            return inside, F.linear(x, weight)

        def whole_numbers():
            return [torch.randint(4, (3, 3)).float() for _ in range(2)]

        self.assert_eager(mixed, whole_numbers)
        with torch.autocast("cpu", torch.bfloat16):
            self.assert_eager(lambda x, weight: (x @ weight, weight @ weight), whole_numbers)

    def test_an_optimizer(self):
        for options in ({}, {"foreach": True}):
            model, x = nn.Linear(3, 2), torch.randn(5, 3)
            twin = copy.deepcopy(model)
            optimizers = [torch.optim.AdamW(each.parameters(), 0.1, **options) for each in (model, twin)]
            steps = compiled(optimizers[0].step), optimizers[1].step
            for each, step in [*zip((model, twin), steps, strict=True)] * 3:
                each(x).square().sum().backward()
                self.assertEqual(kernels_of(step) > 0, each is model)
            torch.testing.assert_close(model.state_dict(), twin.state_dict())

    def test_scan_is_one_loop(self):
        def unrolled(xs, weight, reverse):
            state, outputs = torch.zeros_like(xs[0]), []
            for x in xs.flip(0) if reverse else xs:
                state = (state @ weight + x).tanh()
                outputs.append(state * 2)
            return state, torch.stack(outputs[::-1] if reverse else outputs)

        for reverse in (False, True):
            ours, kernels = compiled(recurrence, fullgraph=True, dynamic=True), []
            for length in (5, 20, 300):
                make_inputs = normal((length, 3, 4), (4, 4), grad=True, dtype=torch.float64)
                self.assert_eager(
                    lambda *inputs: unrolled(*inputs, reverse),  # noqa: B023
                    make_inputs,
                    lambda *inputs: ours(*inputs, reverse=reverse),  # noqa: B023
                )
                kernels.append(kernels_of(lambda: ours(*make_inputs(), reverse=reverse)[1].sum().backward()))  # noqa: B023
            self.assertEqual(kernels[1], kernels[2])

    def test_two_processes_reach_the_weights_of_one(self):
        example = Path(__file__).parents[2] / "examples" / "data_parallel.py"
        done = subprocess.run([sys.executable, example], capture_output=True, text=True, timeout=600)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertRegex(done.stdout, r"process 1 ran [1-9]\d* of Weft's kernels")
        self.assertIn("Both have the weights of one process", done.stdout)
