"""The prompt's commands in IPython."""

import contextlib
import json
import os
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from traitlets.config import Config


class Commands(unittest.TestCase):
    def cell(self, text):
        with capture_output() as captured:
            outcome = self.shell.run_cell(text)
        outcome.raise_error()
        return outcome.result, captured.stdout

    def test_a_session(self):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        self.enterContext(contextlib.chdir(folder))
        self.enterContext(mock.patch.dict(os.environ, IPYTHONDIR=folder))
        self.shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
        self.cell("%load_ext weft")
        self.cell("import weft as torch\nx = torch.randn(8, 8)\nrows, _ = x.shape\ny = x.cumsum(0) / rows\ny")
        self.assertIn("scan", self.cell("%explain y")[0]._repr_svg_())
        self.assertRegex(self.cell("%weft time y")[1], r"^fused .* 1 kernel\n")
        self.assertIn("Wall time", self.cell("%time y + 1")[1])
        self.cell("%export g.json x -> y")
        self.assertEqual(json.loads(Path("g.json").read_text())["inputs"]["x"]["shape"][0], "rows")
        with mock.patch.object(self.shell, "set_next_input") as offer:
            self.cell("%tour 3")
        self.assertIn("fused", self.cell(offer.call_args.args[0])[1])
        self.cell("%weft reset")
        self.assertEqual(self.cell("'x' in globals(), len([1])")[0], (False, 1))
