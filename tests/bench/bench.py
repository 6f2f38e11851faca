"""Times Weft beside PyTorch, JAX, ONNX Runtime, Numba and the memory limit, after checking its results."""
import argparse
import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import accuracy
import headline
import in_numba
import jax
import jax.numpy as jnp
import loops
import loops_in_jax
import models
import peers
import ports
import report
import shapes
import sweep
import torch
import training
from headline_in_jax import IN_JAX
from record import record
from safetensors.torch import load_file, save_file
from torch.utils._pytree import tree_leaves

PROGRAMS = Path("build/release/bin")
THREADS = len(os.sched_getaffinity(0))  # JAX takes all of them, so the others must too.
MOST_NODES_TO_COMPILE = 400  # torch.compile needs minutes for a long unrolled loop.


def run_plainly(*command, **variables):
    """Runs without the allocator settings that `dev` gives the peers' kernels."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("MALLOC_", "GLIBC_"))}
    return subprocess.run(command, env=environment | variables, check=True, text=True, stdout=subprocess.PIPE).stdout


def run_ours(program, *arguments, **variables):
    return run_plainly(PROGRAMS / program, *arguments, WEFT_NUM_THREADS=str(THREADS), **variables)


def median_ms(call):
    """As `weft bench` does it: after a warm-up, at least nine runs and a quarter of a second."""
    call()
    call()
    times = []
    while len(times) < 9 or sum(times) < 0.25:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def once_ms(call):
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1e3


def save_case(folder, graph, named, inputs):
    """Returns the arguments that hand it to `weft`."""
    Path(folder, "graph.json").write_text(json.dumps(graph))
    arguments = [f"{folder}/graph.json"]
    for option, are_weights in (("-i", False), ("-w", True)):
        if part := {key: named[key] for key, x in zip(named, inputs, strict=True) if peers.is_weight(x) == are_weights}:
            save_file(part, f"{folder}/{option}.safetensors")
            arguments += [option, f"{folder}/{option}.safetensors"]
    return arguments


def time_weft(function, inputs, trains=False):
    """What `weft bench` prints, with the size of the graph, the bytes of its inputs and outputs, and a cold start."""
    graph, named = record(function, inputs)
    nodes, in_pytorch = len(graph["nodes"]), function
    if trains:
        graph, in_pytorch = training.step_of(graph), lambda *given: training.eager_step(function, given)()
    with tempfile.TemporaryDirectory() as folder:
        case, saved = save_case(folder, graph, named, inputs), f"{folder}/out.safetensors"
        cold = once_ms(lambda: run_ours("weft", "run", *case, "-o", saved, WEFT_CACHE_DIR=f"{folder}/cache"))
        outputs = list(map(load_file(saved).get, graph["outputs"]))
        if fault := accuracy.fault(in_pytorch, inputs, outputs):
            sys.exit(f"{function.__name__}: {fault}")
        moved = sum(tensor.nbytes for tensor in inputs + outputs)
        return json.loads(run_ours("weft", "bench", *case, "--json")) | {"nodes": nodes, "moved": moved, "cold": cold}


def jax_ms(function, inputs):
    jitted, arrays = jax.jit(function), [jnp.asarray(t.numpy()) for t in inputs]
    return median_ms(lambda: jax.block_until_ready(jitted(*arrays)))


def time_peers(function, inputs, with_compilers):
    times = {"eager": median_ms(peers.eager(function, inputs))}
    if with_compilers:
        times["torch.compile"] = median_ms(peers.compiled(function, inputs))
    if twin := (IN_JAX | vars(loops_in_jax)).get(function.__name__):
        times["JAX"] = jax_ms(twin, inputs)
    return times


def time_training_peers(function, inputs, with_compilers):
    times = {"eager": median_ms(training.eager_step(function, inputs))}
    if with_compilers and function.__name__ not in training.WITH_CUMPROD:
        torch.compiler.reset()
        times["torch.compile"] = median_ms(training.eager_step(function, inputs, torch.compile))
    if twin := vars(loops_in_jax).get(function.__name__):
        times["JAX"] = jax_ms(jax.value_and_grad(training.loss_of(twin), tuple(range(len(inputs)))), inputs)
    return times


def time_model_peers(function, inputs, _):
    return time_peers(function, inputs, False) | {"ONNX Runtime": median_ms(peers.in_onnx_runtime(function, inputs))}


class Suite(NamedTuple):
    modules: list
    time_peers: Callable = time_peers
    trains: bool = False
    # Too many workloads to compile for each, or to chart.
    is_survey: bool = False

    def workloads(self):
        torch.manual_seed(0)
        for module in self.modules:
            yield from (each for each in module.workloads() if not self.trains or each[0].__name__ in training.NAMES)


SUITES = {"headline": Suite([headline]), "ports": Suite([ports]), "loops": Suite([loops]),
          "training": Suite([headline, ports], time_training_peers, trains=True),
          "training_loops": Suite([loops], time_training_peers, trains=True),
          "models": Suite([models], time_model_peers),
          "shapes": Suite([shapes], is_survey=True), "sweep": Suite([sweep], is_survey=True)}


def copy_bytes_per_ms():
    """Bytes read and written, by the faster of PyTorch's copy and Weft's."""
    source = torch.randn(1 << 24)
    target = torch.empty_like(source)
    ours = time_weft(torch.clone, [source])["median_ms"]
    return 2 * source.nbytes / min(ours, median_ms(lambda: target.copy_(source)))


def race(suite, only, bandwidth):
    for function, inputs in suite.workloads():
        if only not in function.__name__:
            continue
        ours = time_weft(function, inputs, suite.trains)
        times = suite.time_peers(function, inputs, not suite.is_survey and ours["nodes"] <= MOST_NODES_TO_COMPILE)
        result = report.Result(function.__name__, ours["median_ms"], times, ours["moved"] / bandwidth, ours["kernels"],
                               None if suite.is_survey else ours["cold"])
        print(f"{result.name:28} {result.weft:9.3f} ms {result.speedup:6.2f}x", file=sys.stderr, flush=True)
        yield result


def latencies():
    """In microseconds. latency.cpp does the same work in Weft."""
    with tempfile.TemporaryDirectory() as empty:
        ours = json.loads(run_ours("weft_latency", WEFT_CACHE_DIR=empty))
    small = time_peers(headline.anova, [torch.randn(4, 10, 16)], True)
    ours["cold compile"] = statistics.median(
        float(run_ours("weft_latency", "cold", WEFT_CACHE_DIR=os.devnull)) for _ in range(5))
    # One allocator arena would slow the threads of its compiler.
    cold = {"JAX": float(run_plainly(sys.executable, Path(__file__).with_name("headline_in_jax.py")))}
    row = torch.randn(8, 1, 128)

    def append():
        cache = row
        for _ in range(2048):
            cache = torch.cat([cache, row], 1)

    def append_in_place():
        cache = row.new_empty(8, 2049, 128)
        for position in range(2049):
            cache[:, position:position + 1] = row

    theirs = {"cold compile": cold, "small, as a plan": small, "small, built anew": small,
              "2,048 appends": {"eager": median_ms(peers.eager(append, []))},
              "the same, against a preallocated cache": {"eager": median_ms(peers.eager(append_in_place, []))}}
    ours["the same, against a preallocated cache"] = ours["2,048 appends"]
    results = [report.Result(name, ours.pop(name), {peer: 1e3 * ms for peer, ms in times.items()})
               for name, times in theirs.items()]
    return report.table(results, "µs") + "\n" + "".join(f"- {name}: {us / 1e3:.3g} ms\n" for name, us in ours.items())


def built_anew(results):
    """The loops again, as C++ that builds its graph at each call. plain_loops.cpp has them."""
    ours = json.loads(run_ours("weft_plain_loops", *(result.name for result in results)))
    return report.table([report.Result(r.name, ours[r.name]["later"], {"eager": r.peers["eager"]}) for r in results])


def from_python(suite, results):
    """The same workloads through Weft's back end for torch.compile, beside the times that PyTorch had."""
    peers_of = {result.name: result.peers for result in results if "torch.compile" in result.peers}
    for function, inputs in SUITES[suite].workloads():
        if times := peers_of.get(function.__name__):
            call = peers.compiled(function, inputs, "weft")
            if fault := accuracy.fault(function, inputs, tree_leaves(call())):
                sys.exit(f"{function.__name__}, from Python: {fault}")
            yield report.Result(function.__name__, median_ms(call), {p: times[p] for p in ("eager", "torch.compile")})


