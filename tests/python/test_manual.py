"""The manual's Python runs, and prints what the manual shows after it."""

import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class Manual(unittest.TestCase):
    def test_examples(self):
        count = 0
        for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))):
            for code, shown in re.findall(r"```python\n(.*?)```\n(?:```\n(.*?)```)?", page.read_text(), re.DOTALL):
                count += 1
                with self.subTest(page=page.name, code=code), tempfile.TemporaryDirectory() as folder:
                    done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
                    self.assertEqual((done.returncode, done.stdout), (0, shown), done.stderr)
        self.assertGreater(count, 0)
