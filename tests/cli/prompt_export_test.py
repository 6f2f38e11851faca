"""The prompt's %export: the graph means what the lines meant, or is refused."""

import textwrap

from prompt_test import ANOVA, PromptTest

START = "x = torch.arange(1., 13.).view(4, 3)\n"
OTHER = "x = torch.arange(20.).view(5, 4).cos() + 2\n"

FOLLOWED = {
    "arithmetic": "n, m = x.shape\ny = x.view(n * m)[m - 1 : -(n // 2)] * 2.0 / n + m ** -0.5 - (1 - (n - m))",
    "functions": "y = x[: min(len(x), 9) - 1] / math.sqrt(x.size(-1)) + int(x.numel() / 7)",
    "a function of one's own": "def f(a, k): return a.new_ones(k, 1) * a[:1]\ny = f(x, x.shape[0] + 1)",
    "a computed size": "h = torch.cat([x, x])[: len(x) + 1]\ny = (torch.arange(len(h)) < h.size(1)).float()",
    "items": "top = x.max().item()\nprint(f'{top:.1f}', x.shape, x.tolist())\ny = x / top + float(x[len(x) - 1, 0])",
    "a total": "total = 0.5\nfor k in x.shape: total += k\n\ny = x * total",
    "indices": "y = x.clone()\ny[[0, len(x) - 1], ..., None] = 7\ny[y > 6] *= 2",
    "a scan": """
        def step(h, row): return h * 0.5 + row * x[0], (h.sum(), row)
        last, (sums, rows) = torch.scan(step, torch.zeros(x.size(1)), x, reverse=True)
        y = rows * sums[:, None] + last""",
    "training": """
        w = torch.ones(x.size(1), requires_grad=True)
        for step in range(3):
            loss = (x @ w).tanh().mean() + w.square().sum()
            loss.backward()
            print(loss.item())
            with torch.no_grad():
                w -= 0.1 * w.grad
            if step == 1: w.grad = None
        y = torch.stack([w, w.grad]).detach()""",
}

FIXED = {
    "range": "y = sum(x[t] for t in range(x.size(0)))",
    "iteration": "y = torch.stack([row * x.size(1) for row in x])",
    "a list": "y = x * [1, 2, 3, 4, 5, 6][len(x)]",
    "a library": "import fractions\nk = float(fractions.Fraction(x.size(0), 3))\ny = x * k",
    "a branch": "if len(x) < 5:\n    k = 2\nelse:\n    k = 3\n\ny = x * k",
    "a branch on values": "y = x / len(x) if x.min() == 1 else -x",
}


class Export(PromptTest):
    def run_at_other_sizes(self, lines, status):
        lines = textwrap.dedent(lines)
        self.printed(f"{START}{lines}\n%save x.npy x\n%save y.npy y\n%export g.json x -> y")
        self.weft("run g.json -i x=x.npy --expect y=y.npy")
        self.printed(f"{OTHER}{lines}\n%save x.npy x\n%save y.npy y")
        return self.weft("run g.json -i x=x.npy --expect y=y.npy", status).stderr

    def test_the_anova_loop_runs_at_other_sizes_as_one_kernel(self):
        self.printed(textwrap.dedent(ANOVA) + "%export anova.json x -> a_prev")
        self.assertEqual(
            self.read_json("anova.json")["inputs"]["x"]["shape"], ["batch_size", "num_fields", "embed_dim"]
        )
        self.write_npy("x.npy", (2, 3, 1), [1, 2, 3, 4, 5, 6])
        self.weft("run anova.json -i x=x.npy -o y.npy --stats stats.json")
        self.assertEqual(self.read_npy("y.npy"), ((2, 4, 1), [0, 0, 0, 6, 0, 0, 0, 120]))
        self.assertEqual(self.read_json("stats.json")["kernels"], 1)

    def test_numbers_are_computed_anew(self):
        for name, lines in FOLLOWED.items():
            with self.subTest(name):
                self.run_at_other_sizes(lines, 0)

    def test_what_python_has_decided_is_asserted(self):
        for name, lines in FIXED.items():
            with self.subTest(name):
                self.assertRegex(self.run_at_other_sizes(lines, 1), r"does not hold: line \d|float32 \[4, ")

    def test_what_a_graph_cannot_follow_is_refused(self):
        for lines, message in (
            ("values = x.tolist()\ny = x * values[0][0]", "line 2 hands a tensor's values to Python"),
            ("y = x * math.erf(x.sum().item())", "line 2 hands"),
            ("y = x + 1\nimport threading\nt = threading.Thread(target=y.zero_); t.start(); t.join()", "could not see"),
            ("y = x\nfor t in range(200_010): y = y + 0", "more work than the prompt keeps"),
            ("base = x; x = base[1:]; base += 1; y = x + base[1:]", "shares memory"),
        ):
            with self.subTest(lines):
                self.assertIn(message, self.weft("repl", 1, f"{START}{lines}\n%export g.json x -> y").stderr)
                self.assertFalse((self.folder / "g.json").exists())

    def test_it_keeps_writes_through_views_and_drops_the_rest(self):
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
        self.assertEqual(list(self.read_json("g.json")["inputs"]), ["x"])
        self.weft("run g.json -i x=x.npy --expect y=y.npy")

    def test_what_a_loop_draws_is_drawn_by_the_graph(self):
        self.printed("y = torch.randn(3)\nfor t in range(2): y = y + torch.rand(3)\n%export g.json y")
        graph = self.read_json("g.json")
        self.assertEqual((len(graph["inputs"]), [node["op"] for node in graph["nodes"]].count("rand")), (1, 2))
