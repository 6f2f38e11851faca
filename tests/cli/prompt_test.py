"""weft repl, with a script in a pipe."""

import math
import re
import textwrap

from harness import DOCS, ProgramTest

ANOVA = """
    x = torch.tensor([1, 2, 4, 7, 0])
    torch.diff(x, n=2)
    x = torch.arange(1., 5.).view(1, 4, 1)
    batch_size, num_fields, embed_dim = x.shape
    a_prev = torch.ones((batch_size, num_fields + 1, embed_dim), dtype=torch.float).to(x.device)
    for t in range(3):
        a = torch.zeros((batch_size, num_fields + 1, embed_dim), dtype=torch.float)
        a[:, t+1:, :] += x[:, t:, :] * a_prev[:, t:-1, :]
        a_prev = torch.cumsum(a, dim=1)

    a_prev[0, -1, 0]
"""


class PromptTest(ProgramTest):
    def printed(self, script):
        return self.weft("repl", script=script).stdout.splitlines()


class Language(PromptTest):
    def test_the_anova_loop_however_it_was_saved(self):
        plain = textwrap.dedent(ANOVA)
        for script in (
            plain,
            ANOVA,
            "\ufeff" + plain.replace("\n", "\r\n"),
            plain.replace("    ", "\t").replace("torch.", "").rstrip(),
            plain.replace("\n\n", "\n"),
            plain.replace("\n    ", "\n\n# a remark\n    "),
            "".join(("... " if line[:1] in " " else ">>> ") + line + "\n" for line in plain.strip().splitlines()),
        ):
            self.assertEqual(self.printed(script), ["tensor([  1,   1, -10])", "tensor(50.)"])

    def test_positional_encoding(self):
        script = """
            import math
            import torch
            max_len, d_model = 5, 8
            pe = torch.zeros(max_len, d_model)
            position = torch.arange(0, max_len, dtype=torch.float).unsqueeze(1)
            div_term = torch.exp(torch.arange(0, d_model, 2).float() *
                                 (-math.log(10000.0) / d_model))
            pe[:, 0::2] = torch.sin(position * div_term)
            pe[:, 1::2] = torch.cos(position * div_term)
            pe = pe.unsqueeze(0).transpose(0, 1)
            pe[3, 0, 2].item(); pe[3, 0, 5].item()
        """
        sine, cosine = map(float, self.printed(script))
        self.assertAlmostEqual(sine, math.sin(0.3), places=6)
        self.assertAlmostEqual(cosine, math.cos(0.03), places=6)

    def test_plain_python_agrees_with_python(self):
        setup = "n = 7; r = -2.5; xs = [1, 2, 3, 4]\n"
        lines = """-n ** 2, 2 ** -1, 2 ** 3 ** 2, -n // 2, n % -4, n / 2, r // 2, r % 2, 1 - (n - 3) * 2, n - (2 - n)
            1 << n >> 2, ~n, n & 3 | 8 ^ 1, n > 3, r == -2.5, 1e-3, 1_000, .5, 0x10, True + True
            xs[-1], xs[1:], xs[::-1], xs[n - 6:-1], xs * 2 + [n], [0, *xs, 5], len(xs), max(xs), min(n, r), abs(r)
            int(r), round(r), float(n), float("-inf"), math.floor(r), math.sqrt(n), math.log(8, 2), math.pi
            [i * j for i, j in enumerate(reversed(xs))], [n for n in range(1, 9, 3)], n, list(range(n, 0, -3))
            [i + j for i in (1, 2) for j in range(i)], [xs for xs in xs[1:]], [*(-i for i in xs)]"""
        scope = {"math": math}
        exec(setup, scope)
        expressions = [f"[{line.strip()}]" for line in lines.splitlines()]
        self.assertEqual(self.printed(setup + "\n".join(expressions)), [repr(eval(e, scope)) for e in expressions])

    def test_names_alias_and_rebind_as_in_python(self):
        script = """
            a = torch.zeros(2); b = a; total = 0
            b += 1
            b = b + 1
            a, b = b, a
            a[0], total = 5, 0.5
            for step in [a, b]:
                total += step
                print("sum:", total)
            a
        """
        self.assertEqual(
            self.printed(script), ["sum: tensor([5.5000, 2.5000])", "sum: tensor([6.5000, 3.5000])", "tensor([5., 2.])"]
        )

    def test_functions_have_their_own_locals(self):
        script = '''
            def running(x: torch.Tensor, decay=0.5) -> torch.Tensor:
                """Two lines
                of text."""
                state = x.new_zeros(())
                states = []

                with torch.no_grad():
                    for t in range(x.size(0)):
                        state = decay * state + x[t]
                        states.append(state)
                return torch.stack(states), state
            state = 9
            running(running(torch.ones(2), decay=1)[0])[0]
            state
        '''
        self.assertEqual(self.printed(script), ["tensor([1.0000, 2.5000])", "9"])

    def test_inner_functions_and_starred_parameters(self):
        script = """
            def scaled(factor, *items):
                def scale(item):
                    return item * factor
                return [scale(item) for item in items]
            factor = 0
            scaled(2), scaled(2, 5), scaled(3, 1, *[2, 3])
        """
        self.assertEqual(self.printed(script), ["[[], [10], [3, 6, 9]]"])

    def test_pytorchs_other_spellings(self):
        script = """
            x = torch.LongTensor([[1, 5], [7, 3]])
            x.max(dim=1).indices
            x.where(x > 3, -x).T.reshape(-1)
            (x.double() @ x.type_as(x.double()))[0, [1]]
            torch.nn.functional.pad(x[..., 0].clip(max=4), (1, 0)).cpu()
            torch.ones(*x.shape, 1, device=x.device, dtype=x.dtype).view(x.numel()).shape
        """
        self.assertEqual(
            self.printed(script),
            [
                "tensor([1, 0])",
                "tensor([-1,  7,  5, -3])",
                "tensor([20.], dtype=torch.float64)",
                "tensor([0, 1, 4])",
                "[4]",
            ],
        )


