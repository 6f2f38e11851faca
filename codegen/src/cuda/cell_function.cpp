#include "cuda/cell_function.h"

#include <engine/check.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "cuda/body_writer.h"
#include "cuda/tuning.h"

namespace weft::codegen::cuda {
namespace {

using Kind = Mapping::Kind;

/// The loops around a body. Threads take the points of the parallel axes by number, the last axis counting fastest.
class LoopWriter {
 public:
  LoopWriter(const engine::Code& code, const Mapping& mapping, SourceWriter& out)
      : code_(code), mapping_(mapping), out_(out), body_(code, mapping, out) {
    for (std::size_t axis = 0; axis < code.axes.size(); ++axis) {
      if (mapping.kind == Kind::Free || (axis != mapping.axis && code.axes[axis] == engine::AxisKind::Parallel)) {
        parallel_.push_back(axis);
      } else if (axis != mapping.axis) {
        reduced_.push_back(axis);
      }
    }
  }

  void write_free() {
    count_items();
    out_.line("if (crew.rank >= items) return;");
    std::vector<std::string> radices;
    radices.reserve(parallel_.size());
    for (const std::size_t axis : parallel_) radices.push_back(fmt::format("n{}", axis));
    out_.line("#pragma unroll 1");
    out_.open(fmt::format("for (Odometer<{}> item({{{}}}, crew); item.is_in_range(); item.advance())", radices.size(),
                          fmt::join(radices, ", ")));
    for (const std::size_t axis : parallel_) {
      out_.line("const Index i{0} = {1}::start(r{0}, item.digits[{0}]);", axis, hands(axis));
    }
    out_.line("const Index left = r{0}.end - i{0};", mapping_.axis);
    if (mapping_.spacing > 1 && std::ssize(code_.instructions) <= kMaxInstructionsWrittenTwice) write_whole_round();
    body_.write_instructions();
    out_.close();
  }

  void write_with_state() {
    ensure(code_.axes[mapping_.axis] == engine::AxisKind::Reduced || reduced_.empty(),
           "a GPU cannot reduce across a swept axis");
    out_.line("const {};", mapping_.kind == Kind::Team ? "Team walker(cell.team)" : "Alone walker{}");
    count_items();
    out_.open("for (Index first = 0; first < items; first += walker.rows_at_once())");
    out_.line("Index rest = first + walker.row();");
    // A team's barriers and shuffles need the threads that have no row too.
    out_.line("const bool has_row = rest < items;");
    if (mapping_.kind == Kind::Alone) out_.line("if (!has_row) break;");
    find_point();
    body_.start_reductions();
    for (const std::size_t axis : reduced_) {
      out_.open(fmt::format("for (Index i{0} = r{0}.begin; i{0} < r{0}.end; ++i{0})", axis));
    }
    write_walk();
    for (std::size_t k = 0; k < reduced_.size(); ++k) out_.close();
    body_.finish_reductions();
    out_.close();
  }

 private:
  [[nodiscard]] std::string hands(std::size_t axis) const {
    if (axis == mapping_.axis) return fmt::format("Hands<{}, {}>", mapping_.depth, mapping_.spacing);
    return fmt::format("Hands<{}, 1>", axis + 1 == code_.axes.size() ? mapping_.width : 1);
  }

  /// A test around each access would cost a short code more than its work, and only a row's last round needs them.
  void write_whole_round() {
    Mapping whole = mapping_;
    whole.is_ragged = false;
    out_.open(fmt::format("if ({0}::is_in_whole_round(r{1}, item.digits[{1}]))", hands(mapping_.axis), mapping_.axis));
    BodyWriter(code_, whole, out_).write_instructions();
    out_.line("continue;");
    out_.close();
  }

  void count_items() {
    std::string product = "1";
    for (const std::size_t axis : parallel_) {
      out_.line("const Index n{0} = {1}::count(r{0});", axis, hands(axis));
      product += fmt::format(" * n{}", axis);
    }
    out_.line("const Index items = {};", product);
  }

  void find_point() {
    for (std::size_t k = parallel_.size(); k-- > 0;) {
      const std::size_t axis = parallel_[k];
      out_.line("const Index i{0} = {1}::start(r{0}, {2});", axis, hands(axis),
                k == 0 ? "rest" : fmt::format("take(rest, n{})", axis));
    }
  }

  void write_walk() {
    const std::size_t axis = mapping_.axis;
    body_.start_scans();
    out_.line("#pragma unroll 1");
    out_.open(fmt::format("for (Index at = r{0}.begin; at < r{0}.end; at += walker.size * {1})", axis, mapping_.depth));
    out_.line("const Index i{} = at + walker.place * {};", axis, mapping_.depth);
    out_.line("const Index left = has_row ? r{0}.end - i{0} : 0;", axis);
    body_.write_instructions();
    out_.close();
  }

  const engine::Code& code_;
  const Mapping& mapping_;
  SourceWriter& out_;
  BodyWriter body_;
  std::vector<std::size_t> parallel_;
  /// Without the mapping's axis.
  std::vector<std::size_t> reduced_;
};

void write_record(const engine::Code& code, const Mapping& mapping, std::size_t number, SourceWriter& out) {
  out.open(fmt::format("struct Cell{}", number));
  out.line("Axis axes[{}];", code.axes.size());
  out.line("Pointer pointers[{}];", code.streams.size());
  out.line("int64 arguments[{}];", argument_count(code));
  if (mapping.kind == Kind::Team) out.line("TeamShape team;");
  out.close(";\n");
}

}  // namespace

std::size_t argument_count(const engine::Code& code) {
  std::int64_t highest = 0;
  const auto note = [&](engine::Parameter parameter) {
    if (parameter.is_argument) highest = std::max(highest, parameter.value);
  };
  for (const auto& stream : code.streams) std::ranges::for_each(stream.strides, note);
  for (const auto& instruction : code.instructions) {
    std::ranges::for_each(instruction.factors, note);
    for (const engine::Parameter parameter : {instruction.offset, instruction.begin, instruction.end}) note(parameter);
  }
  return static_cast<std::size_t>(highest) + 1;
}

void write_cell_function(const engine::Code& code, const Mapping& mapping, std::size_t number, SourceWriter& out) {
  write_record(code, mapping, number, out);
  out.open(fmt::format("DEVICE void run(const Cell{}& cell, const Tile& tile, Crew crew, Fault* fault)", number));
  // Most threads have nothing to do in the narrow cells at an edge, and find that out at once.
  if (mapping.kind == Kind::Free && mapping.depth == 1) out.line("if (crew.rank >= most_points(cell.axes)) return;");
  for (std::size_t axis = 0; axis < code.axes.size(); ++axis) {
    out.line("const Range r{0} = tile.clip(cell.axes[{0}]);", axis);
    out.line("if (r{}.size() <= 0) return;", axis);
  }
  for (std::size_t k = 0; k < code.streams.size(); ++k) {
    out.line("auto* const s{0} = tile.{1}<{2}>(cell.pointers[{0}]);", k, mapping.is_scratch[k] ? "scratch" : "global",
             name_of(code.streams[k].dtype));
  }
  LoopWriter loops(code, mapping, out);
  mapping.kind == Kind::Free ? loops.write_free() : loops.write_with_state();
  out.close("\n");
}

}  // namespace weft::codegen::cuda
