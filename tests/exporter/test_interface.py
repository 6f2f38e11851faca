"""Refusals, files and the command line."""

import contextlib
import io
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import torch
import weft_export
from support import ExportCase
from torch import nn


class Refusals(ExportCase):
    def test_every_missing_op_is_named_with_its_line(self):
        def spectrum(x):
            power = torch.fft.rfft(x).abs()
            return power.lgamma(), nn.functional.dropout(power, training=True)

        line = spectrum.__code__.co_firstlineno
        message = self.refusal(spectrum, torch.randn(8))
        self.assertRegex(message, rf"fft_rfft.* at test_interface.py:{line + 1}\n")
        self.assertIn(f"lgamma at test_interface.py:{line + 2}\n", message)
        self.assertIn("dropout (in training mode; call eval() on the module)", message)
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_a_branch_on_values(self):
        message = self.refusal(lambda x: x if x.sum() > 0 else -x, torch.randn(3))
        self.assertRegex(message, r"test_interface.py:\d+: a branch")

    def test_a_write_that_would_be_lost(self):
        def mark(x):
            y = x.clone()
            y.mT.diagonal(1)[:] = 0
            return y

        self.assertIn("diagonal (as a view of a tensor that is written to)", self.refusal(mark, torch.randn(3, 4)))

    def test_state_that_the_graph_cannot_keep(self):
        class Smoother(nn.Module):
            last = torch.zeros(3)

            def forward(self, x):
                self.last = (self.last + x) / 2
                return self.last

        self.assertIn("changes from one call to the next", self.refusal(Smoother(), torch.randn(3)))

    def test_a_wrong_translation_fails_the_check_and_changes_no_file(self):
        model = nn.Sequential(nn.Linear(3, 3), nn.Dropout()).eval()
        self.export(model, torch.randn(2, 3))
        before = {path: path.read_bytes() for path in self.folder.iterdir()}
        nn.init.ones_(model[0].weight)
        with mock.patch.dict(weft_export._DECOMPOSITIONS, dropout=lambda x, *_: x * 1.0001):
            self.assertIn("'output' is not PyTorch's", self.refusal(model, torch.randn(2, 3)))
        self.assertEqual({path: path.read_bytes() for path in self.folder.iterdir()}, before)

    def test_a_mask_value_excuses_no_error_in_other_elements(self):
        def masked(x):
            return nn.functional.dropout(x, training=False).log_softmax(0)

        x = torch.tensor([-1e9, 0.5, 1.0])
        self.export(masked, x)
        with mock.patch.dict(weft_export._DECOMPOSITIONS, dropout=lambda x, *_: x.clamp(max=0.9)):
            self.assertIn("2 of 3 elements differ", self.refusal(masked, x))

    def test_large_terms_that_cancel_are_no_error(self):
        self.export(lambda a, b: a @ b, 1000 * torch.randn(200, 1000), torch.randn(1000, 200))

    def test_names_that_differ_after_a_dot_keep_their_own_weights(self):
        self.path = self.folder / "model_lr0.1"
        self.assertEqual(self.export(nn.Linear(2, 2), torch.randn(2)).weights.name, "model_lr0.1.weights.safetensors")

    def test_the_second_size_is_checked(self):
        with mock.patch.dict(weft_export._DECOMPOSITIONS, rsub=lambda x, _: -x + 4):
            message = self.refusal(lambda x: len(x) - x, torch.randn(4), free={"x": "n"})
        self.assertIn("the check at n=5 failed", message)

    def test_a_missing_program_or_folder(self):
        self.assertIn("set WEFT", self.refusal(lambda x: -x, torch.randn(2), weft=self.folder / "absent"))
        self.path = self.folder / "absent" / "model.json"
        self.assertIn("cannot write", self.refusal(lambda x: -x, torch.randn(2)))


class CommandLine(ExportCase):
    def command(self, *arguments):
        source = self.folder / "model.py"
        source.write_text("import torch\ndef pick(x, rows):\n    return torch.cumsum(x[rows], 0) / len(rows)\n")
        command = [sys.executable, "-B", weft_export.__file__, f"{source}:pick", "-o", self.path, *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    def test_export(self):
        done = self.command("-i", "x=[4,3]", "-i", "rows=int64[5]", "--free", "x=_,width", "--free", "rows=count")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("Gives PyTorch's results at width=3, count=5", done.stdout)
        self.assertIn('"shape": [4, "width"]', self.path.read_text())

    def test_a_missing_input(self):
        done = self.command("-i", "x=[4,3]")
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, r"^weft_export: .*'rows'\n$")


class Manual(ExportCase):
    def test_the_first_example_prints_what_it_shows(self):
        page = (Path(__file__).parents[2] / "docs" / "exporter.md").read_text()
        code, shown = re.search(r"```python\n(.*?)```\n```\n(.*?)```", page, re.DOTALL).groups()
        with contextlib.chdir(self.folder), contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, {})
        self.assertEqual(printed.getvalue(), shown)
