"""weft run, bench and explain."""

import json
import math
import os
import re
import signal
import subprocess
import time
import zipfile

from harness import DOCS, WEFT, ProgramTest, npy

SUMS = [
    {"id": "squares", "op": "mul", "args": ["%x", "%x"]},
    {"id": "y", "op": "cumsum", "args": ["%squares", 0]},
]
POSITIVES = [
    {"id": "mask", "op": "gt", "args": ["%x", 1]},
    {"id": "y", "op": "getitem", "args": ["%x", "%mask"]},
]


class GraphTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.write_npy("x.npy", (3,), [1, 2, 3])
        self.write_graph(SUMS)

    def write_graph(self, nodes, size="n", outputs=None):
        inputs = {"x": {"dtype": "float32", "shape": [size]}}
        self.write_json("g.json", {"weft": 1, "inputs": inputs, "nodes": nodes, "outputs": outputs or {"y": "%y"}})


class Run(GraphTest):
    def test_prints_the_outputs_in_order_on_each_device(self):
        self.write_graph(SUMS, outputs={"y": "%y", "a": "%x"})
        for device in "cpu", "reference":
            printed = self.weft(f"run -i x=x.npy g.json --device {device}").stdout
            self.assertEqual(printed, "y:\ntensor([ 1.,  5., 14.])\na:\ntensor([1., 2., 3.])\n")

    def test_each_run_draws_other_numbers_unless_it_is_seeded(self):
        self.write_graph([{"id": "y", "op": "rand", "args": [[8]]}])
        seeds = "", "", "--seed 7", "--seed 7", f"--seed {2**64 - 1}"
        printed = [self.weft(f"run g.json -i x=x.npy {seed}").stdout for seed in seeds]
        self.assertEqual(printed[2], printed[3])
        self.assertEqual(len(set(printed)), 4)
        self.assertIn("--seed", self.weft("run g.json -i x=x.npy --seed -1", 2).stderr)

    def test_writes_each_kind_of_output(self):
        for target in "out.safetensors", "new/folder", "one.npy":
            self.assertEqual(self.weft(f"run g.json -i x=x.npy -o {target}").stdout, "")
        self.assertEqual(self.read_safetensors("out.safetensors"), {"y": [1, 5, 14]})
        self.assertEqual(self.read_npy("new/folder/y.npy"), ((3,), [1, 5, 14]))
        self.assertEqual(self.read_npy("one.npy"), ((3,), [1, 5, 14]))

    def test_an_ending_names_the_format_in_any_case(self):
        for target in "OUT.NPY", "out.npz", "Out.SafeTensors", "run_lr0.1", "folder.npy/":
            self.weft(f"run g.json -i x=x.npy -o {target}")
        with zipfile.ZipFile(self.folder / "out.npz") as archive:
            archive.extractall(self.folder / "unzipped")
        for name in "OUT.NPY", "unzipped/y.npy", "run_lr0.1/y.npy", "folder.npy/y.npy":
            self.assertEqual(self.read_npy(name), ((3,), [1, 5, 14]))
        self.assertEqual(self.read_safetensors("Out.SafeTensors"), {"y": [1, 5, 14]})
        self.assertIn("not .pt", self.weft("run g.json -i x=x.npy -o out.pt", 2).stderr)

    def test_a_signal_leaves_no_draft(self):
        os.mkfifo(self.folder / "unread")
        before = sorted(self.folder.iterdir())
        arguments = [WEFT, *"run g.json -i x=x.npy -o out.npz --stats unread".split()]
        with subprocess.Popen(arguments, cwd=self.folder) as process:
            while sorted(self.folder.iterdir()) == before and process.poll() is None:
                time.sleep(0.01)
            process.terminate()
        self.assertEqual(process.returncode, -signal.SIGTERM)
        self.assertEqual(sorted(self.folder.iterdir()), before)

    def test_ignores_unused_tensors_whatever_their_dtype(self):
        self.write_safetensors("lr=1.safetensors", other=("F8_E5M2", [4], [0]), x=("F32", [2], [2, 1]))
        self.assertIn("[4., 5.]", self.weft("run g.json -i lr=1.safetensors").stdout)

    def test_stats_tell_fused_from_unfused(self):
        self.write_npy("x.npy", (100_000,), [1] * 100_000)
        self.weft("run g.json -i x=x.npy -o out --stats fused.json")
        self.weft("run g.json -i x=x.npy -o out --stats plain.json --device reference")
        fused, plain = self.read_json("fused.json"), self.read_json("plain.json")
        self.assertEqual(set(fused), {"kernels", "compiled", "compile_ms", "workspace_bytes"})
        self.assertLess(fused["workspace_bytes"], 400_000)
        self.assertEqual((plain["kernels"], plain["compiled"]), (2, 0))
        self.assertTrue(400_000 <= plain["workspace_bytes"] < 800_000, plain)

    def test_values_are_let_go_after_their_last_use(self):
        self.write_npy("x.npy", (100_000,), [1] * 100_000)
        nodes = [{"id": "t0", "op": "neg", "args": ["%x"]}]
        for i in range(20):
            nodes += [{"op": "nonzero", "args": [f"%t{i}"]}, {"id": f"t{i + 1}", "op": "neg", "args": [f"%t{i}"]}]
        self.write_graph(nodes, outputs={"y": "%t20"})
        self.weft("run g.json -i x=x.npy -o out --stats stats.json")
        self.assertLess(self.read_json("stats.json")["workspace_bytes"], 10 * 400_000)

    def test_a_failed_run_leaves_every_file_as_it_was(self):
        self.weft("run g.json -i x=x.npy -o out --stats stats.json")
        half = [{"id": "y", "op": "to", "args": ["%x", "bfloat16"]}]
        fault = [
            {"id": "i", "op": "to", "args": ["%x", "int64"]},
            {"id": "y", "op": "gather", "args": ["%x", 0, "%i"]},
        ]
        for nodes, outputs, stats, message in (
            (half, {"a": "%x", "y": "%y"}, "stats.json", "bfloat16"),
            (fault, None, "stats.json", "nodes[1] (id 'y', op gather): index 3"),
            ([], {"y": "%x"}, "missing/stats.json", "cannot write"),
            ([], {"../y": "%x"}, "stats.json", "cannot be a file's name"),
        ):
            self.write_graph(nodes, outputs=outputs)
            before = {path: path.is_file() and path.read_bytes() for path in self.folder.rglob("*")}
            self.assertIn(message, self.weft(f"run g.json -i x=x.npy -o out --stats {stats}", status=1).stderr)
            self.assertEqual({path: path.is_file() and path.read_bytes() for path in self.folder.rglob("*")}, before)

    def test_standard_output_is_added_to_and_not_replaced(self):
        log = self.folder / "log"
        log.write_text("earlier\n")
        with log.open("a") as stream:
            arguments = "run g.json -i x=x.npy --stats /dev/stdout".split()
            subprocess.run([WEFT, *arguments], cwd=self.folder, stdout=stream, check=True)
        self.assertRegex(log.read_text(), r'^earlier\ny:\ntensor.*\n\{"kernels"')

    def test_exit_status_and_message(self):
        for arguments, status, message in (
            ("", 2, "Usage"),
            ("walk", 2, "walk"),
            ("run", 2, "graph"),
            ("run g.json --fast", 2, "--fast"),
            ("run g.json -i x.npy", 2, "write x=x.npy"),
            ("explain g.json --emit java", 2, "java"),
            ("run none.json", 1, "none.json: cannot open"),
            ("run g.json", 1, "input 'x' (float32 [n]) is missing"),
            ("run g.json -i x=none.npy", 1, "none.npy: cannot open"),
            ("run g.json -i xx=x.npy", 1, "did you mean 'x'"),
            ("run g.json -i x=x.npy -i x=x.npy", 1, "given twice"),
            ("run g.json -i x=x.npy -o y.npy --stats ./y.npy", 1, "two results"),
            ("run g.json -i x=x.npy --device tpu", 1, "tpu"),
        ):
            with self.subTest(arguments):
                done = self.weft(arguments, status)
                self.assertIn(message, done.stderr)
                self.assertEqual(done.stdout, "")

    def test_the_manuals_graph_gives_what_the_manual_shows(self):
        page = (DOCS / "graph-files.md").read_text()
        (self.folder / "anova.json").write_text(re.search(r"```json\n(.*?)```", page, re.DOTALL)[1])
        self.write_npy("x.npy", (1, 4, 1), [1, 2, 3, 4])
        arguments, shown = re.search(r"^\$ weft (.*?)\n(.*?)```", page, re.DOTALL | re.MULTILINE).groups()
        self.assertEqual(self.weft(arguments).stdout, shown)


