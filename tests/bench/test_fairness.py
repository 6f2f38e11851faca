"""The peers run whole and unhindered, and only right answers are timed."""
import unittest

import accuracy
import headline
import peers
import ports
import torch
from record import record


class Fairness(unittest.TestCase):
    def test_torch_compile_meets_no_needless_graph_break(self):
        for function, inputs in [*headline.workloads(), *ports.workloads(largest_size=20)]:
            with self.subTest(function.__name__):
                results = peers.compiled(function, inputs, "eager")()
                torch.testing.assert_close(results, peers.eager(function, inputs)())

    def test_a_graph_break_is_an_error(self):
        def broken(x):
            torch._dynamo.graph_break()
            return x + 1

        with self.assertRaises(torch._dynamo.exc.Unsupported):
            peers.compiled(broken, [torch.ones(2)], "eager")()

    def test_the_headline_workloads_need_no_device_mode(self):
        for function, inputs in headline.workloads():
            with self.subTest(function.__name__):
                self.assertTrue(function(*(x.to("meta") for x in inputs)).is_meta)

    def test_weft_is_handed_no_value_that_its_peers_must_read(self):
        with self.assertRaisesRegex(ValueError, "constant"):
            record(lambda x, position: x[:int(position)], [torch.ones(5), torch.tensor(2)])

    def test_one_large_element_hides_no_error(self):
        def masked(x):
            return x * 1.1

        x = torch.tensor([0.15, 0.2, 0.3, -1e9])
        self.assertIsNone(accuracy.fault(masked, [x], [masked(x)]))
        self.assertEqual(accuracy.fault(masked, [x], [masked(x) + torch.tensor([5, 0, 0, 0])]),
                         "output 0 has 1 wrong elements")
