"""Rewrites answers/ from PyTorch: `python tests/ops/make_answers.py`.

The repository holds a sample of the calls in calls.py, a smaller one of their first and second derivatives, and the
derivatives at every corner in gradient_calls.py. `--all FOLDER` writes them all, and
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

import layer_calls
from answers import Answers
from calls import FAMILIES, Call
from gradient_calls import corners, has_gradient_to_match, has_second_derivative_to_match, in_place

# For each order of derivative, how many calls of an op are kept: those that PyTorch takes, and those that it refuses.
USUAL_SAMPLE = [(16, 4), (4, 1), (2, 0)]
IN_PLACE_SAMPLE = [(3, 1), (1, 1), (0, 0)]
INDEXING_SAMPLE = [(110, 20), (24, 0), (6, 0)]
KEPT_WHOLE = ("promotion", "nuclear")


def sample(calls: Iterable[Call], order: int = 0) -> Iterable[Call]:
    by_op: dict[str, list[Call]] = defaultdict(list)
    for call in calls:
        by_op[call[0]].append(call)
    for op, candidates in by_op.items():
        random.Random(op).shuffle(candidates)
        sizes = IN_PLACE_SAMPLE if op.endswith("_") else INDEXING_SAMPLE if op.endswith("item") else USUAL_SAMPLE
        wanted = dict(zip((True, False), sizes[order], strict=True))
        for call in candidates:
            if not any(wanted.values()):
                break
            taken = Answers().ask(*call, order)
            if wanted[taken] > 0:
                wanted[taken] -= 1
                yield call


def layer_answers(is_whole: bool) -> Answers:
    """With their derivatives. Layers have many modes, so the sample is taken for each."""
    torch.manual_seed(0)
    answers = Answers()
    groups = layer_calls.by_mode()
    for order in (0, 1, 2):
        for calls in groups:
            chosen = [call for call in calls if order == 0 or layer_calls.has_derivative_to_match(call, order)]
            for call in chosen if is_whole else sample(chosen, order):
                answers.ask(*call, order)
        for call in layer_calls.corners():
            if order == 0 or layer_calls.has_derivative_to_match(call, order):
                answers.ask(*call, order)
    return answers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", type=Path, metavar="FOLDER")
    everything = parser.parse_args().all
    folder = everything or Path(__file__).parent / "answers"
    folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    # oneDNN's gelu gives NaN for infinity, unlike PyTorch's own.
    torch.backends.mkldnn.enabled = False
    gradients = Answers()
    for family in FAMILIES:
        torch.manual_seed(0)
        calls = list(family())
        answers = Answers()
        for call in calls if everything or family.__name__ in KEPT_WHOLE else sample(calls):
            answers.ask(*call)
        (folder / f"{family.__name__}.jsonl").write_text(answers.text())
        for order in (1, 2):
            chosen = [call for call in calls if has_gradient_to_match(call, order)]
            for call in chosen if everything else sample(chosen, order):
                gradients.ask(*call, order)
    for call in in_place():
        gradients.ask(*call, 1)
    for call in corners():
        gradients.ask(*call, 1)
        if has_second_derivative_to_match(call):
            gradients.ask(*call, 2)
    (folder / "layers.jsonl").write_text(layer_answers(everything is not None).text())
    (folder / "gradients.jsonl").write_text(gradients.text())


if __name__ == "__main__":
    main()
