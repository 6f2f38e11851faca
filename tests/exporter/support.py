"""Runs exported files by itself, so that the tests do not rest on the exporter's own check."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch.utils._pytree import tree_leaves

import weft.export

WEFT = os.environ["WEFT"]


class ExportCase(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.path = self.folder / "model.json"

    def export(self, code, *args, **options):
        self.exported = weft.export(code, args, self.path, **options)
        self.graph = json.loads(self.path.read_text())
        return self.exported

    def refusal(self, code, *args, **options):
        with self.assertRaises(weft.export.ExportError) as caught:
            self.export(code, *args, **options)
        return str(caught.exception)

    def start(self, **inputs):
        save_file({name: tensor.contiguous() for name, tensor in inputs.items()}, self.folder / "in.safetensors")
        command = [WEFT, "run", self.path, "-i", self.folder / "in.safetensors", "--stats", self.folder / "stats.json"]
        command += ["-i", self.exported.weights] if self.exported.weights else []
        return subprocess.run([*command, "-o", self.folder / "out.safetensors"], capture_output=True, text=True)

    def run_graph(self, **inputs):
        done = self.start(**inputs)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.kernels = json.loads((self.folder / "stats.json").read_text())["kernels"]
        outputs = load_file(self.folder / "out.safetensors")
        return {name: outputs[name].clone() for name in self.graph["outputs"]}

    def assert_matches(self, code, **inputs):
        with torch.no_grad():
            expected = tree_leaves(code(*inputs.values()))
        torch.testing.assert_close(list(self.run_graph(**inputs).values()), expected, equal_nan=True)
