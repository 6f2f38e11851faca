"""Rewrites answers/ from PyTorch: `python tests/ops/make_answers.py [NAME]...`.

Each list of calls has a file of its name. That of a family holds a sample of its calls, and a smaller one of their
first and second derivatives. That of corners holds the derivatives of all its calls. `--all FOLDER` takes no samples,
and `WEFT_ANSWERS=FOLDER build/release/bin/ops_tests [reference]` checks those.
"""

import argparse
import random
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

import torch

sys.path.insert(0, str(Path(__file__).parent))

import calls as first_calls
import fourier_calls
import layer_calls
import pointwise_calls
import selection_calls
from answers import Answers
from calls import Call
from gradient_calls import corners, has_gradient_to_match, has_second_derivative_to_match, in_place

FAMILIES = [
    *first_calls.FAMILIES,
    *pointwise_calls.FAMILIES,
    *selection_calls.FAMILIES,
]
CORNERS = [
    corners,
    pointwise_calls.pointwise_corners,
    selection_calls.selection_corners,
]
BY_MODE = {"layers": layer_calls, "fourier": fourier_calls}

# For each order of derivative, how many calls of an op are kept: those that PyTorch takes, and those that it refuses.
USUAL_SAMPLE = [(16, 4), (4, 1), (2, 0)]
IN_PLACE_SAMPLE = [(3, 1), (1, 1), (0, 0)]
INDEXING_SAMPLE = [(110, 20), (24, 0), (6, 0)]
KEPT_WHOLE = ("empty_sources", "promotion", "nuclear")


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


def ask_family(answers: Answers, calls: list[Call], whole: bool, all_derivatives: bool) -> None:
    for call in calls if whole else sample(calls):
        answers.ask(*call)
    for order in (1, 2):
        chosen = [call for call in calls if has_gradient_to_match(call, order)]
        for call in chosen if all_derivatives else sample(chosen, order):
            answers.ask(*call, order)


def ask_corners(answers: Answers, calls: list[Call], second_too: bool) -> None:
    for call in calls:
        answers.ask(*call, 1)
        if second_too and has_second_derivative_to_match(call):
            answers.ask(*call, 2)


def ask_by_mode(answers: Answers, family: ModuleType, is_whole: bool) -> None:
    """With their derivatives. These families have many modes, so the sample is taken for each."""
    groups = family.by_mode()
    for order in (0, 1, 2):
        for calls in groups:
            chosen = [call for call in calls if order == 0 or family.has_derivative_to_match(call, order)]
            for call in chosen if is_whole else sample(chosen, order):
                answers.ask(*call, order)
        for call in family.corners():
            if order == 0 or family.has_derivative_to_match(call, order):
                answers.ask(*call, order)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the files to write, if not all")
    parser.add_argument("--all", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    everything = arguments.all is not None
    folder = arguments.all or Path(__file__).parent / "answers"
    folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    # oneDNN's gelu gives NaN for infinity, unlike PyTorch's own.
    torch.backends.mkldnn.enabled = False
    lists = {calls.__name__: calls for calls in (*FAMILIES, *CORNERS, in_place)}
    for name in arguments.names or [*lists, *BY_MODE]:
        torch.manual_seed(0)
        answers = Answers()
        if name in BY_MODE:
            ask_by_mode(answers, BY_MODE[name], everything)
        elif lists[name] in FAMILIES:
            ask_family(answers, list(lists[name]()), everything or name in KEPT_WHOLE, everything)
        else:
            ask_corners(answers, list(lists[name]()), lists[name] is not in_place)
        (folder / f"{name}.jsonl").write_text(answers.text())


if __name__ == "__main__":
    main()
