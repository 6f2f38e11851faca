"""Refusals, files and the command line."""

import subprocess
import sys

import torch
from support import ExportCase
from torch import nn


class Refusals(ExportCase):
    def test_every_missing_op_is_named_with_its_line(self):
        def spectrum(x):
            power = torch.linalg.eigvalsh(x).abs()
            return power.digamma(), nn.functional.dropout(power, training=True)

        line = spectrum.__code__.co_firstlineno
        message = self.refusal(spectrum, torch.randn(8, 8))
        self.assertRegex(message, rf"linalg_eigvalsh.* at test_interface.py:{line + 1}\n")
        self.assertIn(f"digamma at test_interface.py:{line + 2}\n", message)
        self.assertIn("dropout (in training mode; call eval() on the module)", message)
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_a_branch_on_values(self):
        message = self.refusal(lambda x: x if x.sum() > 0 else -x, torch.randn(3))
        self.assertRegex(message, r"test_interface.py:\d+: a branch")

    def test_a_failure_without_a_message_shows_its_line(self):
        def shy(x):
            if torch.compiler.is_exporting():
                raise AssertionError
            return x

        self.assertRegex(
            self.refusal(shy, torch.ones(2)), r"test_interface.py:\d+: .*`raise AssertionError` failed in shy"
        )

    def test_hidden_state(self):
        class Stateful(nn.Module):
            def __init__(self, update):
                super().__init__()
                self.update, self.prev, self.total, self.calls, self.log = update, None, torch.zeros(3), 0, []

            def forward(self, x):
                return self.update(self, x) * x

        def keep(name, rule):
            return lambda self, x: setattr(self, name, rule(getattr(self, name), x)) or getattr(self, name)

        level = {}
        for name, update in {
            "an average": keep("prev", lambda prev, x: x if prev is None else 0.9 * prev + 0.1 * x),
            "the first input": keep("prev", lambda prev, x: x + 0 if prev is None else prev),
            "the first scale": keep("prev", lambda prev, x: prev or x.std().item()),
            "a sum": keep("total", lambda total, x: (total + x) / 2),
            "a maximum in place": lambda self, x: self.total.clamp_(min=x),
            "a count": lambda self, x: keep("calls", lambda calls, x: calls + 1)(self, x) < 100,
            "a list": lambda self, x: self.log.append(x) or self.log[0],
            "a number elsewhere": lambda _, x: level.update(v=(level.get("v", v := x[0].item()) + v) / 2) or level["v"],
        }.items():
            with self.subTest(name):
                model = Stateful(update)
                self.assertIn("keep the code's state in buffers", self.refusal(model, torch.arange(1.0, 4.0)))
                self.assertEqual((model.prev, model.total.tolist(), model.calls, model.log), (None, [0, 0, 0], 0, []))
        self.export(Stateful(keep("prev", lambda _, x: x.sin())), torch.ones(3))


def exported_as(wrong, right):
    """Stands for a fault in the translation."""
    return wrong if torch.compiler.is_exporting() else right


class Check(ExportCase):
    def test_a_wrong_translation_changes_no_file(self):
        model = nn.Linear(3, 3)
        self.export(model, torch.randn(2, 3))
        before = {path: path.read_bytes() for path in self.folder.iterdir()}
        nn.init.ones_(model.weight)
        message = self.refusal(lambda x: model(x) * exported_as(1.0001, 1), torch.randn(2, 3))
        self.assertIn("'output' is not PyTorch's", message)
        self.assertEqual({path: path.read_bytes() for path in self.folder.iterdir()}, before)

    def test_a_mask_value_excuses_no_error_in_other_elements(self):
        x = torch.tensor([-1e9, -1e9, 0.5, 1.0])
        self.export(lambda x: x.log_softmax(0), x)
        self.assertIn("2 of 4 elements", self.refusal(lambda x: x.clamp(max=exported_as(0.9, 9)).log_softmax(0), x))

    def test_nor_does_an_element_at_a_threshold(self):
        x = torch.cat([torch.zeros(1), torch.rand(50) + 1])
        for step in (lambda x: (x.exp() > 1) * 100.0, lambda x: (x.exp() > 1).sum() * 100.0 - 5000):
            for factor in (-3, 1.5):
                with self.subTest(factor):
                    self.assertIn("differ", self.refusal(lambda x: (step(x) + x) * exported_as(factor, 1), x))  # noqa: B023
        self.export(lambda x: (x.exp() + exported_as(1e-7, 0) > 1) * 100.0 + x, x)

    def test_random_results_are_checked_too(self):
        def noisy(x, factor):
            return x * factor + torch.rand(4) + torch.empty(4).normal_() + torch.bernoulli(x) + torch.randperm(4)

        self.export(lambda x: noisy(x, 1), torch.rand(4))
        self.assertEqual(len(self.run_graph(x=torch.zeros(4))["output"].unique()), 4)
        self.assertIn("differ", self.refusal(lambda x: noisy(x, exported_as(-3, 1)), torch.rand(4)))

    def test_large_terms_that_cancel_are_no_error(self):
        self.export(lambda a, b: a @ b, 1000 * torch.randn(200, 1000), torch.randn(1000, 200))

    def test_the_second_size_is_checked(self):
        message = self.refusal(lambda x: exported_as(4, len(x)) - x, torch.randn(4), free={"x": "n"})
        self.assertIn("the check at n=5 failed", message)


class Files(ExportCase):
    def test_names_that_differ_after_a_dot_keep_their_own_weights(self):
        self.path = self.folder / "model_lr0.1"
        self.assertEqual(self.export(nn.Linear(2, 2), torch.randn(2)).weights.name, "model_lr0.1.weights.safetensors")

    def test_exporting_again_keeps_modes_and_links(self):
        exported = self.export(nn.Linear(2, 2), torch.randn(2))
        for path in (exported.graph, exported.weights):
            path.chmod(0o640)
            path.symlink_to(path.rename(path.with_name("real-" + path.name)))
        model = nn.Linear(3, 2)
        self.export(model, torch.randn(3))
        self.assert_matches(model, input=torch.randn(3))
        for path in (exported.graph, exported.weights):
            self.assertEqual((path.is_symlink(), path.stat().st_mode & 0o777), (True, 0o640))

    def test_a_missing_folder(self):
        self.path = self.folder / "absent" / "model.json"
        self.assertIn("cannot write", self.refusal(lambda x: -x, torch.randn(2)))


class CommandLine(ExportCase):
    def command(self, *arguments):
        source = self.folder / "model.py"
        source.write_text("import torch\ndef pick(x, rows):\n    return torch.cumsum(x[rows], 0) / len(rows)\n")
        command = [sys.executable, "-m", "weft.export", f"{source}:pick", "-o", self.path, *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    def test_export(self):
        done = self.command("-i", "x=[4,3]", "-i", "rows=int64[5]", "--free", "x=_,width", "--free", "rows=count")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("Gives PyTorch's results at width=3, count=5", done.stdout)
        self.assertIn('"shape": [4, "width"]', self.path.read_text())

    def test_a_missing_input(self):
        done = self.command("-i", "x=[4,3]")
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, r"^weft.export: .*'rows'\n$")
