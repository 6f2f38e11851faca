"""Runs the oracle's suites on all cores, as each case starts a process that has to make a CUDA context."""
import contextlib
import importlib
import io
import multiprocessing
import os
import sys

import check
import torch


def report_of(number):
    """What is wrong with a case, or nothing."""
    with contextlib.redirect_stdout(io.StringIO()) as output:
        passed = check.check([CASES[number][1]])
    return "" if passed else output.getvalue().rsplit("\n", 2)[0]


if __name__ == "__main__":
    torch.set_num_threads(1)
    CASES = [(suite, case) for suite in sys.argv[1:] for case in importlib.import_module(suite).cases()]
    reports = {suite: [] for suite in sys.argv[1:]}
    with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        for (suite, _), report in zip(CASES, pool.imap(report_of, range(len(CASES))), strict=True):
            reports[suite].append(report)
            if report:
                print(report)
    for suite, texts in reports.items():
        print(f"{suite}: {texts.count('')} of {len(texts)} passed")
    sys.exit(any(any(texts) or not texts for texts in reports.values()))
