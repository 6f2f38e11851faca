"""Files that a release wrote. They are never written again, so that a change which breaks users' files fails here."""

import itertools
import shutil
from pathlib import Path

from harness import ProgramTest

STORED = Path(__file__).parent / "stored"


def smoothed(row):
    return list(itertools.accumulate(row, lambda level, x: level + (x - level) / 4, initial=0))[1:]


def discounted(row):
    return list(itertools.accumulate(reversed(row), lambda later, x: x + later / 2))[::-1]


class Stored(ProgramTest):
    def test_a_graph_from_the_prompt_that_had_its_own_parser(self):
        shutil.copy(STORED / "earlier_prompt.json", self.folder / "g.json")
        # The longer loops are built once, and the shorter ones step by step.
        for (rows, steps), device in itertools.product([(2, 3), (9, 41)], ["cpu", "reference"]):
            with self.subTest(rows=rows, steps=steps, device=device):
                x = [[(7 * t + 3 * row) % 11 for t in range(steps)] for row in range(rows)]
                self.write_npy("x.npy", (rows, steps), sum(x, []))
                self.weft(f"run g.json -i x=x.npy -o out.safetensors --device {device}")
                scale = abs(int(steps**0.5) - rows)
                expected = {
                    "levels": sum(map(smoothed, x), []),
                    "later": sum(map(discounted, x), []),
                    "picks": [value * i * scale for i, row in enumerate(x, 1) for value in row[: round(steps / 2)]],
                }
                for name, values in self.read_safetensors("out.safetensors").items():
                    for value, wanted in zip(values, expected.pop(name), strict=True):
                        self.assertAlmostEqual(value, wanted, delta=1e-6 * wanted)
                self.assertEqual(expected, {})
