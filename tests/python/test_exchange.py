"""Arrays and files, in and out."""

import gc
import tempfile
import weakref
from pathlib import Path

import numpy as np
import torch
from both import Comparison

import weft

DTYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128".split()
LAYOUTS = [
    lambda a: a,
    lambda a: a.T,
    lambda a: a[::-1, 1::2],
    lambda a: np.broadcast_to(a[0], (2, 4)),
    lambda a: a[:0],
    lambda a: a[1, 1, ...],
    lambda a: (a * (1 + 2j))[:, ::-2],
]


def ramp():
    return np.arange(12.0).reshape(3, 4)


class Arrays(Comparison):
    def test_every_dtype_goes_both_ways(self):
        for name in DTYPES:
            with self.subTest(name):
                expected = torch.tensor([[0, 1, 100], [3, 0, 7]]).to(getattr(torch, name))
                x = weft.from_dlpack(expected)
                self.assertIs(x.dtype, getattr(weft, name))
                self.assert_same(x.T, expected.T)
                self.assertEqual(x.tolist(), expected.tolist())
                if name != "bfloat16":
                    for array in (np.asarray(x), np.from_dlpack(x), x.numpy()):
                        np.testing.assert_array_equal(array, expected.numpy(), strict=True)

    def test_every_layout_comes_in(self):
        for number, layout in enumerate(LAYOUTS):
            for copy in (True, False):
                with self.subTest(number, copy=copy):
                    array = layout(ramp())
                    np.testing.assert_array_equal(
                        (weft.from_dlpack(array, copy=copy) + 1).numpy(), array + 1, strict=True
                    )
        self.assertEqual(weft.from_dlpack(ramp().T).stride(), (1, 4))
        self.assertEqual(weft.from_numpy(ramp().astype(">f4")).tolist(), ramp().tolist())
        self.assertEqual(weft.tensor(np.array([(1, 2.5), (3, 4.5)], "u1, f4")["f1"]).tolist(), [2.5, 4.5])
        self.assert_same(weft.from_dlpack(torch.tensor([1j]).conj().imag), torch.tensor([-1.0]))
        self.assertEqual(weft.tensor(list(ramp())).tolist(), ramp().tolist())
        self.agree("torch.tensor(np.ones(2)), torch.tensor(np.float64(2)), torch.tensor([np.int32(1)])")

    def test_a_later_change_to_an_array_alters_no_pending_result(self):
        for take in (weft.from_dlpack, weft.from_numpy, weft.tensor, weft.as_tensor, lambda a: weft.zeros(()) + a):
            for layout in LAYOUTS[:3]:
                array = ramp()
                pending = take(layout(array)) * 2
                array[:] = -1
                np.testing.assert_array_equal(pending.numpy(), layout(ramp()) * 2)

    def test_a_copy_that_went_out_is_on_its_own(self):
        for give in (np.asarray, np.from_dlpack, torch.from_dlpack, weft.Tensor.numpy):
            x = weft.arange(100_000.0).eval()
            pending, array = x + 1, give(x)
            array[0] = 50
            x[1] = 60
            self.assertEqual((x[:2].tolist(), pending[:2].tolist(), array[:2].tolist()), ([0, 60], [1, 2], [50, 1]))
        with self.assertRaisesRegex(BufferError, "only as a copy"):
            x.__dlpack__(copy=False)

    def test_a_borrowed_array_is_read_in_place_and_never_written(self):
        array = np.zeros(100_000)
        x = weft.from_dlpack(array, copy=False)
        array[0] = 1
        x[1] = 2
        self.assertEqual((x.eval()[:2].tolist(), array[:2].tolist()), ([1, 2], [1, 0]))

    def test_a_borrowed_array_lives_while_it_may_be_read(self):
        array = np.ones(1000)
        alive, pending = weakref.ref(array), weft.from_dlpack(array, copy=False) * 2
        del array
        gc.collect()
        self.assertIsNotNone(alive())
        self.assertEqual(pending.eval().sum().item(), 2000)
        self.assertIsNone(alive())

    def test_a_producer_is_asked_to_order_its_work_before_the_default_stream(self):
        class Producer:
            def __dlpack__(self, stream=-1, **rest):  # PyTorch's default, which orders nothing.
                streams.append(stream)
                return ramp().__dlpack__(**rest)

        streams = []
        self.assertEqual(weft.from_dlpack(Producer()).tolist(), ramp().tolist())
        self.assertEqual(streams, [None])

    def test_numpy_leaves_an_operator_to_the_tensor(self):
        self.assertEqual((np.ones(2) - weft.arange(2)).dtype, weft.float64)

    def test_what_cannot_pass_is_named(self):
        for call, kind, message in [
            (lambda: weft.from_dlpack([1]), TypeError, "weft.tensor"),
            (lambda: weft.from_dlpack(np.ones(2, np.uint32)), weft.Error, "no dtype"),
            (lambda: weft.ones(2).bfloat16().numpy(), TypeError, "bfloat16"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(kind, message):
                call()


class Files(Comparison):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_tensors_load_and_save(self):
        np.save(self.folder / "in.npy", ramp().T)
        x = weft.load(self.folder / "in.npy")
        weft.save({"twice": x * 2}, self.folder / "out.npz")
        np.testing.assert_array_equal(np.load(self.folder / "out.npz")["twice"], ramp().T * 2)
        weft.save({"a.b": x.bfloat16()}, self.folder / "out.safetensors")
        self.assertTrue(weft.equal(weft.load(self.folder / "out.safetensors")["a.b"], x.bfloat16()))

    def test_a_failed_save_leaves_the_file(self):
        path = self.folder / "x.npy"
        weft.save(weft.ones(2), path)
        with self.assertRaises(IndexError):
            weft.save(weft.ones(2)[weft.tensor([5])], path)
        self.assertEqual(np.load(path).tolist(), [1, 1])
        with self.assertRaisesRegex(ValueError, "safetensors"):
            weft.save({"x": weft.ones(2)}, self.folder / "x.pt")
        with self.assertRaises(FileNotFoundError):
            weft.load(self.folder / "missing.npy")

    def test_a_graph_file_runs(self):
        graph = weft.GraphFile(Path(__file__).resolve().parents[2] / "examples/graphs/anova.json")
        self.assertEqual(graph(x=weft.arange(1.0, 5.0).view(1, 4, 1))["table"][0, -1].item(), 50)
