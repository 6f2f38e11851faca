"""The manual's code comes from files that the tests run, and its links lead somewhere.

Its Python is run where it stands, by python/test_manual.py.
"""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted((ROOT / "docs").glob("*.md"))]
SOURCES = {"cpp": "*.cpp", "c": "*.c", "java": "*.java", "cmake": "CMakeLists.txt"}


def squeezed(text):
    return "".join(text.split())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Manual(unittest.TestCase):
    def test_code_is_quoted_from_tested_files(self):
        for language, pattern in SOURCES.items():
            paths = [path for top in ("examples", "tests") for path in (ROOT / top).rglob(pattern)]
            sources = [squeezed(path.read_text()) for path in paths]
            for page in PAGES:
                for block in re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
                    with self.subTest(page=page.name, block=block):
                        self.assertTrue(any(squeezed(block) in source for source in sources))

    def test_links_lead_somewhere(self):
        for page in PAGES:
            for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
                target = page.parent / path if path else page
                with self.subTest(page=page.name, link=f"{path}#{anchor}"):
                    self.assertTrue(target.exists())
                    self.assertTrue(not anchor or anchor in anchors(target))
