"""Modules, gradients, and ops of many kinds."""

from types import SimpleNamespace

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from support import ExportCase
from torch import nn


class LanguageModel(nn.Module):
    def __init__(self, words=11, width=8, heads=2):
        super().__init__()
        self.heads = heads
        self.embed = nn.Embedding(words, width)
        self.norm = nn.RMSNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.mlp = nn.Sequential(nn.Linear(width, 16), nn.GELU(), nn.Dropout(0.5), nn.Linear(16, width))
        self.head = nn.Linear(width, words, bias=False)
        self.head.weight = self.embed.weight
        self.unused = nn.Linear(2, 2)
        self.register_buffer("positions", torch.randn(32, width), persistent=False)

    def forward(self, ids):
        batch, length = ids.shape
        x = self.embed(ids) + self.positions[:length]
        q, k, v = (
            part.view(batch, length, self.heads, -1).transpose(1, 2) for part in self.qkv(self.norm(x)).chunk(3, -1)
        )
        x = x + F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).reshape_as(x)
        return {"logits": self.head(x + self.mlp(x))}


class RunningTotal(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.ones(3))
        self.register_buffer("calls", torch.tensor(0))

    def forward(self, x, log):
        self.total += x
        self.calls = self.calls + 1
        log[0] = self.total
        return self.total * 2


OPS = {
    "products": lambda x, i: (
        torch.einsum("bij,bkj->bik", x, x),
        torch.baddbmm(x[..., :4], x, x.mT, beta=0.5, alpha=2),
    ),
    "masked attention": lambda x, i: F.scaled_dot_product_attention(x, x, x, x[..., :4] > 0.5),
    "grouped attention": lambda x, i: F.scaled_dot_product_attention(
        x[:, :, None], x[:, :2, None], x[:, 2:, None], enable_gqa=True
    ),
    "norms": lambda x, i: (F.group_norm(x, 2, x[0, :, 0]), F.instance_norm(x), F.normalize(x), torch.var_mean(x, 1)),
    "activations": lambda x, i: (F.leaky_relu(x), F.elu(x + 1, inplace=True), F.hardswish(x), F.glu(x)),
    "losses": lambda x, i: (F.cross_entropy(x[:, 0], i[:, 0]), F.smooth_l1_loss(x, 2 * x)),
    "convolutions": lambda x, i: (
        F.conv1d(x, x[0, :, None, :3], padding="same", dilation=2, groups=4),
        F.conv2d(x.unflatten(2, (2, 3)), x[:2, :2, :4].reshape(2, 2, 2, 2), x[0, 0, :2], (1, 2), 1, groups=2),
    ),
    "pools": lambda x, i: (
        F.max_pool2d(x, 3, 2, 1),
        F.avg_pool1d(x, 3, 1, 1, count_include_pad=False),
        F.adaptive_avg_pool2d(x, (3, 4)),
    ),
    "indices": lambda x, i: (
        x[:, i[0], i[1]],
        F.one_hot(i, 4),
        x.index_add(1, i[0], x),
        x.masked_scatter(x > 0, 2 * x),
    ),
    "accumulating write": lambda x, i: x[0].index_put((i[0],), x[1], accumulate=True),
    "write to a diagonal": lambda x, i: (y := x.clone()).diagonal(1, 1, 2).add_(1).sum() + y,
    "write to a transposed diagonal": lambda x, i: (y := x.clone()).mT.diagonal(1, 1, 2).zero_().sum() + y,
    "functions": lambda x, i: (x.tan(), x.atan(), x.asin(), x.acos(), x.sinh(), x.cosh(), x.atanh(), x.fmod(0.7)),
    "exact logarithms": lambda x, i: ((2.0 ** (i * 29).double()).log2().floor(), (10.0**i).log10().floor()),
    "windows": lambda x, i: (torch.hann_window(6) * x, torch.hamming_window(6, periodic=False), torch.hann_window(1)),
    "complex": lambda x, i: torch.polar(x.abs(), x).conj() * 2j,
    "casts and constants": lambda x, i: (x.type_as(i), x.half().float(), x.new_tensor([1, -torch.inf]), 1 - (i << 2)),
}