class Checkpoints(ProgramTest):
    def write_graph(self, dtype, *names):
        inputs = {name: {"dtype": dtype, "shape": ["n"]} for name in names}
        nodes = [{"id": "y", "op": "cat", "args": [["%" + name for name in names]]}]
        self.write_json("g.json", {"weft": 1, "inputs": inputs, "nodes": nodes, "outputs": {"y": "%y"}})

    def test_dotted_names_in_shards_of_which_only_the_needed_are_there(self):
        self.write_graph("float32", "h_0_weight", "_1_bias")
        (self.folder / "model").mkdir()
        self.write_safetensors("model/a.safetensors", **{"h.0.weight": ("F32", [1], [1]), "q": ("F8_E5M2", [4], [0])})
        self.write_safetensors("model/b.safetensors", **{"1.bias": ("F32", [1], [2])})
        shards = {"h.0.weight": "a.safetensors", "q": "a.safetensors", "1.bias": "b.safetensors", "z": "c.safetensors"}
        self.write_json("model/model.safetensors.index.json", {"weight_map": shards})
        for arguments in (
            "-w model",
            "-i model/model.safetensors.index.json",
            "-i model/a.safetensors -i model/b.safetensors",
            "-i h_0_weight=model/a.safetensors -i 1.bias=model",
        ):
            self.assertEqual(self.weft(f"run g.json {arguments}").stdout, "y:\ntensor([1., 2.])\n")

    def test_npz_with_unsigned_integers_and_arrays_that_nobody_asks_for(self):
        for compression in zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED:
            with zipfile.ZipFile(self.folder / "in.npz", "w", compression) as archive:
                for name, data in (
                    ("ids", npy((2,), [65535, 7], "<u2", "H")),
                    ("hashes", npy((1,), [2**63], "<u8", "Q")),
                    ("labels", npy((1,), [0], "|O")),
                ):
                    with archive.open(name + ".npy", "w", force_zip64=True) as member:
                        member.write(data)
            self.write_graph("int64", "ids")
            self.assertEqual(self.weft("run g.json -i in.npz").stdout, "y:\ntensor([65535,     7])\n")
        for dtype, name, message in (
            ("int16", "ids", "tensor 'ids': the uint16 value 65535 does not fit in int16"),
            ("int64", "hashes", "tensor 'hashes': the uint64 value"),
            ("int64", "labels", "tensor 'labels': Weft has no dtype for NumPy's '|O'"),
        ):
            self.write_graph(dtype, name)
            self.assertIn(message, self.weft("run g.json -i in.npz", 1).stderr)

    def test_a_pickle_gets_advice(self):
        self.write_graph("float32", "x")
        with zipfile.ZipFile(self.folder / "model.pt", "w") as archive:
            archive.writestr("model/data.pkl", "")
        self.assertIn("safetensors.torch.save_file", self.weft("run g.json -w model.pt", 1).stderr)


