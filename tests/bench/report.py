"""The results as a Markdown table and as a chart."""
import math
import statistics
from dataclasses import dataclass
from xml.sax.saxutils import escape

COLOURS = {"Weft": "#1f6feb", "eager": "#d1d5db", "torch.compile": "#9ca3af", "JAX": "#6b7280"}
PEERS = ["eager", "torch.compile", "JAX", "ONNX Runtime", "Numba"]
FURTHEST_FROM_LIMIT = 5


@dataclass
class Result:
    name: str
    weft: float
    peers: dict[str, float]
    limit: float | None = None
    kernels: int | None = None
    cold: float | None = None

    @property
    def speedup(self):
        return min(self.peers.values()) / self.weft


def _number(value):
    return "" if value is None else f"{value:.3g}" if value < 1000 else f"{value:.0f}"


def _peers_of(results):
    return [peer for peer in PEERS if any(peer in result.peers for result in results)]


def summary(results):
    """The mean speed-up, over the workloads that all the peers ran."""
    peers = _peers_of(results)
    counted = [result for result in results if len(result.peers) == len(peers)]
    mean = statistics.geometric_mean(result.speedup for result in counted)
    rival = peers[0] if len(peers) == 1 else f"the fastest of {', '.join(peers[:-1])} and {peers[-1]}"
    text = f"Geometric mean over {len(counted)} workloads: {mean:.2f}x {rival}."
    left_out = [result.name for result in results if result not in counted]
    return text + (f" Left out, since a peer did not run them: {', '.join(left_out)}." if left_out else "")


def worst(results):
    """Those that a peer beats, and those that take the most times their memory limit."""
    furthest = sorted(results, key=lambda result: result.limit / result.weft)[:FURTHEST_FROM_LIMIT]
    return sorted((r for r in results if r.speedup < 1 or r in furthest), key=lambda result: result.speedup)


def table(results, unit="ms"):
    peers = _peers_of(results)
    rows = [["Workload", f"Weft ({unit})", *peers, "Limit", "Kernels", "Cold", "Speed-up"]]
    for r in results:
        times = (r.weft, *(r.peers.get(peer) for peer in peers), r.limit, r.kernels, r.cold)
        rows.append([r.name, *map(_number, times), f"{r.speedup:.2f}x"])
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    lines = ["| " + " | ".join(row) + " |" for row in zip(*columns, strict=True)]
    return "\n".join([lines[0], "|---|" + "---:|" * (len(columns) - 1), *lines[1:]]) + "\n"


def chart(results):
    """For each workload, a bar for each contender's time as a share of the slowest."""
    left, width, bar = 170, 480, 11
    parts, y = [], 34
    for position, (name, colour) in enumerate(COLOURS.items()):
        x = left + 120 * position
        parts += [f'<rect x="{x}" y="8" width="12" height="12" fill="{colour}"/>',
                  f'<text x="{x + 17}" y="18">{name}</text>']
    for result in results:
        times = {"Weft": result.weft} | result.peers
        parts.append(f'<text x="{left - 8}" y="{y + bar * len(times) / 2 + 4}" text-anchor="end">'
                     f"{escape(result.name)}</text>")
        for name, time in times.items():
            length = math.ceil(width * time / max(times.values()))
            parts += [f'<rect x="{left}" y="{y}" width="{length}" height="{bar - 1}" fill="{COLOURS[name]}"/>',
                      f'<text x="{left + length + 4}" y="{y + bar - 2}" font-size="10">{_number(time)} ms</text>']
            y += bar
        y += 9
    return (f'<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{y}" font-family="sans-serif" '
            f'font-size="12">\n<rect width="720" height="{y}" fill="white"/>\n' + "\n".join(parts) + "\n</svg>\n")
