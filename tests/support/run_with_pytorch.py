"""Runs the tests of the folder that it is given, or tells ctest that they were skipped."""

import importlib.util
import os
import sys
import unittest
from pathlib import Path

SKIPPED = 77
HERE = Path(__file__).absolute().parent

# A Python that was asked for by name must not skip quietly.
if "WEFT_PYTHON" not in os.environ and not all(map(importlib.util.find_spec, ["torch", "numpy", "safetensors"])):
    print("Skipped: set WEFT_PYTHON to a Python that has torch, numpy and safetensors.")
    sys.exit(SKIPPED)
sys.path.insert(0, str(HERE.parents[1] / "frontend" / "python"))
unittest.main(module=None, argv=[sys.argv[0], "discover", "-s", *sys.argv[1:]])
