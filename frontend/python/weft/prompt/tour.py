"""The guided tour."""

from collections import deque

from weft._native import Error

# Lines that start with # are remarks. An empty line ends a block.
PARTS = {
    "the ANOVA loop": """\
# This loop sums every product of `order` distinct fields. Eager PyTorch makes
# about fifteen passes over memory for it. Try other sizes, or another order.
x = torch.randn(2048, 39, 64)
order = 3
batch, fields, width = x.shape
previous = torch.ones(batch, fields + 1, width)
for t in range(order):
    a = torch.zeros(batch, fields + 1, width)
    a[:, t+1:, :] += x[:, t:, :] * previous[:, t:-1, :]
    previous = torch.cumsum(a, dim=1)

# Those lines only built a graph. This is how Weft would run it:
%explain previous
# Now run it, both fused and one op at a time:
%time previous
# Printing computes a value.
previous[0, -1, :4]
# `%export anova.json previous` would save this as a graph file for C++.""",
    "positional encoding": """\
# A transformer's position table: two strided writes interleave sines and cosines.
length, d_model = 2048, 512
position = torch.arange(length).unsqueeze(1)
frequency = torch.exp(torch.arange(0, d_model, 2) * (-math.log(10000.0) / d_model))
table = torch.zeros(length, d_model)
table[:, 0::2] = torch.sin(position * frequency)
table[:, 1::2] = torch.cos(position * frequency)
table[:3, :4]
# The zeros are overwritten, so they are never stored.
%explain table
%time table""",
    "cat and diff": """\
# cat joins, and diff subtracts neighbours. Both take PyTorch's arguments.
steps = torch.tensor([1, 2, 4, 7, 0])
torch.diff(steps, n=2)
torch.diff(steps, prepend=steps[:1])
torch.cat([steps, steps[-1:] + 0.5])
# At scale, what counts is that the joined tensor need never exist.
rows, columns = 1024, 1024
left, right = torch.randn(rows, columns), torch.randn(rows, columns)
slopes = torch.diff(torch.cat([left, right], dim=1), n=3, dim=1)
%explain slopes
%time slopes
# `%code loops slopes` shows the loops, and `%code asm slopes` the machine code.""",
    "split_nd and concat_nd": """\
# split_nd pads a tensor with zeros and cuts it into equal tiles, as for sharding.
grid, padding = [2, 2], [1, 1]
image = torch.arange(15).view(3, 5)
tiles = split_nd(image, grid, paddings=padding)
tiles[-1]
# concat_nd merges the tiles and strips the padding again.
concat_nd(tiles, grid, paddings=padding)
# The merge fuses with the work around it.
shards = [torch.randn(512, 512) for i in range(4)]
merged = concat_nd(shards, grid, paddings=padding) * 2 + 1
%explain merged
%time merged""",
}


class Tour:
    def __init__(self) -> None:
        self.part = 0
        # Those that are still to come.
        self.lines: deque[str] = deque()

    def start(self, part: int) -> None:
        titles = list(PARTS)
        if not 1 <= part <= len(titles):
            raise Error(f"the tour has parts 1 to {len(titles)}")
        onward = f"%next goes on to {titles[part]}" if titles[part:] else "%help lists what else the prompt does"
        self.part = part
        self.lines = deque(
            [
                f"# Part {part} of {len(titles)}: {titles[part - 1]}.",
                "# Enter runs the line that is offered. Edit it first if you like. Ctrl-C leaves.\n#",
                *PARTS[titles[part - 1]].splitlines(),
                f"#\n# The variables are yours to play with. %tour {part} repeats this part, and\n# {onward}.",
            ]
        )

    def next_line(self) -> str | None:
        """Prints the remarks before it."""
        while self.lines and self.lines[0].startswith("#"):
            print(self.lines.popleft())
        return self.lines.popleft() if self.lines else None
