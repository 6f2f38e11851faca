// Loops that are nearly regular, and are read in odd ways. Whatever the pass makes of them must mean the same.
#include <algorithm>
#include <random>
#include <utility>

#include "helpers.h"
#include "support/random_graph.h"
#include "support/seeds.h"

namespace weft::testing {
namespace {

using namespace engine;

constexpr std::int64_t kWidth = 4;
constexpr std::int64_t kRows = 256;
constexpr DType kType = DType::Int64;

/// Every value is one row of a table.
class IrregularLoops {
 public:
  explicit IrregularLoops(std::uint64_t seed) : random_(seed) {}

  RandomGraph build() && {
    for (std::int64_t loops = 1 + below(3); loops > 0; --loops) add_loop();
    add_output(values_.back());
    if (below(2) == 0) add_output(table_);
    std::vector<std::int64_t> numbers(kRows * kWidth);
    for (std::int64_t& number : numbers) number = below(2001) - 1000;
    return {std::move(graph_), {std::move(numbers)}};
  }

 private:
  enum class Read : std::uint8_t { Recent, Input, Table, Earlier, Number, Count };
  enum class Work : std::uint8_t { Add, Multiply, Write, Shift, Sort, Sum, Count };

  struct Operand {
    Read read;
    std::int64_t start;
    std::int64_t stride;
    bool is_flipped;
  };
  struct Line {
    Work work;
    Operand a;
    Operand b;
  };

  std::int64_t below(std::int64_t count) {
    return static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(count));
  }
  void add_output(const NodePtr& node) { graph_.outputs.push_back({node}); }
  static std::int64_t wrapped(std::int64_t index, std::int64_t size) { return index - floor_div(index, size) * size; }

  Operand new_operand(Read read, std::int64_t lines) {
    const std::int64_t reach = read != Read::Recent ? 4 : lines * (below(8) == 0 ? 40 : 2);
    return {read, below(reach), below(4) - 1, below(6) == 0};
  }
  Line new_line(std::int64_t lines) {
    const auto work = static_cast<Work>(below(static_cast<std::int64_t>(Work::Count)));
    const auto read = static_cast<Read>(below(static_cast<std::int64_t>(Read::Count)));
    return {work, new_operand(Read::Recent, below(2) == 0 ? 1 : lines), new_operand(read, lines)};
  }

  NodePtr value_of(const Operand& operand, std::int64_t step, std::int64_t earlier_lines) {
    const std::int64_t place = operand.start + operand.stride * step;
    NodePtr value = constant(kType, {1, kWidth}, static_cast<Bits>(place % 3));
    if (operand.read == Read::Recent) value = values_.end()[-std::min(operand.start + 1, std::ssize(values_))];
    if (operand.read == Read::Input) value = slice(input_, 0, wrapped(place, kRows), 1);
    if (operand.read == Read::Table) value = slice(table_, 0, wrapped(step - operand.start, kRows), 1);
    if (operand.read == Read::Earlier)
      value = values_.begin()[wrapped(place * earlier_lines + operand.start, earlier_)];
    return operand.is_flipped ? slice(value, 1, kWidth - 1, kWidth, -1) : value;
  }

  NodePtr result_of(Work work, const NodePtr& a, const NodePtr& b, std::int64_t step) {
    if (work == Work::Shift) return concatenate({slice(a, 1, 1, kWidth - 1), slice(b, 1, 0, 1)}, 1);
    const NodePtr left = work == Work::Sort       ? sort(a, kWidth, false)[static_cast<std::size_t>(sorted_result_)]
                         : work == Work::Sum      ? broadcast(reduce(Combiner::Sum, a, {1}), a->shape)
                         : work == Work::Multiply ? elementwise(Op::Mul, {a, constant(kType, a->shape, 3)})
                                                  : a;
    NodePtr result = elementwise(Op::Sub, {left, b});
    if (work == Work::Write) {
      table_ = overwrite(table_, slice(result, 1, margin_, kWidth - margin_), {{step % kRows, margin_}, {1, 1}});
    }
    return result;
  }

  void add_loop() {
    const std::int64_t count = 1 + below(4);
    std::vector<Line> lines(static_cast<std::size_t>(count));
    for (Line& line : lines) line = new_line(count);
    const Line rare = new_line(count);
    const std::int64_t steps = below(4) == 0 ? 250 : 12 + below(50);
    const std::int64_t rare_period = below(2) == 0 ? steps * 2 : 2 + below(20);
    const std::int64_t odd_step = below(3) == 0 ? steps - 1 - below(3) : below(3 * steps);
    const std::int64_t earlier_lines = std::exchange(lines_, count);
    earlier_ = std::ssize(values_);
    for (std::int64_t step = 0; step < steps; ++step) {
      const auto add = [&](const Line& line) {
        const NodePtr a = value_of(line.a, step, earlier_lines);
        values_.push_back(result_of(line.work, a, value_of(line.b, step, earlier_lines), step));
      };
      for (const Line& line : lines) add(step == odd_step && below(2) == 0 ? new_line(count) : line);
      if (step % rare_period == rare_period - 1) add(rare);
    }
    for (std::int64_t more = below(3); more > 0; --more)
      add_output(values_.end()[-1 - below(below(2) == 0 ? 6 : steps)]);
    for (std::int64_t lists = below(3); lists > 0; --lists) add_list(count * (1 + below(2)));
  }

  void add_list(std::int64_t stride) {
    const std::int64_t width = below(2) == 0 ? 1 : kWidth;
    std::vector<NodePtr> items;
    for (std::int64_t i = earlier_ + below(6); i < std::ssize(values_); i += stride) {
      items.push_back(slice(values_.begin()[i], 1, kWidth - width, width));
    }
    if (below(3) == 0) std::ranges::reverse(items);
    add_output(concatenate(items, static_cast<std::size_t>(below(2))));
  }

  std::mt19937_64 random_;
  const std::int64_t margin_ = below(2);
  const std::int64_t sorted_result_ = below(2);
  const NodePtr input_ = input(kType, {kRows, kWidth}, {0, 0, {kWidth, 1}});
  NodePtr table_ = below(2) == 0 ? input_ : constant(kType, {kRows, kWidth}, 0);
  std::vector<NodePtr> values_{slice(input_, 0, 7, 1)};
  /// The values from before the loop that is being built, and the lines of the last loop.
  std::int64_t earlier_ = 1;
  std::int64_t lines_ = 1;
  Graph graph_;
};

}  // namespace

TEST_CASE("Irregular loops are rolled into graphs that mean the same", "[meaning]") {
  std::int64_t graphs = 0;
  std::int64_t with_loops = 0;
  for (const std::uint64_t seed : seeds(600)) {
    INFO("seed " << seed);
    const RandomGraph unrolled = IrregularLoops(seed).build();
    const RandomGraph rolled{roll_loops(unrolled.graph), unrolled.inputs};
    verify(IndexedGraph(rolled.graph));
    CHECK((run_on(rolled, Device::reference()) == run_on(unrolled, Device::reference())));
    ++graphs;
    if (!loops_of(rolled.graph).empty()) ++with_loops;
  }
  CHECK(2 * with_loops >= graphs);
}

}  // namespace weft::testing