class Errors(PromptTest):
    def test_each_error_points_at_its_column(self):
        for line, column, message in (
            ("y = x +* 2", 8, "expected a value"),
            ("y = (x]", 7, "does not close"),
            ("y = 'é' + xx", 11, "'xx' is not defined; did you mean 'x'?"),
            ("y = x.cumsun(0)", 7, "did you mean 'cumsum'?"),
            ("y = x.exp() + torch.ones(2)", 13, "[2]"),
            ("y = x[torch.tensor([3])] * 2", 6, "index 3 is out of range"),
            ("assert x.dim() == 1; assert len(x) < 3, 'too long'", 22, "too long"),
            ("y = x.requires_grad_()", 7, "takes no gradients"),
            ("y = x if x else 0", 7, "torch.where"),
            ("for t in range(5): x[t]", 21, "(with t = 3)"),
            ("y = " + "(" * 500 + "1" + ")" * 500, 204, "too deeply"),
            ("%explian x", 2, "did you mean 'explain'?"),
            ("%time x.view(2)", 9, "[2]"),
        ):
            with self.subTest(line):
                errors = self.weft("repl", 1, f"x = torch.ones(3)\n{line}\n").stderr
                self.assertIn(f"    {line}\n    {' ' * (column - 1)}^\nerror: line 2, column {column}: ", errors)
                self.assertIn(message, errors)

    def test_an_error_changes_nothing(self):
        script = """
            x = torch.randn(3); view = x[1:]; n = 1
            x
            for t in range(4):
                n = 2
                x[t] = 0
            x[torch.tensor([0, 7])] = 1
            x
            view.zero_(); x[1:].sum(), n
        """
        done = self.weft("repl", 1, script)
        first, second, _, last = done.stdout.splitlines()
        self.assertEqual((second, last), (first, "[tensor(0.), 1]"))
        self.assertEqual(done.stderr.count("error:"), 2)

    def test_recursion_is_refused(self):
        self.assertIn("recursion", self.weft("repl", 1, "def f(x): return f(x)\nf(1)\n").stderr)


