"""Rewrites answers/ from PyTorch: `python tests/ops/make_answers.py`.

The repository holds a sample of the calls in calls.py. `--all FOLDER` writes every one of them, and
`WEFT_ANSWERS=FOLDER build/release/bin/ops_tests [reference]` checks those.
"""

import argparse
import random
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parent))

from answers import Answers
from calls import FAMILIES, Call

# How many calls of each op are kept: those that PyTorch takes, and those that it refuses.
USUAL_SAMPLE = (16, 4)
IN_PLACE_SAMPLE = (3, 1)
INDEXING_SAMPLE = (110, 20)
KEPT_WHOLE = ("promotion", "nuclear")


def sample(calls: Iterable[Call]) -> Iterable[Call]:
    by_op: dict[str, list[Call]] = defaultdict(list)
    for call in calls:
        by_op[call[0]].append(call)
    for op, candidates in by_op.items():
        random.Random(op).shuffle(candidates)
        sizes = IN_PLACE_SAMPLE if op.endswith("_") else INDEXING_SAMPLE if op.endswith("item") else USUAL_SAMPLE
        wanted = dict(zip((True, False), sizes, strict=True))
        for call in candidates:
            taken = Answers().ask(*call)
            if wanted[taken] > 0:
                wanted[taken] -= 1
                yield call
            if not any(wanted.values()):
                break


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", type=Path, metavar="FOLDER")
    everything = parser.parse_args().all
    folder = everything or Path(__file__).parent / "answers"
    folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    # oneDNN's gelu gives NaN for infinity, unlike PyTorch's own.
    torch.backends.mkldnn.enabled = False
    for family in FAMILIES:
        torch.manual_seed(0)
        answers = Answers()
        for call in family() if everything or family.__name__ in KEPT_WHOLE else sample(family()):
            answers.ask(*call)
        (folder / f"{family.__name__}.jsonl").write_text(answers.text())


if __name__ == "__main__":
    main()
