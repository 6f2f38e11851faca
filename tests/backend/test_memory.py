"""Writes, aliases and strides."""

import torch
from support import BackendCase, compiled, kernels_of, normal


def write_through_views(x, y):
    x[1:, ::2] += y[:-1, ::2]
    x.t()[0] = 3
    return x.sum(0)


def write_through_a_flat_view(x, y):
    z = x.t() * 2
    z.t().view(-1)[::3] = 0
    return z


def write_to_a_copy(x, y):
    flat = x.t().reshape(-1)
    flat += 1
    return flat, x * y


def write_channels_last(x, y):
    z = (x * y).view(1, 2, 2, 6).contiguous(memory_format=torch.channels_last)
    z.permute(0, 2, 3, 1).view(-1)[:5] = 7
    return z


def reshape_in_place(x, y):
    z = x * y
    row = z[0]
    z.t_().unsqueeze_(0)
    return z + 1, row


WRITES = {
    "views": write_through_views,
    "flat view": write_through_a_flat_view,
    "copy": write_to_a_copy,
    "channels last": write_channels_last,
    "shape": reshape_in_place,
    "returned": lambda x, y: x.mul_(y),
    "returned as a view": lambda x, y: x.add_(1)[1],
    "read before": lambda x, y: (x * y, x.zero_() + y),
    "mask": lambda x, y: x.masked_fill_(y > 0, 2) * y,
    "rows": lambda x, y: x.index_put_((torch.tensor([2, 0]),), y[:2]) + 1,
    "no result": lambda x, y: (x.copy_(y.cumsum(1)), None)[1],
}

RESULTS = {
    "an input and its views": lambda x, y: (x, x[1:], y.t(), x + y),
    "one tensor twice": lambda x, y: (z := x + y, z),
    "views of one result": lambda x, y: (x * y).chunk(3, 1),
    "a result and its view": lambda x, y: (z := x * y, z[0], z.detach()),
    "a view with gaps": lambda x, y: (x * y)[:, ::2],
    "a dense view": lambda x, y: (x * y).cumsum(0)[-1],
    "expanded": lambda x, y: (x.sum(0).expand(3, 6), x.sum(0).expand_as(y + 1)),
    "transposed": lambda x, y: (x.t() + 1, (x + y).t(), x.t().contiguous(), x.t().clone()),
    "casts that do nothing": lambda x, y: (x.float(), x.contiguous(), (x + y).to(torch.float32), x.double()),
    "named parts": lambda x, y: ((x + y).max(1).values, x.sort(0)),
}


class Memory(BackendCase):
    def test_writes(self):
        self.assert_each_eager(WRITES, normal((4, 6), (4, 6)))

    def test_writes_with_gradients(self):
        def make_inputs():
            a, y = normal((4, 6), (4, 6), grad=True)()
            return torch.cat([a[:3].detach(), a[3:].detach()]), y

        functions = {name: f for name, f in WRITES.items() if name != "read before"}
        self.assert_each_eager(functions, make_inputs)

    def test_writes_to_strided_inputs(self):
        names = ("views", "returned", "mask", "rows")
        make_inputs = lambda: (torch.randn(12, 5)[::2, 1:].t(), torch.randn(6).expand(4, 6))  # noqa: E731
        self.assert_each_eager({name: WRITES[name] for name in names}, make_inputs)
        self.assert_eager(lambda x: x.t().view(-1)[2:].neg_() + 1, lambda: [torch.randn(6, 4).t()])

    def test_results_alias_and_lie_as_in_eager_mode(self):
        self.assert_each_eager(RESULTS, normal((4, 6), (4, 6), grad=True))

    def test_channels_last(self):
        model = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.ReLU(), torch.nn.MaxPool2d(2)).double()
        self.assert_eager(model, lambda: [torch.randn(2, 8, 8, 3, dtype=torch.float64).permute(0, 3, 1, 2)])

    def test_inputs_that_come_to_share_memory(self):
        def update(a, b):
            a += 1
            return a * b

        ours = compiled(update)
        self.assert_eager(update, normal(5, 5), ours)
        self.assert_eager(update, lambda: ((x := torch.randn(6))[1:], x[:-1]), ours, uses_weft=False)
        self.assert_eager(update, lambda: torch.randn(10).chunk(2), ours)

    def test_a_write_is_seen_by_autograd(self):
        weight, x = torch.randn(3, requires_grad=True), torch.randn(3)
        loss = (weight * x).sum()
        compiled(lambda x: x.add_(1))(x)
        with self.assertRaisesRegex(RuntimeError, "modified by an inplace operation"):
            loss.backward()

    def test_nothing_is_copied(self):
        def store(cache, row):
            cache[:, 5] = row * 2

        cache, row, ours = torch.zeros(4, 1000), torch.ones(4), compiled(store)
        scale = compiled(lambda x: x.t().cumsum(0) * 2)
        self.assertEqual((kernels_of(lambda: ours(cache, row)), kernels_of(lambda: scale(cache[:, ::2]))), (1, 1))
        with torch.profiler.profile(profile_memory=True) as profile:
            ours(cache, row)
            result = scale(cache[:, ::2])
        self.assertEqual(sum(max(0, event.self_cpu_memory_usage) for event in profile.events()), result.nbytes)
        self.assertEqual(cache.sum(), 8)

    def test_a_weight_that_changes_between_calls(self):
        model, x = torch.nn.Linear(32, 32), torch.randn(32, 32)
        ours = compiled(model)
        with torch.inference_mode():
            ours(x)
            model.weight.data.mul_(2)
            torch.testing.assert_close(ours(x), model(x))

    def test_no_elements(self):
        self.assert_eager(lambda x, y: (x.add_(1).sum(0) + y, x * y), normal((0, 3), 3))