class Weights(ProgramTest):
    def setUp(self):
        super().setUp()
        self.write_npy("x.npy", (2,), [1, 2])
        self.write_safetensors("w.safetensors", w=("F32", [2], [0, 1]), total=("F32", [2], [10, 10]))

    def write_graph(self, nodes, outputs):
        inputs = {name: {"dtype": "float32", "shape": [2]} for name in ("x", "w", "total")}
        self.write_json("g.json", {"weft": 1, "inputs": inputs, "nodes": nodes, "outputs": outputs})

    def test_a_written_weight_can_be_fed_back(self):
        nodes = [{"op": "add_", "args": ["%total", "%x"]}, {"id": "y", "op": "mul", "args": ["%total", "%w"]}]
        for outputs in {"y": "%y"}, {"y": "%y", "total": "%total"}:
            self.write_graph(nodes, outputs)
            self.weft("run g.json -w w.safetensors -i x=x.npy -o out.safetensors")
            for _ in range(2):
                self.weft("run g.json -w w.safetensors -i x=x.npy -i out.safetensors -o out.safetensors")
            self.assertEqual(self.read_safetensors("out.safetensors"), {"y": [0, 16], "total": [13, 16]})

    def test_work_on_weights_is_no_part_of_a_run(self):
        nodes = [{"id": "e", "op": "exp", "args": ["%w"]}, {"id": "y", "op": "mul", "args": ["%e", "%x"]}]
        self.write_graph(nodes, {"y": "%y"})
        for device in "cpu", "cuda":
            self.assertIn("exp", self.weft(f"explain g.json -i w.safetensors --emit loops --device {device}").stdout)
            self.assertNotIn("exp", self.weft(f"explain g.json -w w.safetensors --emit loops --device {device}").stdout)
        for option, kernels in ("-i", 2), ("-w", 1):
            report = self.weft(f"bench g.json {option} w.safetensors -i x=x.npy --device reference --json").stdout
            self.assertEqual(json.loads(report)["kernels"], kernels)

    def test_weights_serve_graphs_that_no_plan_can_hold(self):
        self.write_graph(POSITIVES, {"y": "%y"})
        self.assertIn("median", self.weft("bench g.json -w w.safetensors -i x=x.npy").stdout)
        self.assertIn("'x' (float32 [2]) is missing", self.weft("bench g.json -w w.safetensors", 1).stderr)

    def test_a_fault_in_a_plan_names_its_node(self):
        index = {"id": "i", "op": "to", "args": ["%x", "int64"]}
        self.write_graph([index, {"id": "y", "op": "gather", "args": ["%w", 0, "%i"]}], {"y": "%y"})
        self.assertIn("nodes[1] (id 'y', op gather)", self.weft("bench g.json -w w.safetensors -i x=x.npy", 1).stderr)


