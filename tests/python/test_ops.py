"""PyTorch's lines give PyTorch's answers. tests/ops holds the ops themselves to that; this is about their Python."""

import importlib
import re
import sys
from pathlib import Path
from unittest import mock

import torch
from both import Comparison, run

import weft

ROOT = Path(__file__).resolve().parents[2]


class Lines(Comparison):
    def test_operators(self):
        for sign in "+ - * / // % ** < <= == != >= >".split():
            self.agree(*(f"{a} {sign} {b}" for a, b in [("x", "2"), ("3", "x"), ("x", "x[0]"), ("i", "1.5")]))
        for sign in "& | ^ << >>".split():
            self.agree(f"i {sign} 1", f"3 {sign} i", f"y = i\ny {sign}= i\ny is i, i")
        for sign in "+ - * / // % **".split():
            self.agree(f"y = x\ny {sign}= 2\ny is x, x", f"x[:, 1] {sign}= 2\nx")
        self.agree_on_each_line("""
            -x, +x, abs(x), ~i, ~(x > 0), x @ x.T, sum(x), sum([x, x]), max(x[0]), sorted(x[0])
            x == None, x != None, x in [None], 5 in x, 7 in x, {x: 1}[x]
            x * 1j, (2 + 1j) / (x + 7), torch.exp(1j * x), torch.tensor([1, 2j]), torch.full((2,), 1j).tolist()
            x * np.float32(2), np.float64(2) * x, x + np.int64(1), x.sum(np.int32(1)), x > np.bool_(True)
            y = x; y @= x.T; y, x
        """)

    def test_indexing(self):
        self.agree_on_each_line("""
            x[0], x[-1, 1], x[:, 1:], x[..., None, ::2], x[None], x[()], x[...], x[:, -99:99], x[:2 ** 70]
            x[x > 0], x[:, i], x[[1, 0]], x[[0, 1], [2, 0]], x[:, [True, False, True]], x[True], x[[]]
            x[i[1]], x[:, i[1]:i[0]], x[np.int64(1)], x[:, np.array([2, 1])], x[range(2)], x[:, (0, 2)]
            x[(0, 1)] = -1; x
            x[[0, 1]] = -1; x
            x[x < 0] = 0; x[:, i] += 1; x
            row = x[1]; x[:, ::2] = torch.ones(2); row
            x[0] = np.float64(4); x[1, 0] = True; x
            [10, 20, 30][i[0]], list(range(i[0])), list(x), list(reversed(x)), [a - b for a, b in zip(*x)]
        """)

    def test_what_a_tensor_tells(self):
        self.agree_on_each_line("""
            x.shape, x.size(), x.size(-1), x.size(dim=0), x.shape[1:]
            x.shape.numel(), x.shape + (1,), x.shape == (2, 3)
            x.ndim, x.dim(), x.numel(), len(x), x.T.stride(), x.stride(0), x.T.is_contiguous(), x.element_size()
            x.dtype, x.dtype is torch.float, x.dtype.is_floating_point, i.dtype == torch.long, x.device, x.device.type
            x.device == torch.device("cpu"), str(x.device), x.is_cuda, torch.is_tensor(x), isinstance(x, torch.Tensor)
            x[0, 0].item(), i[0].item(), (i > 0)[0].item(), int(x[0, 0]), float(i[0]), bool(i[1]), complex(x[0, 0])
            x.tolist(), i.tolist(), (x > 0).tolist(), x[0, 0].tolist()
            x[:, :0].tolist(), x[:0].tolist(), x.half().tolist()
            str(x), repr(i), f"{x[0, 0]:.2f} {x[0, 0]} {i}", repr(x.double()), repr(x.requires_grad_())
            [(f.eps, f.max, f.min, f.tiny, f.bits) for f in map(torch.finfo, (torch.half, torch.bfloat16))]
            [(f.eps, f.max, f.min, f.tiny, f.bits) for f in map(torch.finfo, (x.dtype, torch.double))]
            [(f.max, f.min, f.bits) for f in map(torch.iinfo, (torch.uint8, torch.int8, torch.long))]
        """)

    def test_calls(self):
        self.agree_on_each_line("""
            x.max(1).values, x.sort(descending=True).indices, x.max(), torch.max(x, -x), tuple(x.topk(2)), x.chunk(2)
            x.view(3, 2), x.view((3, 2)), x.reshape(x.shape[::-1]), x.permute(1, 0)
            torch.zeros(x.shape), torch.ones(())
            x.sum(axis=0, keepdims=True), torch.sum(input=x, dim=(0, 1))
            x.split(split_size=2, dim=1), torch.equal(x, x)
            torch.zeros(2, dtype=int), torch.ones(2, dtype=float), x.to(bool)
            x.to(i), x.to("cpu", torch.half), x.type_as(i)
            x.long(), x.int(), x.bool(), x.double(), x.bfloat16(), x.byte().dtype, x.cpu() is x, x.float() is x
            x.add_(1) is x, x.contiguous() is x, F.relu(x, inplace=True) is x, x.clone() is x, x
            out = torch.empty(4, 3); torch.cat([x, x], out=out) is out, out
            x.new_zeros(2, 1), i.new_ones((2,)), x.new_full((2,), 3), i.new_tensor([1.5]), x.new_zeros((), dtype=int)
            x.clip(0, 1), torch.concat([x, x]), x.clamp_min(0), x.swapaxes(0, 1), x.where(x > 0, 7), x.mT, x.ravel()
            y = x; x.unsqueeze_(0).squeeze_(0).t_(); y
            torch.fft.rfft(x).real, torch.fft.irfft(torch.fft.rfft(x), n=3), torch.linalg.vector_norm(x, dim=1)
            F.pad(x, (1, 0), value=2), F.softmax(x, dim=-1), F.one_hot(i), F.cross_entropy(x, i), F.linear(x, x)
            torch.einsum("ij,kj->ik", x, x), torch.einsum(x, [..., 0], [...])
            torch.where(x > 0), torch.meshgrid(i, i, indexing="ij")
            torch.Tensor([1, 2]), torch.Tensor(2, 3).shape, torch.Tensor().shape
            torch.LongTensor([1]), torch.tensor(range(3))
            torch.broadcast_tensors(x, x[0]), torch.as_tensor(x) is x, torch.tensor([x[0, 0], x[1, 1]]), torch.pi
        """)

    def test_errors_are_the_exceptions_that_pytorch_raises(self):
        lines = """x[2]; x[0, 0, 0]; x[:, torch.tensor([3])].tolist(); x[i > 0, i > 0]; x[1.5]; x[x]; x.sum(2)
            x.size(5); x.view(4); x + i; bool(x); x.item(); (i // 0).tolist(); i.div_(2); x.cumsum(); x.sum(dimm=0)
            x + "a"; x + None; torch.cat(x); len(x[0, 0]); list(x[0, 0]); range(x[0, 0]); x[:1.5]; x.cumsun
            torch.cumsun; x + [1]; x.exp(object()); x.requires_grad_().add_(1); x.sum().backward()"""
        for line in lines.replace("\n", ";").split(";"):
            with self.subTest(line):
                with self.assertRaises(Exception) as expected:
                    run(torch, line)
                with self.assertRaises(type(expected.exception)):
                    run(weft, line)

    def test_bad_arguments_are_named(self):
        endless = []
        endless.append(endless)
        for call, kind, message in [
            (lambda: weft.ones(2).cumsum(dmi=0), TypeError, "did you mean 'dim'"),
            (lambda: weft.tensor(endless), weft.Error, "nest deeper"),
            (lambda: weft.tensor([[1], [2, 3]]), weft.Error, "tensor"),
            (lambda: weft.ones(2) + 2**70, OverflowError, "too"),
            (lambda: weft.ones(2, device="tpu"), weft.Error, "tpu"),
            (lambda: weft.ones(2**50).eval(), MemoryError, "memory"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(kind, message):
                call()


class Table(Comparison):
    def test_every_op_of_the_manual_is_a_function_with_a_docstring_and_a_stub(self):
        manual = (ROOT / "docs/ops.md").read_text().split("## numbers and lists")[0]
        names = set(re.findall(r"^\| `(\w+)`", manual, re.MULTILINE)) - {"getitem", "setitem"}
        self.assertGreater(len(names), 250)
        stubs = (Path(weft.__path__[0]) / "_native/ops.pyi").read_text()
        for name in names:
            with self.subTest(name):
                self.assertTrue(getattr(weft, name).__doc__)
                self.assertIn(f"def {name}(", stubs)
        self.assertIn("prepend: Tensor | None = None", weft.Tensor.diff.__doc__)
        self.assertIn("Running sums", weft.cumsum.__doc__)

    def test_a_tensor_stays_on_its_device(self):
        x = weft.ones(2, device="reference")
        self.assertEqual({y.device.type for y in (weft.zeros_like(x), x.new_ones(1), x.to(int), x + 1)}, {"reference"})
        self.assertEqual(x.to("cpu").device.type, "cpu")


class Programs(Comparison):
    def test_the_benchmarks_functions_run_unchanged(self):
        self.enterContext(mock.patch.object(sys, "path", [str(ROOT / "tests/bench"), *sys.path]))
        ports = importlib.import_module("ports")
        torch.manual_seed(0)
        for function, inputs in ports.workloads(largest_size=24):
            with self.subTest(function.__name__):
                copies = [weft.from_dlpack(x) for x in inputs]
                expected = function(*inputs)
                with mock.patch.multiple(ports, torch=weft, F=weft.nn.functional):
                    self.assert_same(function(*copies), expected, rtol=1e-4, atol=1e-4)
