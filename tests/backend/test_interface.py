"""Options, fallbacks, sizes that change, and threads."""

import gc
import os
import threading
from unittest import mock

import torch
from support import BackendCase, compiled, kernels_of, normal
from torch._dynamo.utils import counters

import weft
from weft.backend import FallbackWarning, passes, segment


@torch.library.custom_op("weft_tests::double_in_place", mutates_args=["x"])
def double_in_place(x: torch.Tensor) -> None:
    x.mul_(2)


def solve(a, b):
    system = a @ a.t() + torch.eye(4)
    return torch.linalg.solve(system, b.exp()).cumsum(0) + system.sum()


def around_a_custom_op(a, b):
    z = a.detach() + 1
    row = z[0]
    double_in_place(z)
    return row + 1, z * b


LACKING = {
    "a factorisation": solve,
    "a custom op": around_a_custom_op,
    "strides": lambda a, b: (a * b)[1].as_strided((2, 2), (4, 1), 0) + 1,
    "a dtype": lambda a, b: (a * b).detach().to(torch.float8_e5m2).float() + b,
    "a gradient at 0": lambda a, b: (a * 0).sinc() + b,
    "cond": lambda a, b: torch.cond(a.sum() > 0, lambda x: x.sin(), lambda x: x.cos(), [b * 2]) + a,
}


class Fallbacks(BackendCase):
    def test_ops_that_weft_lacks_run_in_pytorch(self):
        self.assert_each_eager(LACKING, normal((4, 4), (4, 4), grad=True, dtype=torch.float64), fallback=True)

    def test_they_are_named_with_their_lines(self):
        def invert(a):
            return torch.linalg.inv(a * 2) + 1

        place = f"test_interface.py:{invert.__code__.co_firstlineno + 1}"
        with self.assertRaisesRegex(RuntimeError, f"fallback is False:\n  linalg_inv at {place}"):
            compiled(invert)(torch.eye(2))
        with self.assertWarnsRegex(FallbackWarning, f"linalg_inv at {place}"):
            torch.compile(invert, backend="weft")(torch.eye(2))
        self.assertEqual(weft.backend.fallbacks()[-1], ("linalg_inv", place, ""))

    def test_a_gradient_that_weft_lacks(self):
        make_inputs = normal(4, grad=True, dtype=torch.complex128)
        self.assert_eager(lambda z: z.cumprod(0), make_inputs, fallback=True, uses_weft=False)
        with self.assertRaisesRegex(weft.Error, "cumprod"):
            compiled(lambda z: z.cumprod(0))(*make_inputs())

    def test_vmap(self):
        self.assert_eager(torch.vmap(lambda x: x.dot(x)), normal((3, 4)), fallback=True, uses_weft=False)

    def test_sizes_that_depend_on_values(self):
        def select(x, count):
            kept = x[x[:, 0] > 0] * 2
            return kept.cumsum(0) / kept.size(0), x.exp() * count.item()

        for fullgraph in (False, True):
            torch.compiler.reset()
            make_inputs = lambda: (torch.randn(9, 3, requires_grad=True), torch.tensor(3))  # noqa: E731
            self.assert_eager(select, make_inputs, fullgraph=fullgraph)

    def test_an_index_out_of_range(self):
        with self.assertRaisesRegex(RuntimeError, "out of range"):
            compiled(lambda x, rows: x[rows] + 1)(torch.ones(3), torch.tensor([1, 3]))

    def test_an_unknown_option(self):
        with self.assertRaisesRegex(RuntimeError, "one option, 'fallback'"):
            torch.compile(lambda x: -x, backend="weft", options={"fall_back": False})(torch.ones(1))


class ChangingSizes(BackendCase):
    def setUp(self):
        super().setUp()
        counters.clear()

    def test_one_graph_serves_all_sizes(self):
        def mix(x, count):
            n, m = x.shape
            head = torch.cat([x, x.flip(0)])[:count].reshape(-1) * n**-0.5
            return head.cumsum(0) + torch.arange(count * m), x.t() / m, n * m

        ours = compiled(mix, dynamic=True)
        for n, m, count in ((5, 7, 3), (6, 2, 4), (33, 17, 9)):
            self.assert_eager(mix, lambda: (torch.randn(n, m, requires_grad=True), count), ours)  # noqa: B023
        self.assertEqual(counters["stats"]["unique_graphs"], 1)

    def test_plans_are_bounded(self):
        ours = compiled(lambda x: x.cumsum(0) * 2, dynamic=True)
        gc.collect()
        count = lambda: sum(type(each) is passes.Passes for each in gc.get_objects())  # noqa: E731
        before = count()
        for size in range(2, 2 * segment.MOST_PLANS):
            self.assertEqual(ours(torch.ones(size))[-1], 2 * size)
        self.assertEqual(count() - before, segment.MOST_PLANS)

    def test_a_rate_that_changes_needs_no_new_plan(self):
        ours, x = compiled(lambda x, rate: x - rate * x.sin(), dynamic=True), torch.randn(5)
        with mock.patch.object(segment, "Passes", wraps=passes.Passes) as made:
            for rate in (0.1, 0.2, 0.3):
                torch.testing.assert_close(ours(x, rate), x - rate * x.sin())
        self.assertEqual(made.call_count, 1)


class Threads(BackendCase):
    def test_kernels_run_on_pytorchs_threads(self):
        ours, x = compiled(lambda x: x.exp().cumsum(1)), torch.randn(2000, 2000)
        want = x.exp().cumsum(1)
        compiled(lambda x: -x)(torch.ones(1))
        before = set(os.listdir("/proc/self/task"))
        self.assertEqual(kernels_of(lambda: torch.testing.assert_close(ours(x), want)), 1)
        self.assertLessEqual(set(os.listdir("/proc/self/task")), before)

    def test_many_callers(self):
        ours, inputs, results = compiled(lambda x: (x @ x).cumsum(0)), torch.randint(3, (4, 200, 200)).float(), {}
        ours(inputs[0])

        def call(i):
            results[i] = [ours(inputs[i]) for _ in range(5)][-1]

        threads = [threading.Thread(target=call, args=[i]) for i in range(4)]
        for step in (threading.Thread.start, threading.Thread.join):
            list(map(step, threads))
        torch.testing.assert_close(results, {i: (x @ x).cumsum(0) for i, x in enumerate(inputs)})
