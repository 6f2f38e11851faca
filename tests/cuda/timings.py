"""Times the headline workloads beside eager PyTorch, torch.compile and a copy of as many bytes.

Every time is the median of whole calls on the host's clock, each ended by a synchronisation, as in `weft bench`.
"""
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import headline
import peers
import torch
from record import record
from safetensors.torch import save_file

# The benchmark's sizes are near that of an H100's L2 cache, so these have more rows.
SCALE = {"position_encoding": 8}
USUAL_SCALE = 4


def median_us(call):
    times = []
    for _ in range(203):
        start = time.perf_counter()
        call()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[3:]) * 1e6


def weft_us(function, inputs):
    graph, named = record(function, inputs)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "graph.json").write_text(json.dumps(graph))
        save_file(named, f"{folder}/in.safetensors")
        command = [os.environ["WEFT"], "bench", "graph.json", "-i", "in.safetensors", "--device", "cuda", "--json"]
        done = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout)["median_ms"] * 1e3


def peers_us(function, inputs):
    """The bytes that the workload must move, and the times of a copy, of eager PyTorch and of torch.compile."""
    inputs = [tensor.cuda() for tensor in inputs]
    moved = sum(tensor.nbytes for tensor in [*inputs, function(*inputs)])
    source = torch.randn(moved // 8, device="cuda")
    target = torch.empty_like(source)
    eager, fused = median_us(peers.eager(function, inputs)), median_us(peers.compiled(function, inputs))
    return moved, median_us(lambda: target.copy_(source)), eager, fused


if __name__ == "__main__":
    print(f"PyTorch {torch.__version__}; times in microseconds")
    print(f"{'':18}{'MB':>6}{'weft':>8}{'copy':>8}{'eager':>8}{'compile':>8}{'of copy':>9}{'vs faster':>11}")
    for function, inputs in headline.workloads():
        name = function.__name__
        inputs = [torch.cat([x] * SCALE.get(name, USUAL_SCALE)) if x.dim() > 1 else x for x in inputs]
        ours = weft_us(function, inputs)
        moved, copy, eager, fused = peers_us(function, inputs)
        print(f"{name:18}{moved / 1e6:6.0f}{ours:8.0f}{copy:8.0f}{eager:8.0f}{fused:8.0f}"
              f"{copy / ours:9.0%}{min(eager, fused) / ours:10.2f}x")
