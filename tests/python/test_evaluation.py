"""When work happens, what it shows of itself, and what else can happen meanwhile."""

import signal
import subprocess
import sys
import threading
import unittest
from xml.etree import ElementTree

import weft


def kernels_of(action):
    before = weft.stats()["kernels"]
    action()
    return weft.stats()["kernels"] - before


def endless_sum():
    steps = weft.arange(2**20, dtype=weft.float64)
    return (steps[:, None] * steps).sin().sum(1)


def endless_loop(step, **options):
    return weft.scan(lambda h, _: (step(h), None), weft.rand(64, 64, **options), length=10**10)[0]


class Stop(Exception):
    pass


class Evaluation(unittest.TestCase):
    def test_a_chain_is_lazy_and_fuses(self):
        x, results = weft.randn(64, 64).eval(), []
        self.assertEqual(kernels_of(lambda: results.append(weft.cat([x, x]).diff(dim=0).exp())), 0)
        self.assertEqual(kernels_of(lambda: weft.eval({"all": results})), 1)
        self.assertEqual(kernels_of(results[0].numpy), 0)

    def test_a_seed_repeats_the_numbers(self):
        draws = [weft.manual_seed(seed) or weft.randn(3).tolist() for seed in (-1, -1, 2)]
        self.assertEqual((draws[0] == draws[1], draws[0] == draws[2]), (True, False))

    def test_explain_has_its_text_and_its_picture(self):
        x = weft.randn(64, 64).eval()
        y = (x.cumsum(1) * x).sort().values + 1
        explanation = weft.explain(y)
        y.eval()
        self.assertIn("kernel 1", repr(explanation))
        labels = "".join(ElementTree.fromstring(explanation._repr_svg_()).itertext())
        for label in ("kernel 1", "kernel 3", "input 0", "scan", "sort"):
            self.assertIn(label, labels)
        self.assertIn("__global__", weft.explain(x + 1, "cuda", "cuda"))

    def test_the_thread_count(self):
        self.addCleanup(weft.set_num_threads, weft.get_num_threads())
        weft.set_num_threads(3)
        self.assertEqual(weft.get_num_threads(), 3)
        with self.assertRaisesRegex(weft.Error, "1024"):
            weft.set_num_threads(0)


class Meanwhile(unittest.TestCase):
    def test_another_thread_runs_and_its_signal_ends_the_evaluation(self):
        def stop(*_):
            raise Stop

        def signal_once_it_runs(before):
            while weft.stats()["kernels"] == before:
                pass
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, stop))
        for name, endless in {
            "tiles": endless_sum(),
            "steps within a tile": endless_loop(lambda h: h.softmax(1)),
            "steps of a plan": endless_loop(lambda h: h.T.sort().values),
            "the reference": endless_loop(weft.sin, device="reference"),
        }.items():
            with self.subTest(name):
                thread = threading.Thread(target=signal_once_it_runs, args=[weft.stats()["kernels"]])
                with self.assertRaises(Stop):
                    thread.start()
                    endless.eval()
                thread.join()
        self.assertEqual(weft.arange(5).sum().item(), 10)

    def test_threads_share_tensors(self):
        x, totals = weft.arange(1000.0) * 2, []
        threads = [
            threading.Thread(target=lambda k=k: totals.extend((x + k).sum().item() - 1000 * k for _ in range(200)))
            for k in range(4)
        ]
        for method in (threading.Thread.start, threading.Thread.join):
            for thread in threads:
                method(thread)
        self.assertEqual(totals, [999_000] * 800)

    def test_a_process_ends_quietly_while_a_daemon_computes(self):
        program = """if True:
            import sys, threading, weft
            kept, started = weft.ones(3), threading.Event()
            def work():
                while (kept * 2).sum().item():
                    started.set()
            threading.Thread(target=work, daemon=True).start()
            started.wait()
            assert not {"torch", "numpy"} & set(sys.modules)
        """
        done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
