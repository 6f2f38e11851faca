"""The results as a Markdown table and as a chart."""
import math
from dataclasses import dataclass
from xml.sax.saxutils import escape

COLOURS = {"Weft": "#1f6feb", "eager": "#d1d5db", "torch.compile": "#9ca3af", "JAX": "#6b7280"}


@dataclass
class Result:
    name: str
    weft: float
    peers: dict[str, float]
    limit: float | None = None
    kernels: int | None = None

    @property
    def speedup(self):
        return min(self.peers.values()) / self.weft


def _number(value):
    return "" if value is None else f"{value:.3g}" if value < 1000 else f"{value:.0f}"


def table(results, unit="ms"):
    peers = [peer for peer in COLOURS if any(peer in result.peers for result in results)]
    rows = [["Workload", f"Weft ({unit})", *peers, "Limit", "Kernels", "Speed-up"]]
    for r in results:
        times = (r.weft, *(r.peers.get(peer) for peer in peers), r.limit, r.kernels)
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
