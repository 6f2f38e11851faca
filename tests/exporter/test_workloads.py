"""The benchmark's workloads."""

import sys
from pathlib import Path

import torch
from support import ExportCase

HERE = Path(__file__).absolute().parent
sys.path.append(str(HERE.parent / "bench"))

import headline  # noqa: E402
import ports  # noqa: E402

READ_THEIR_DATA = {"lovasz_hinge"}  # It branches on values.


class Workloads(ExportCase):
    def test_every_workload_gives_pytorchs_results(self):
        for function, inputs in [*headline.workloads(), *ports.workloads(largest_size=20)]:
            if function.__name__ in READ_THEIR_DATA:
                continue
            with self.subTest(function.__name__):
                self.export(function, *inputs)
                results = self.run_graph(**dict(zip(self.graph["inputs"], inputs, strict=True)))
                expected = function(*inputs)
                expected = [expected] if torch.is_tensor(expected) else list(expected)
                torch.testing.assert_close(list(results.values()), expected, rtol=1e-4, atol=1e-4)