def by_hand(suite, results):
    """Weft's times beside those of the workloads that in_numba.py has."""
    ours = {result.name: result.weft for result in results}
    for function, inputs in SUITES[suite].workloads():
        if function.__name__ in ours and (twin := vars(in_numba).get(function.__name__)):
            call, wanted = functools.partial(twin, *(x.numpy() for x in inputs)), function(*inputs)
            torch.testing.assert_close(torch.from_numpy(call()), wanted, rtol=0, atol=1e-4 * wanted.abs().max())
            yield report.Result(function.__name__, ours[function.__name__], {"Numba": median_ms(call)})


def main():
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} or latency (default: all)")
    parser.add_argument("--only", default="", help="time the workloads whose name contains this")
    parser.add_argument("--out", type=Path, default=Path("build/bench"), help="the folder for the table and the chart")
    options = parser.parse_args()
    if unknown := set(options.suites) - {*SUITES, "latency"}:
        parser.error(f"there is no suite {unknown.pop()}")

    torch.set_num_threads(THREADS)
    bandwidth = max(copy_bytes_per_ms() for _ in range(5))
    text = (f"{THREADS} threads. Copy bandwidth: {bandwidth / 1e6:.1f} GB/s. "
            f"PyTorch {torch.__version__}, JAX {jax.__version__}.\n")
    charted, compiled, written = [], [], []
    for suite in options.suites or [*SUITES, "latency"]:
        if suite == "latency":
            text += "\n## latency\n\n" + latencies()
        elif results := list(race(SUITES[suite], options.only, bandwidth)):
            shown = report.worst(results) if SUITES[suite].is_survey else results
            text += f"\n## {suite}\n\n{report.table(shown)}\n{report.summary(results)}\n"
            text += f"\nBuilt anew at each call:\n\n{built_anew(results)}" if suite == "loops" else ""
            charted += results if suite in ("headline", "loops") else []
            compiled += from_python(suite, results) if suite in ("headline", "ports") else []
            written += by_hand(suite, results) if suite in ("headline", "loops") else []
    for heading, results in {"from Python": compiled, "written by hand": written}.items():
        text += f"\n## {heading}\n\n{report.table(results)}\n{report.summary(results)}\n" if results else ""
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "results.md").write_text(text)
    (options.out / "results.svg").write_text(report.chart(charted))
    print(f"{text}\nWrote results.md and results.svg to {options.out}")


if __name__ == "__main__":
    main()
