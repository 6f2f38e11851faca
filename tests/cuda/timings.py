"""Times the headline chains, the loops or the training steps beside PyTorch and a copy of as many bytes.

Every time is the median of whole calls on the host's clock, each ended by a synchronisation, as in `weft bench`.
"""
import contextlib
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import headline
import loops
import peers
import ports
import torch
import training
from record import record
from safetensors.torch import save_file
from torch.utils._pytree import tree_leaves

# The benchmark's sizes are near that of an H100's L2 cache, so these have more rows.
SCALE = {"position_encoding": 8}
USUAL_SCALE = 4


def median_us(call):
    times = []
    while len(times) < 8 or (len(times) < 203 and sum(times[3:]) < 1):
        start = time.perf_counter()
        call()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[3:]) * 1e6


def weft_us(graph, named):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "graph.json").write_text(json.dumps(graph))
        save_file(named, f"{folder}/in.safetensors")
        command = [os.environ["WEFT"], "bench", "graph.json", "-i", "in.safetensors", "--device", "cuda", "--json"]
        done = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout)["median_ms"] * 1e3


def peers_us(function, inputs, suite):
    """The bytes that the workload must move, and the times of a copy, of eager PyTorch and of torch.compile."""
    inputs = [tensor.cuda() for tensor in inputs]
    with torch.device("cuda") if suite != "headline" else contextlib.nullcontext():
        call = training.eager_step(function, inputs) if suite == "training" else peers.eager(function, inputs)
        moved = sum(tensor.nbytes for tensor in [*inputs, *tree_leaves(call())])
        eager = median_us(call)
    # It would need minutes for each loop.
    fused = median_us(peers.compiled(function, inputs)) if suite == "headline" else math.inf
    source = torch.randn(moved // 8, device="cuda")
    target = torch.empty_like(source)
    return moved, median_us(lambda: target.copy_(source)), eager, fused


def workloads(suite):
    if suite == "headline":
        for function, inputs in headline.workloads():
            scale = SCALE.get(function.__name__, USUAL_SCALE)
            yield function, [torch.cat([x] * scale) if x.dim() > 1 else x for x in inputs]
    elif suite == "loops":
        yield from loops.workloads()
    else:
        everything = (each for module in (headline, ports, loops) for each in module.workloads())
        yield from (each for each in everything if each[0].__name__ in training.NAMES)


def main(suite):
    print(f"PyTorch {torch.__version__}; times in microseconds")
    print(f"{'':18}{'MB':>6}{'weft':>8}{'copy':>8}{'eager':>8}{'compile':>8}{'of copy':>9}{'vs faster':>11}")
    for function, inputs in workloads(suite):
        graph, named = record(function, inputs)
        ours = weft_us(training.step_of(graph) if suite == "training" else graph, named)
        moved, copy, eager, fused = peers_us(function, inputs, suite)
        print(f"{function.__name__:18}{moved / 1e6:6.0f}{ours:8.0f}{copy:8.0f}{eager:8.0f}{fused:8.0f}"
              f"{copy / ours:9.0%}{min(eager, fused) / ours:10.2f}x")


if __name__ == "__main__":
    main(sys.argv[1])
