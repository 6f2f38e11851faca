"""weft compile, and the folder that it fills."""

import os
import re
import subprocess
from pathlib import Path
from unittest import mock

from harness import WEFT, ProgramTest

NODES = [
    {"id": "scaled", "op": "mul", "args": ["%x", "%w"]},
    {"id": "y", "op": "softmax", "args": ["%scaled", 0]},
    {"op": "add_", "args": ["%w", 1]},
]


class AheadTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.dict(os.environ, WEFT_CACHE_DIR="/dev/null"))
        inputs = {"x": {"dtype": "float32", "shape": ["n", 2]}, "w": {"dtype": "float32", "shape": [2]}}
        self.write_json("g.json", {"weft": 1, "inputs": inputs, "nodes": NODES, "outputs": {"y": "%y"}})
        self.write_npy("w.npy", (2,), [1, 2])

    def compiled_for(self, length, options):
        self.write_npy("x.npy", (length, 2), range(2 * length))
        self.weft(f"run g.json -i x=x.npy -w w=w.npy --stats stats.json {options}")
        return self.read_json("stats.json")["compiled"]

    def test_runs_in_the_range_compile_nothing(self):
        self.assertRegex(self.weft("compile g.json -w w=w.npy --size n=1:20 -o kernels").stdout, r"\d+ kernels in")
        self.assertGreater(self.compiled_for(7, ""), 0)
        for length in (1, 2, 7, 8, 19):
            self.assertEqual(self.compiled_for(length, "--kernels kernels"), 0)
            self.assertEqual(self.compiled_for(length, "--kernels kernels -o state.safetensors"), 0)
        self.assertIn(
            '"compiled":0',
            self.weft("bench g.json -i x=x.npy -w w=w.npy --kernels kernels --json").stdout.replace(" ", ""),
        )

    def test_a_bad_range_is_refused(self):
        for size in ("n", "n=", "n=1:", "n=1:x", "n=1:2:3:4", "n=1.5"):
            self.assertIn("expected NAME=FIRST", self.weft(f"compile g.json --size {size} -o kernels", 2).stderr)
        self.assertIn("'n' needs a range", self.weft("compile g.json -o kernels", 1).stderr)
        self.assertIn("65536", self.weft("compile g.json --size n=1:100000 -o kernels", 1).stderr)

    def test_another_build_runs_none_of_the_kernels(self):
        self.weft("compile g.json -w w=w.npy --size n=3 -o kernels")
        self.assertEqual(self.compiled_for(3, "--kernels kernels"), 0)

        # A copy of the library that differs in one bit of its build id.
        name, path = re.search(r"(libweft\S*) => (\S+)", subprocess.check_output(["ldd", WEFT], text=True)).groups()
        library = bytearray(Path(path).read_bytes())
        library[library.index(b"\3\0\0\0GNU\0") + 8] ^= 1
        (self.folder / name).write_bytes(library)
        with mock.patch.dict(os.environ, LD_LIBRARY_PATH=str(self.folder)):
            self.assertIn("this build", self.weft("run g.json -i x=x.npy -w w=w.npy --kernels kernels", 1).stderr)
            self.weft("compile g.json -w w=w.npy --size n=3 -o kernels --device reference")
            self.assertGreater(self.compiled_for(3, "--kernels kernels"), 0)
