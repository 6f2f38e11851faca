"""The launches of every workload of the benchmark, and of its training step. This needs no GPU."""

import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from safetensors.torch import save_file

sys.path.append(str(Path(__file__).parents[1] / "bench"))
import headline
import loops
import peers
import ports
import shapes
import training
from record import record

WEFT = Path(os.environ["WEFT"])
# An H100's.
MULTIPROCESSORS = 132
SKIPPED = 77
# Their steps run in order, and they have fewer independent parts than that. The same goes for their gradients.
WITHOUT_THE_PARALLELISM = {
    "running_product": "4,096 channels, which are 128 warps",
    "rwkv_wkv": "3,072 channels",
    "crf_partition": "64 sequences",
    "gru": "8 sequences",
}


def explain(folder, graph, tensors, *options):
    (folder / "graph.json").write_text(json.dumps(graph))
    if tensors:
        save_file(tensors, folder / "inputs.safetensors")
    command = [WEFT, "explain", "graph.json", *options, *["-i", "inputs.safetensors"] * bool(tensors)]
    return subprocess.run(command, cwd=folder, check=True, text=True, stdout=subprocess.PIPE).stdout


class Workloads(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.commands, cls.sources = {}, {}
        for suite in (headline, ports, loops, shapes):
            for function, inputs in suite.workloads():
                graph, tensors = record(function, inputs)
                graphs = {suite.__name__: graph}
                if function.__name__ in training.NAMES:
                    graphs["training"] = training.step_of(graph)
                for kind, each in graphs.items():
                    needed = tensors if function.__name__ in {*peers.SHAPED_BY_MASKS, "masked select"} else {}
                    text = explain(cls.folder, each, needed, "--device", "cuda", "--emit", "cuda")
                    key = kind, function.__name__
                    cls.commands[key], *cls.sources[key] = re.split(r"// Source \d+\n", text)

    def test_large_launches_fill_a_card(self):
        too_few = set()
        for key, commands in self.commands.items():
            for blocks, moved in re.findall(r"(\d+) blocks of \d+ threads, (\d+) bytes", commands):
                if int(moved) > 4e6 and int(blocks) < MULTIPROCESSORS:
                    too_few.add(key[1])
        self.assertEqual(too_few, WITHOUT_THE_PARALLELISM.keys())

    def test_loops_take_one_launch_for_all_their_steps(self):
        by_steps = [key for key, commands in self.commands.items() if " times:" in commands]
        # Each step of this one sums over all channels.
        self.assertEqual(by_steps, [("training", "selective_scan")])

    def test_no_kernel_spills(self):
        (folder := self.folder / "sources").mkdir()
        wanted = {key: sources for key, sources in self.sources.items() if key[0] in ("headline", "loops", "training")}
        names = {source: f"{kind} {name} {k}" for (kind, name), each in wanted.items() for k, source in enumerate(each)}
        for source, name in names.items():
            (folder / name).write_text(source)
        environment = os.environ | {"WEFT_TEST_SOURCES": str(folder)}
        command = [WEFT.with_name("cuda_tests"), "[spills]"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if done.returncode == SKIPPED:
            self.skipTest(done.stdout)
        self.assertEqual(done.returncode, 0, done.stdout)
