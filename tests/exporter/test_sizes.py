"""Free sizes."""

import torch
from support import ExportCase


def anova(x):
    batch, fields, width = x.shape
    previous = torch.ones(batch, fields + 1, width)
    for t in range(3):
        a = torch.zeros(batch, fields + 1, width)
        a[:, t + 1 :, :] += x[:, t:, :] * previous[:, t:-1, :]
        previous = a.cumsum(1)
    return previous


class FreeSizes(ExportCase):
    def test_anova_is_one_kernel_at_any_size(self):
        exported = self.export(anova, torch.randn(4, 6, 5), free={"x": "batch, fields"})
        self.assertEqual(self.graph["inputs"]["x"]["shape"], ["batch", "fields", 5])
        self.assertEqual(exported.conditions, [])
        self.assertEqual(len(exported.checked_at), 2)
        for batch, fields in ((1, 3), (33, 9)):
            self.assert_matches(anova, x=torch.randn(batch, fields, 5))
            self.assertEqual(self.kernels, 1)

    def test_the_file_reads_like_the_code(self):
        self.export(anova, torch.randn(4, 6, 5), free={"x": ["batch", None, "width"]})
        self.assertIn(
            '    {"id": "previous", "op": "ones", "args": [["%batch", 7, "%width"]]},',
            self.path.read_text().split("\n"),
        )
        self.assertEqual([node["op"] for node in self.graph["nodes"]].count("add_"), 3)
        self.assertNotIn("setitem", [node["op"] for node in self.graph["nodes"]])

    def test_sizes_that_are_special_in_the_example_stay_free(self):
        def rises(x):
            return x[1:] - x[:-1], x[: len(x) // 2] * 2

        for length in (1, 2, 3):
            with self.subTest(length=length):
                self.export(rises, torch.randn(length, 3), free={"x": "n"})
                self.assert_matches(rises, x=torch.randn(9, 3))

    def test_arithmetic_on_sizes(self):
        def scale(x):
            n, m = x.shape
            return x.new_full((n * m - (n - 1) // 2, m % 3 + 1), n / m) * m**-0.5, torch.arange(max(n, m) * 2)

        self.export(scale, torch.randn(4, 7), free={"x": "n, m"})
        self.assert_matches(scale, x=torch.randn(11, 5))

    def test_the_branch_not_taken_is_refused_at_run_time(self):
        def centre(x):
            y = x.clone()
            y[:] = x * 2  # here PyTorch itself assumes that the size is not 1
            return y if y.size(0) == 1 or y.size(0) > 8 else y - y.mean()

        exported = self.export(centre, torch.randn(4), free={"x": "n"})
        self.assertEqual(len(exported.conditions), 2)
        self.assert_matches(centre, x=torch.randn(8))
        for size, needs in ((1, "n != 1"), (9, "n <= 8")):
            done = self.start(x=torch.randn(size))
            self.assertEqual(done.returncode, 1)
            self.assertRegex(done.stderr, rf"{needs} \(test_sizes.py:\d+\), and n is {size}")

    def test_a_size_of_zero(self):
        def mean(x):
            return x.sum() / max(len(x), 1)

        self.export(mean, torch.randn(3), free={"x": "n"})
        self.assert_matches(mean, x=torch.randn(0))
        self.export(lambda x: x.sum() + (1 if len(x) else 2), torch.randn(3), free={"x": "n"})
        self.assertIn("n is 0", self.start(x=torch.randn(0)).stderr)

    def test_a_size_read_from_a_slice_holds_only_while_the_slice_is_full(self):
        def head_mean(x):
            head = x[:5]
            return head.sum() / head.size(0)

        self.export(head_mean, torch.randn(8), free={"x": "n"})
        self.assert_matches(head_mean, x=torch.randn(5))
        self.assertIn("n >= 5", self.start(x=torch.randn(4)).stderr)

    def test_related_sizes(self):
        def surprise(reward, value):
            return reward + value[1:] - value[:-1]

        self.export(surprise, torch.randn(5), torch.randn(6), free={"reward": "steps", "value": "states"})
        self.assert_matches(surprise, reward=torch.randn(9), value=torch.randn(10))

    def test_sizes_that_depend_on_values(self):
        def select(x, at):
            kept = x[x[:, 0] > 0]
            kept[kept < 0] = 0
            return torch.cat([kept, kept.new_ones(kept.size(0), 1)], 1), x[:, at.item()]

        self.export(select, torch.randn(6, 3), torch.tensor(1), free={"x": "rows"})
        self.assert_matches(select, x=torch.randn(20, 3), at=torch.tensor(2))
        self.assert_matches(select, x=-torch.rand(4, 3), at=torch.tensor(0))

    def test_slices_at_places_that_tensors_give(self):
        def store(cache, new, at):
            cache, start = cache.clone(), at.item()
            cache[:, start : start + 2] = new
            cache[0, at + 1 :] += 1
            return cache, cache[..., start:].sum(1), cache[:, start : start + 2] * new

        self.export(store, torch.randn(3, 8), torch.randn(3, 2), torch.tensor(1))
        for at in (0, 6, -4):
            self.assert_matches(store, cache=torch.randn(3, 8), new=torch.randn(3, 2), at=torch.tensor(at))

    def test_a_slice_that_takes_all_of_the_example(self):
        self.export(lambda x: x[:5] * 2, torch.randn(3), free={"x": "n"})
        self.assert_matches(lambda x: x[:5] * 2, x=torch.randn(8))

    def test_a_size_that_the_code_fixes(self):
        def total(x):
            return sum(x[i] for i in range(x.size(0)))

        self.assertIn("only at n=4", self.refusal(total, torch.randn(4), free={"x": "n"}))

    def test_bad_marks(self):
        x, y = torch.randn(3, 2), torch.randn(4, 2)
        for free, message in (
            ({"z": "n"}, "no tensor input 'z'; the inputs are x, y"),
            ({"x": "a, b, c"}, "'x' has 2 axes, but 3 are named"),
            ({"x": "y"}, "'y' cannot name a size"),
            ({"x": "n+1"}, "'n+1' cannot name a size"),
            ({"x": "n", "y": "n"}, "'n' is 3, but axis 0 of 'y' is 4"),
        ):
            self.assertIn(message, self.refusal(lambda x, y: torch.cat([x, y]), x, y, free=free))