class Expect(GraphTest):
    def expect(self, values, status, more=""):
        self.write_npy("y.npy", (len(values),), values)
        return self.weft(f"run g.json -i x=x.npy --expect y=y.npy {more}", status)

    def test_allows_rounding_and_names_the_first_difference(self):
        self.assertIn("as expected", self.expect([1.00001, 5, 14], 0).stdout)
        self.assertRegex(self.expect([1, 5.5, 15], 1).stderr, r"'y': 2 of 3 .* at \[1\], is 5, but expected 5.5")
        self.assertIn("got float32 [3], but expected float32 [2]", self.expect([1, 5], 1).stderr)
        self.expect([1, 5.5, 15], 0, "--tolerance 0.1")

    def test_each_element_has_its_own_tolerance(self):
        self.write_graph([], outputs={"y": "%x"})
        self.write_npy("x.npy", (3,), [-1e9, 5.11, 0])
        self.expect([-1e9 - 640, 5.11, 5e-6], 0)
        self.assertIn("1 of 3 elements differ", self.expect([-1e9, 0.164, 0], 1).stderr)
        self.expect([-1e9, 0.164, 0], 1, "--rtol 0.01")
        self.expect([-1e9, 5.11, 1e-4], 1)
        self.expect([-1e9, 5.11, 1e-4], 0, "--atol 1e-3")
        self.expect([-math.inf, 5.11, 0], 1)

    def test_special_values_match_only_themselves(self):
        self.write_npy("x.npy", (3,), [1, math.inf, math.nan])
        self.expect([1, math.inf, math.nan], 0)
        for wrong in [2, math.inf, math.nan], [1, -math.inf, math.nan], [1, math.inf, 0], [math.nan] * 3:
            self.expect(wrong, 1)

    def test_needs_every_output(self):
        self.write_safetensors("other.safetensors", z=("F32", [1], [0]))
        self.assertIn("output 'y'", self.weft("run g.json -i x=x.npy --expect other.safetensors", 1).stderr)


class BenchAndExplain(GraphTest):
    def test_bench_reports_the_counts_of_one_run(self):
        for nodes in SUMS, POSITIVES:
            self.write_graph(nodes)
            self.weft("run g.json -i x=x.npy --stats stats.json")
            report = json.loads(self.weft("bench g.json -i x=x.npy --json").stdout)
            self.assertEqual(report["kernels"], self.read_json("stats.json")["kernels"])
            self.assertGreater(report["median_ms"], 0)

    def test_explain_needs_inputs_only_for_sizes_and_values(self):
        self.assertIn("the size 'n' of input 'x' is unbound", self.weft("explain g.json", 1).stderr)
        with_input = self.weft("explain g.json -i x=x.npy").stdout
        self.write_graph(SUMS, size=3)
        self.assertEqual(self.weft("explain g.json").stdout, with_input)
        self.write_graph(POSITIVES, size=3)
        self.assertRegex(self.weft("explain g.json", 1).stderr, r"nodes\[1\].*values of an input")
        self.assertIn("depend on data", self.weft("explain g.json -i x=x.npy").stderr)

    def test_explain_shows_each_form_without_a_gpu(self):
        self.write_graph(SUMS, size=1000)
        for options, text in (
            ("--emit llvm", "define"),
            ("--emit dot", "digraph"),
            ("--emit passes", "scan sum %"),
            ("--device cuda --emit passes", " ms: graph unchanged"),
            ("--device cuda --emit cuda", "__global__"),
        ):
            self.assertIn(text, self.weft(f"explain g.json {options}").stdout)
