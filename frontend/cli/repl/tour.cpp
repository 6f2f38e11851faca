#include "repl/tour.h"

#include <engine/check.h>

#include <array>
#include <iostream>
#include <sstream>

namespace weft::cli {
namespace {

struct Chapter {
  std::string_view title;
  /// Lines that start with # are remarks. An empty line ends a block.
  std::string_view lines;
};

constexpr std::array<Chapter, 4> kChapters{{
    {"the ANOVA loop", R"(# This loop sums every product of `order` distinct fields. Eager PyTorch makes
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
# `%export anova.json previous` would save this as a graph file for C++.)"},
    {"positional encoding", R"(# A transformer's position table: two strided writes interleave sines and cosines.
length, d_model = 2048, 512
position = torch.arange(length).unsqueeze(1)
frequency = torch.exp(torch.arange(0, d_model, 2) * (-math.log(10000.0) / d_model))
table = torch.zeros(length, d_model)
table[:, 0::2] = torch.sin(position * frequency)
table[:, 1::2] = torch.cos(position * frequency)
table[:3, :4]
# The zeros are overwritten, so they are never stored.
%explain table
%time table)"},
    {"cat and diff", R"(# cat joins, and diff subtracts neighbours. Both take PyTorch's arguments.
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
# `%code loops slopes` shows the loops, and `%code asm slopes` the machine code.)"},
    {"split_nd and concat_nd", R"(# split_nd pads a tensor with zeros and cuts it into equal tiles, as for sharding.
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
%time merged)"},
}};

std::deque<std::string> split_lines(std::string_view text) {
  std::deque<std::string> lines;
  std::istringstream stream{std::string(text)};
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

}  // namespace

void Tour::start(std::size_t chapter) {
  if (chapter < 1 || chapter > kChapters.size()) fail("the tour has parts 1 to {}", kChapters.size());
  chapter_ = chapter;
  lines_ = split_lines(kChapters[chapter - 1].lines);
  lines_.push_front(fmt::format(
      "# Part {} of {}: {}.\n# Enter runs the line that is offered. Edit it first if you like. Ctrl-C leaves.\n#",
      chapter, kChapters.size(), kChapters[chapter - 1].title));
  lines_.push_back(fmt::format("#\n# The variables are yours to play with. %tour {} repeats this part, and\n# {}.",
                               chapter,
                               chapter < kChapters.size() ? fmt::format("%next goes on to {}", kChapters[chapter].title)
                                                          : "%help lists what else the prompt does"));
}

std::optional<std::string> Tour::next_line() {
  while (!lines_.empty()) {
    std::string line = std::move(lines_.front());
    lines_.pop_front();
    if (!line.starts_with('#')) return line;
    std::cout << line << '\n';
  }
  return std::nullopt;
}

void Tour::offer_again(std::string_view lines) {
  const std::deque<std::string> again = split_lines(lines);
  lines_.insert(lines_.begin(), again.begin(), again.end());
}

}  // namespace weft::cli
