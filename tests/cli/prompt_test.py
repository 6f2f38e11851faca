"""weft repl, with a script in a pipe."""

import math
import re
import subprocess
import sys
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
            plain.replace("    ", "\t").replace("torch.ones", "ones").replace("torch.diff", "diff").rstrip(),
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

    def test_it_is_python(self):
        script = """
            import dataclasses, json, pickle
            @dataclasses.dataclass
            class Size:
                rows: int
                def twice(self): return 2 * self.rows
            class Larger(Size):
                def twice(self): return super().twice() + 1
            n, m = SHAPE
            xs = ys = [1, 2, 3, 4]
            ys.append(n)
            if n > 5: print("many")
            elif (k := m - n) < 2:
                print(f"{k:03} more")

            else:
                pass
            try:
                xs[n * 9]
            except IndexError as error:
                print(error)
            total = 0.5
            while total < m: total += n
            print(xs, sum(xs), total, {n: "a"}[2], dict(zip("ab", SHAPE)), sorted(xs, key=lambda i: -i % m), [0] * n)
            print(json.dumps(SHAPE), type(n), isinstance(n, int), pickle.loads(pickle.dumps(Larger(n))).twice(), 2**70)
            print(1 / n, 2.0 ** n, -n // 3, n << m, divmod(m, n), 1 < n <= m, round(m / n), max(n, m))
            print(n in xs, [*range(m)])
            print('''a
            b''', "%d" % n, math.sqrt(n), n.bit_length(), bool(n - 2), xs[n:m], hash(n))
        """
        script = textwrap.dedent(script)
        expected = subprocess.run(
            [sys.executable, "-c", "import math\nSHAPE = 2, 3" + script], capture_output=True, text=True, check=True
        )
        self.assertEqual(self.printed("SHAPE = torch.ones(2, 3).shape" + script), expected.stdout.splitlines())

    def test_tensors_mean_what_they_mean_in_pytorch(self):
        script = """
            import torch.nn.functional as F
            from torch import nn, zeros
            x = zeros(2, 2, dtype=int); i = (0, 1); x[i] = -1
            sum(x), x.dtype
            w = nn.Parameter(torch.ones(2)); F.mse_loss(w, x[0].float()).backward()
            w.grad
        """
        self.assertEqual(self.printed(script), ["(tensor([ 0, -1]), torch.int64)", "tensor([1., 2.])"])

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
                "torch.Size([4])",
            ],
        )


class Errors(PromptTest):
    def test_each_error_names_its_line(self):
        for line, message in (
            ("y = x +* 2", "SyntaxError"),
            ("y = (x]", "does not match"),
            ("y = (x", "never closed"),
            ("y = 'é' + xx", "'xx' is not defined; did you mean 'x'?"),
            ("y = x.cumsun(0)", "did you mean 'cumsum'?"),
            ("y = x.exp() + torch.ones(2)", "[2]"),
            ("x[torch.tensor([3])] * 2", "index 3 is out of range"),
            ("for t in range(5): x[t]", "x[t]\n"),
            ("%explian x", "did you mean 'explain'?"),
            ("%time x.view(2)", "[2]"),
            ("%explain 3", "gives a tensor"),
        ):
            with self.subTest(line):
                errors = self.weft("repl", 1, f"x = torch.ones(3)\n{line}\n").stderr
                self.assertRegex(errors, r"line 2\b")
                self.assertIn(message, errors)
                self.assertNotIn(".py", errors)

    def test_a_script_stops_at_its_first_error(self):
        self.write_npy("x.npy", (2,), [1, 2])
        done = self.weft("repl", 1, "x = torch.zeros(2)\nprint('before')\n%load missing.npy x\n%save x.npy x\n")
        self.assertEqual((done.stdout, self.read_npy("x.npy")), ("before\n", ((2,), [1, 2])))

    def test_a_device_that_is_not_there(self):
        self.assertIn("tpu", self.weft("repl --device tpu", 1).stderr)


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

    def test_help(self):
        self.assertIn("prepend", "".join(self.printed("help(torch.diff)")))
        self.assertEqual(self.printed("cat?"), self.printed("%help torch.cat"))
        self.assertIn("linear_scan", "".join(self.printed("%help ops")))
        manual = (DOCS / "prompt.md").read_text()
        for command in re.findall(r"%\w+", "\n".join(self.printed("help"))):
            self.assertIn(f"`{command}", manual)

    def test_the_tour_runs_and_each_part_fuses(self):
        output = "\n".join(self.printed("%tour\n%next\n%next\n%next\n"))
        anova, encoding, joins, tiles = map(int, re.findall(r"^fused .* ms  (\d+) kernel", output, re.MULTILINE))
        self.assertEqual((anova, joins, tiles), (1, 1, 1))
        self.assertLessEqual(encoding, 2)  # The frequencies, which every row reads, may have a kernel of their own.

    def test_variables_are_listed_and_forgotten(self):
        script = "x = torch.ones(2); n = 3\n%vars\n%reset\n%vars\ntorch.ones(1)"
        self.assertEqual(self.printed(script), ["n: 3", "x: float32 [2]", "tensor([1.])"])

    def test_the_manuals_session_gives_what_the_manual_shows(self):
        lines = re.search(r"```pycon\n(.*?)```", (DOCS / "prompt.md").read_text(), re.DOTALL)[1].splitlines()
        typed = [line for line in lines if line.startswith((">>>", "..."))]
        self.assertEqual(self.printed("\n".join(typed)), [line for line in lines if line not in typed])
