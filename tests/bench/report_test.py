"""A published mean counts only what its peers ran."""
import re
import unittest
from pathlib import Path

from report import Result, summary

ROOT = Path(__file__).resolve().parents[2]


def published(heading):
    """A table of the page on performance, and the paragraph below it."""
    section = (ROOT / "docs/performance.md").read_text().split(f"## {heading}\n\n")[1]
    table, paragraph = section.split("\n\n")[:2]
    names, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
    results = []
    for row in rows:
        times = {peer: float(time) for peer, time in zip(names[2:-4], row[2:-4], strict=True) if time}
        results.append(Result(row[0], float(row[1]), times))
    return results, paragraph


def count_and_mean(text):
    count, mean = re.search(r"over (\d+) workloads: ([\d.]+)x", text).groups()
    return int(count), float(mean)


class Report(unittest.TestCase):
    def test_a_workload_that_a_peer_sat_out_counts_in_no_mean(self):
        results = [Result("a", 1, {"eager": 9, "torch.compile": 2}), Result("b", 1, {"eager": 8, "torch.compile": 30}),
                   Result("loop", 1, {"eager": 70})]
        self.assertEqual(summary(results), "Geometric mean over 2 workloads: 4.00x the fastest of eager and "
                         "torch.compile. Left out, since a peer did not run them: loop.")
        self.assertEqual(summary(results[2:]), "Geometric mean over 1 workloads: 70.00x eager.")

    def test_the_manuals_means_follow_from_its_tables(self):
        for heading in ("The chains that Weft is for", "Ported functions", "Loops", "Training",
                        "Training through loops", "Models"):
            results, paragraph = published(heading)
            (count, mean), (stated_count, stated_mean) = count_and_mean(summary(results)), count_and_mean(paragraph)
            self.assertEqual(stated_count, count)
            self.assertAlmostEqual(stated_mean / mean, 1, delta=0.01)  # The tables have three digits.

    def test_the_readme_quotes_the_manual(self):
        count, mean = count_and_mean(published("Ported functions")[1])
        readme = (ROOT / "README.md").read_text()
        claim = re.search(r"Over (\d+) functions.*?([\d.]+)\stimes", readme, re.DOTALL)
        self.assertEqual(int(claim[1]), count)
        self.assertAlmostEqual(float(claim[2]), mean, delta=0.051)
