"""Times Weft beside eager PyTorch, torch.compile, JAX and the memory limit, after checking its results."""
import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import accuracy
import headline
import jax
import jax.numpy as jnp
import loops
import loops_in_jax
import peers
import ports
import report
import shapes
import torch
from headline_in_jax import IN_JAX
from record import record
from safetensors.torch import load_file, save_file
from torch.utils._pytree import tree_leaves

PROGRAMS = Path("build/release/bin")
SUITES = {"headline": headline, "ports": ports, "loops": loops, "shapes": shapes}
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


def save_case(folder, function, inputs):
    """Returns the graph, and the arguments that hand it to `weft`."""
    graph, named = record(function, inputs)
    Path(folder, "graph.json").write_text(json.dumps(graph))
    save_file(named, f"{folder}/in.safetensors")
    return graph, [f"{folder}/graph.json", "-i", f"{folder}/in.safetensors"]


def time_weft(function, inputs):
    """Returns what `weft bench` prints, the size of the graph and the bytes of its inputs and outputs."""
    with tempfile.TemporaryDirectory() as folder:
        graph, case = save_case(folder, function, inputs)
        run_ours("weft", "run", *case, "-o", f"{folder}/out.safetensors")
        saved = load_file(f"{folder}/out.safetensors")
        outputs = [saved[name] for name in graph["outputs"]]
        if fault := accuracy.fault(function, inputs, outputs):
            sys.exit(f"{function.__name__}: {fault}")
        moved = sum(tensor.nbytes for tensor in inputs + outputs)
        return json.loads(run_ours("weft", "bench", *case, "--json")), len(graph["nodes"]), moved


def time_peers(function, inputs, with_compilers):
    times = {"eager": median_ms(peers.eager(function, inputs))}
    if with_compilers:
        times["torch.compile"] = median_ms(peers.compiled(function, inputs))
    if twin := (IN_JAX | vars(loops_in_jax)).get(function.__name__):
        jitted, arrays = jax.jit(twin), [jnp.asarray(t.numpy()) for t in inputs]
        times["JAX"] = median_ms(lambda: jitted(*arrays).block_until_ready())
    return times


def copy_bytes_per_ms():
    """Bytes read and written, by the faster of PyTorch's copy and Weft's."""
    source = torch.randn(1 << 24)
    target = torch.empty_like(source)
    ours = time_weft(torch.clone, [source])[0]["median_ms"]
    return 2 * source.nbytes / min(ours, median_ms(lambda: target.copy_(source)))


def race(suite, only, bandwidth):
    torch.manual_seed(0)
    for function, inputs in SUITES[suite].workloads():
        if only not in function.__name__:
            continue
        ours, nodes, moved = time_weft(function, inputs)
        times = time_peers(function, inputs, suite != "shapes" and nodes <= MOST_NODES_TO_COMPILE)
        result = report.Result(function.__name__, ours["median_ms"], times, moved / bandwidth, ours["kernels"])
        print(f"{result.name:28} {result.weft:9.3f} ms {result.speedup:6.2f}x", file=sys.stderr, flush=True)
        yield result


def once_ms(call):
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1e3


def first_run_ms(function, inputs):
    """A whole process, from its files to its results, with no kernel cached."""
    with tempfile.TemporaryDirectory() as folder:
        case = save_case(folder, function, inputs)[1]
        return once_ms(lambda: run_ours("weft", "run", *case, "-o", f"{folder}/out", WEFT_CACHE_DIR=f"{folder}/cache"))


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

    for function, inputs in ports.workloads():
        if function.__name__ in ("gae", "selective_scan"):
            ours[f"first run of {function.__name__}, compiling included"] = 1e3 * first_run_ms(function, inputs)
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
    torch.manual_seed(0)
    for function, inputs in SUITES[suite].workloads():
        if times := peers_of.get(function.__name__):
            call = peers.compiled(function, inputs, "weft")
            if fault := accuracy.fault(function, inputs, tree_leaves(call())):
                sys.exit(f"{function.__name__}, from Python: {fault}")
            yield report.Result(function.__name__, median_ms(call), {p: times[p] for p in ("eager", "torch.compile")})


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
    charted, compiled = [], []
    for suite in options.suites or [*SUITES, "latency"]:
        if suite == "latency":
            text += "\n## latency\n\n" + latencies()
        elif results := list(race(suite, options.only, bandwidth)):
            text += f"\n## {suite}\n\n{report.table(results)}\n{report.summary(results)}\n"
            text += f"\nBuilt anew at each call:\n\n{built_anew(results)}" if suite == "loops" else ""
            charted += results if suite != "shapes" else []
            compiled += from_python(suite, results) if suite in ("headline", "ports") else []
    if compiled:
        text += f"\n## from Python\n\n{report.table(compiled)}\n{report.summary(compiled)}\n"
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "results.md").write_text(text)
    (options.out / "results.svg").write_text(report.chart(charted))
    print(f"{text}\nWrote results.md and results.svg to {options.out}")


if __name__ == "__main__":
    main()