class Models(ExportCase):
    def test_language_model(self):
        model = LanguageModel().eval()
        exported = self.export(model, torch.randint(11, (1, 5)), free={"ids": "batch, length"})
        self.assertEqual(exported.outputs, ["logits"])
        weights = set(load_file(exported.weights))
        self.assertEqual(len(weights), 9)  # the tied weight once, and the unused ones not at all
        self.assertLessEqual({"qkv_weight", "mlp_0_bias", "positions"}, weights)
        for shape in ((3, 17), (1, 1)):
            self.assert_matches(model, ids=torch.randint(11, shape))

    def test_stock_layers(self):
        encoder = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()
        self.export(encoder, torch.randn(2, 5, 8), free={"src": "batch, length"})
        self.assert_matches(encoder, src=torch.randn(1, 9, 8))

        recurrent = nn.LSTM(4, 5, num_layers=2, bidirectional=True).eval()
        self.export(recurrent, torch.randn(3, 2, 4), free={"input": "length, batch"})
        self.assert_matches(recurrent, input=torch.randn(30, 1, 4))

        vision = nn.Sequential(
            nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(True), nn.AdaptiveAvgPool2d(1), nn.Flatten()
        )
        vision(torch.randn(4, 3, 6, 6))  # gives the norm some statistics
        self.export(vision.eval(), torch.randn(2, 3, 6, 7), free={"input": "batch, _, height, width"})
        self.assert_matches(vision, input=torch.randn(3, 3, 9, 5))

    def test_what_the_code_writes_to_becomes_an_output(self):
        model, x, log = RunningTotal(), torch.arange(3.0), torch.zeros(2, 3)
        self.export(model, x, log)
        self.assertEqual((model.total.tolist(), model.calls.item(), log.any().item()), ([1, 1, 1], 0, False))
        outputs = {name: tensor.tolist() for name, tensor in self.run_graph(x=x, log=log).items()}
        self.assertEqual(outputs, {"output": [2, 4, 6], "log": [[1, 2, 3], [0, 0, 0]], "total": [1, 2, 3], "calls": 1})

    def test_a_cache_that_is_written_and_returned(self):
        self.export(lambda cache: {"cache": cache.add_(1)}, torch.zeros(2))
        self.assertEqual(self.graph["outputs"], {"cache": "%cache"})

    def test_a_table_that_the_code_builds_on_first_use(self):
        tables = {}

        def shift(x):
            if not tables:
                tables["ramp"] = torch.arange(64.0)
            return x + tables["ramp"][: len(x)]

        self.export(shift, torch.randn(3), free={"x": "n"})
        self.assert_matches(shift, x=torch.randn(40))

    def test_containers_constants_and_regions(self):
        table = torch.randn(40)

        @torch.no_grad()
        def mix(parts, gain, options):
            with torch.autocast("cpu", enabled=False), torch.enable_grad():
                return torch.cat(parts) * gain + options["bias"] + table.sum(), None, len(parts)

        a, b = torch.randn(2), torch.randn(3)
        self.export(mix, [a, b], 3, kwargs={"options": {"bias": a[0]}})
        outputs = self.run_graph(parts_0=a, parts_1=-b, options_bias=b[0])
        torch.testing.assert_close(
            outputs, {"output_0": mix([a, -b], 3, {"bias": b[0]})[0], "output_2": torch.tensor(2)}
        )

    def test_decompositions(self):
        for name, function in OPS.items():
            with self.subTest(name):
                self.export(function, torch.randn(3, 4, 6), torch.randint(4, (3, 4)), free={"x": "n", "i": "n"})
                self.assert_matches(function, x=torch.randn(5, 4, 6), i=torch.randint(4, (5, 4)))

    def test_complex128(self):
        table = torch.randn(20, dtype=torch.complex128)
        self.export(lambda x: torch.view_as_real((x * table).cumsum(0)), torch.randn(20))
        self.assert_matches(lambda x: torch.view_as_real((x * table).cumsum(0)), x=torch.randn(20))

    def test_a_cache_that_is_an_object(self):
        class Cache:
            def __init__(self, *keys):
                self.layers, self.capacity = [SimpleNamespace(keys=each) for each in keys], 99

        def attend(x, cache):
            cache.layers[0].keys = torch.cat([cache.layers[0].keys, x])
            return (x @ cache.layers[0].keys.T).softmax(-1)

        cache = Cache(torch.randn(2, 4))
        self.export(attend, torch.randn(1, 4), cache, free={"cache_layers_0_keys": "past"})
        self.assertEqual(len(cache.layers[0].keys), 2)
        x, keys = torch.randn(1, 4), torch.randn(7, 4)
        expected = {"output": attend(x, Cache(keys)), "cache_layers_0_keys": torch.cat([keys, x])}
        torch.testing.assert_close(self.run_graph(x=x, cache_layers_0_keys=keys), expected)


def loss_of(x):
    y = torch.zeros_like(x)
    y[1:] += x[:-1] * x[1:]
    return y.cumsum(0).square().sum()


class Gradients(ExportCase):
    def test_through_slice_assignment(self):
        def slope(x):
            with torch.enable_grad():
                x = x.detach().requires_grad_()
                return torch.autograd.grad(loss_of(x), x)

        self.export(slope, torch.randn(5), free={"x": "n"})
        self.assert_matches(slope, x=torch.randn(9))

    def test_by_torch_func(self):
        self.export(lambda x: torch.func.grad(loss_of)(x), torch.randn(5))
        self.assert_matches(torch.func.grad(loss_of), x=torch.randn(5))

    def test_a_step_of_training(self):
        model = nn.Linear(3, 1)
        optimizer, before = torch.optim.SGD(model.parameters(), 0.1), model.weight.clone()

        def step(x):
            optimizer.zero_grad()
            loss = model(x).square().mean()
            loss.backward()
            optimizer.step()
            return loss

        self.export(step, torch.randn(4, 3))
        self.assertTrue(torch.equal(model.weight, before) and model.weight.grad is None)
        results = self.run_graph(x=(x := torch.randn(4, 3)))
        torch.testing.assert_close(results, {"output": step(x), "model_weight": model.weight, "model_bias": model.bias})
