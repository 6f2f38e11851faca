"""Runs the same lines under PyTorch and under Weft."""

import math
import re
import textwrap
import unittest

import numpy
import torch

import weft


def namespace(library):
    x = library.tensor([[1.5, -2.0, 3.0], [0.0, 5.0, -6.25]])
    return {
        "torch": library,
        "F": library.nn.functional,
        "math": math,
        "np": numpy,
        "x": x,
        "i": library.tensor([2, 0]),
    }


def run(library, lines):
    """Gives the value of the last line."""
    *statements, expression = textwrap.dedent(lines).strip().split("\n")
    scope = namespace(library)
    exec("\n".join(statements), scope)
    return eval(expression, scope)


class Comparison(unittest.TestCase):
    def assert_same(self, actual, expected, **tolerances):
        if isinstance(expected, torch.Tensor):
            self.assertIsInstance(actual, weft.Tensor)
            self.assertEqual(actual.requires_grad, expected.requires_grad)
            torch.testing.assert_close(torch.from_dlpack(actual), expected.detach(), equal_nan=True, **tolerances)
        elif isinstance(expected, list | tuple) and not isinstance(expected, torch.Size):
            self.assertIsInstance(actual, list if isinstance(expected, list) else tuple)
            self.assertEqual(len(actual), len(expected))
            for pair in zip(actual, expected, strict=True):
                self.assert_same(*pair, **tolerances)
        else:
            self.assertEqual(repr(actual), repr(expected))

    def agree(self, *programs):
        for lines in programs:
            with self.subTest(lines):
                self.assert_same(run(weft, lines), run(torch, lines))

    def agree_on_each_line(self, lines):
        self.agree(*(re.sub("; +", "\n", line) for line in textwrap.dedent(lines).strip().split("\n")))