class Commands(PromptTest):
    def test_a_value_that_was_printed_can_still_be_explained_and_timed(self):
        script = "x = torch.randn(64, 64)\ny = (x * x).cumsum(0)\n"
        before = self.printed(script + "%explain y")
        self.assertEqual(self.printed(script + "y\n%explain y")[-len(before) :], before)
        self.assertIn("scan", "".join(before))
        fused, unfused = self.printed(script + "y\n%time y")[-2:]
        self.assertRegex(fused, r"^fused .* ms  1 kernel$")
        self.assertRegex(unfused, r"^unfused .* ms  2 kernels")
        self.assertIn("define", "".join(self.printed(script + "%code y + 1")))

    def test_tensors_load_and_save(self):
        self.write_npy("my-input.npy", (2,), [1, 2])
        self.write_safetensors("w.safetensors", **{"layer.weight": ("F32", [2], [3, 4])})
        self.printed("""
            %load my-input.npy
            %load w.safetensors
            y = my_input * layer_weight
            %save "the y.npy" y
            %save both.safetensors y, my_input
        """)
        self.assertEqual(self.read_npy("the y.npy"), ((2,), [3, 8]))
        self.assertEqual(self.read_safetensors("both.safetensors"), {"y": [3, 8], "my_input": [1, 2]})

    def test_an_exported_loop_runs_at_other_sizes_as_one_kernel(self):
        self.printed(ANOVA + "%export anova.json x -> a_prev")
        graph = self.read_json("anova.json")
        self.assertEqual(graph["inputs"]["x"]["shape"], ["batch_size", "num_fields", "embed_dim"])
        self.assertEqual([node["op"] for node in graph["nodes"]], ["size", "ones", "for"])
        self.write_npy("x.npy", (2, 3, 1), [1, 2, 3, 4, 5, 6])
        self.weft("run anova.json -i x=x.npy -o y.npy --stats stats.json")
        self.assertEqual(self.read_npy("y.npy"), ((2, 4, 1), [0, 0, 0, 6, 0, 0, 0, 120]))
        self.assertEqual(self.read_json("stats.json")["kernels"], 1)

    def test_an_export_keeps_writes_through_views_and_drops_the_rest(self):
        self.printed("""
            noise = torch.randn(5)
            x = torch.full((4,), 2.0)
            y = x.clone()
            x = torch.randn(2)
            %save x.npy x
            halves = y.chunk(2)
            tail = halves[1]
            for t in range(2):
                tail *= x
                print(t)
            noise += 1
            x = 0
            %save y.npy y
            %export g.json y
        """)
        self.assertEqual(list(self.read_json("g.json")["inputs"]), ["x_2"])
        self.weft("run g.json -i x_2=x.npy --expect y=y.npy")

    def test_help(self):
        self.assertIn("prepend", self.printed("help(torch.diff)")[0])
        self.assertEqual(self.printed("cat?"), self.printed("%help concat"))
        self.assertIn("linear_scan", "".join(self.printed("%help ops")))
        manual = (DOCS / "prompt.md").read_text()
        for command in re.findall(r"%\w+", "\n".join(self.printed("help"))):
            self.assertIn(f"`{command}", manual)

    def test_the_tour_runs_and_each_part_fuses(self):
        output = "\n".join(self.printed("%tour\n%next\n%next\n%next\n"))
        anova, encoding, joins, tiles = map(int, re.findall(r"^fused .* ms  (\d+) kernel", output, re.MULTILINE))
        self.assertEqual((anova, joins, tiles), (1, 1, 1))
        self.assertLessEqual(encoding, 2)  # The frequencies, which every row reads, may have a kernel of their own.

    def test_the_manuals_session_gives_what_the_manual_shows(self):
        lines = re.search(r"```pycon\n(.*?)```", (DOCS / "prompt.md").read_text(), re.DOTALL)[1].splitlines()
        typed = [line for line in lines if line.startswith((">>>", "..."))]
        self.assertEqual(self.printed("\n".join(typed)), [line for line in lines if line not in typed])
