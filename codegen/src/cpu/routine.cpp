// The loop nest. Loops follow the order of the axes, and the last one takes a vector of points at a time, with a
// masked vector at the end. Each value is computed in the outermost loop that it can be, as a scalar unless that is
// the last.
#include "cpu/routine.h"

#include <llvm/ADT/Sequence.h>

#include "cpu/instructions.h"
#include "cpu/panel.h"

namespace weft::codegen::cpu {
namespace {

using engine::AxisKind;
using engine::Opcode;
using engine::ValueId;

/// How many loops must lie around each instruction.
std::vector<std::size_t> find_depths(const engine::Code& code) {
  std::vector<std::size_t> depths;
  for (const Instruction& instruction : code.instructions) {
    std::size_t depth = instruction.guard == engine::kNoGuard ? 0 : depths[instruction.guard];
    for (const ValueId operand : instruction.operands) depth = std::max(depth, depths[operand]);
    if (instruction.opcode == Opcode::Index) depth = loops_around(instruction.factors);
    if (instruction.opcode == Opcode::Within) depth = instruction.axis + 1;
    if (instruction.opcode == Opcode::Load) {
      depth = std::max(depth, loops_around(code.streams[instruction.stream].strides));
    }
    depths.push_back(instruction.writes() || instruction.carries_state() ? code.axes.size() : depth);
  }
  return depths;
}

class Loops {
 public:
  Loops(const Source& source, llvm::Module& module)
      : b(module, source),
        source_(source),
        code_(*source.code),
        last_(code_.axes.size() - 1),
        depths_(find_depths(code_)),
        frame_(b, b.begin_function(kRoutineName, b.getVoidTy(), b.getPtrTy())->getArg(0)),
        box_(read_box()),
        states_(b, source, box_, frame_.state(), frame_.shares_sweep()),
        reductions_(b, code_, frame_, box_),
        instructions_(b, source, frame_, states_, reductions_) {}

  void emit() {
    Values pointers;
    for (std::size_t stream = 0; stream < code_.streams.size(); ++stream) pointers.push_back(frame_.pointer(stream));
    place_panels();
    if (source_.has_short_rows) short_row_ = b.lanes_before(box_[last_].end, box_[last_].begin);
    const std::vector<Value*> unknown(code_.instructions.size());
    emit_nest({.is_first = frame_.starts_reductions(), .values = unknown, .vectors = unknown}, pointers);
    b.CreateRetVoid();
  }

 private:
  /// A point of the outer loops, and for each access in the inner loop its address at index 0.
  struct Row {
    Point at;
    std::vector<Value*> addresses;
  };

  std::vector<Range> read_box() {
    std::vector<Range> box = frame_.box(code_.axes.size());
    if (source_.has_short_rows) box.back().begin = b.int64(0);
    return box;
  }

  [[nodiscard]] auto ids() const { return llvm::seq(code_.instructions.size()); }
  Type* element_of(std::size_t stream) { return b.stored_type_of(code_.streams[stream].dtype); }

  Value* advanced(Value* pointer, std::size_t stream, std::size_t axis, Value* index) {
    return b.CreateGEP(element_of(stream), pointer, frame_.times(code_.streams[stream].strides[axis], index));
  }

  Value* address_of(ValueId id, const Values& pointers) {
    const Instruction& instruction = code_.instructions[id];
    if (!instruction.accesses_memory()) return nullptr;
    return b.CreateGEP(element_of(instruction.stream), pointers[instruction.stream], frame_.number(instruction.offset));
  }

  void place_panels() {
    Value* memory = frame_.panels();
    for (const ValueId id : source_.transposed_accesses) {
      const std::size_t stream = code_.instructions[id].stream;
      const auto& strides = code_.streams[stream].strides;
      memory = panels_
                   .try_emplace(id, b, element_of(stream), memory, box_[last_ - 1], box_[last_],
                                frame_.number(strides[last_ - 1]), frame_.number(strides[last_]))
                   .first->second.end();
    }
  }

  Value* address_in_row(const Row& row, ValueId id, Value* index) {
    Value* start = row.addresses[id];
    if (start == nullptr) return nullptr;
    if (panels_.contains(id)) return b.CreateGEP(element_of(code_.instructions[id].stream), start, index);
    return advanced(start, code_.instructions[id].stream, last_, index);
  }

  /// Emits all that lies inside the point's loops.
  void emit_nest(Point at, const Values& pointers) {
    const std::size_t axis = at.indices.size();
    const auto accumulates_here = [&](ValueId id) {
      return axis == reductions_.register_depth() && code_.instructions[id].opcode == Opcode::Reduce;
    };
    for (const ValueId id : ids()) {
      if (depths_[id] == axis) instructions_.emit(id, at, address_of(id, pointers));
      if (accumulates_here(id)) reductions_.begin(id, at);
    }
    states_.before_loop(axis);
    if (axis == last_) {
      fill_panels(at, pointers);
      emit_rows(row_at(at, pointers));
      reductions_.end_row();
    } else {
      emit_outer_loop(at, pointers);
    }
    states_.after_loop(axis);
    for (const ValueId id : llvm::make_filter_range(ids(), accumulates_here)) {
      reductions_.finish(id, at, address_of(id, pointers));
    }
  }

  void emit_outer_loop(const Point& outside, const Values& pointers) {
    const std::size_t axis = outside.indices.size();
    const auto enter = [&](Value* index) {
      Point at = outside;
      at.indices.push_back(index);
      if (code_.axes[axis] == AxisKind::Reduced) {
        at.is_first = b.CreateAnd(at.is_first, b.CreateICmpEQ(index, box_[axis].begin));
      }
      states_.move_to(axis, index);
      Values inner;
      for (const auto [stream, pointer] : llvm::enumerate(pointers))
        inner.push_back(advanced(pointer, stream, axis, index));
      return std::pair(std::move(at), inner);
    };
    const auto emit_one = [&](Value* index) {
      auto [at, inner] = enter(index);
      emit_nest(std::move(at), inner);
    };
    if (axis + 1 < last_ || source_.joint_rows == 1) return b.loop(box_[axis].begin, box_[axis].end, 1, emit_one);

    const std::int64_t strands = std::max<std::int64_t>(code_.width_of(Opcode::Reduce), 1);
    const auto emit_joint = [&](Value* first) {
      std::vector<Row> rows;
      for (std::int64_t k = 0; k < source_.joint_rows; ++k) {
        auto [at, inner] = enter(b.CreateNSWAdd(first, b.int64(k * strands)));
        for (const ValueId id : ids()) {
          if (depths_[id] == last_) instructions_.emit(id, at, address_of(id, inner));
        }
        if (k == 0) fill_panels(at, inner);
        rows.push_back(row_at(std::move(at), inner));
      }
      emit_rows(rows);
    };
    Value* singles = b.end_of_groups(box_[axis], source_.joint_rows * strands);
    b.loop_if_any({box_[axis].begin, singles}, source_.joint_rows * strands, [&](Value* first) {
      if (strands == 1) return emit_joint(first);
      b.loop(first, b.CreateNSWAdd(first, b.int64(strands)), 1, emit_joint);
    });
    b.loop_if_any({singles, box_[axis].end}, 1, emit_one);
  }

  void fill_panels(const Point& at, const Values& pointers) {
    for (auto& [id, panel] : panels_) panel.fill_if_due(at.indices.back(), address_of(id, pointers));
  }

  Row row_at(Point at, const Values& pointers) {
    Row row{std::move(at), {}};
    for (const ValueId id : ids()) row.addresses.push_back(depths_[id] > last_ ? address_of(id, pointers) : nullptr);
    for (auto& [id, panel] : panels_) row.addresses[id] = panel.row_address(row.at.indices.back());
    return row;
  }

  void emit_rows(ArrayRef<Row> rows) {
    const Range range = box_[last_];
    const auto emit_masked = [&](Value* index) { emit_vectors(rows, index, 1, b.lanes_before(range.end, index)); };
    if (source_.has_short_rows) return emit_vectors(rows, range.begin, 1, short_row_);
    // A test of the position marks a short edge, which does not repay a second copy of the body.
    if (llvm::any_of(code_.instructions, [&](const auto& x) {
          return x.opcode == Opcode::Within && (x.axis == last_ || (x.axis == code_.sweep && code_.recurs()));
        })) {
      return b.loop(range.begin, range.end, b.lanes, emit_masked);
    }
    Value* rest = b.end_of_groups(range, b.lanes);
    b.when(b.CreateICmpSLT(range.begin, rest), [&] { emit_whole_vectors(rows, {range.begin, rest}); });
    b.when(b.CreateICmpSLT(rest, range.end), [&] { emit_masked(rest); });
  }

  /// Joint rows are short or have no stores, so an uncached one belongs to the only row.
  void emit_whole_vectors(ArrayRef<Row> rows, Range range) {
    const auto uncached =
        llvm::make_filter_range(ids(), [&](ValueId id) { return instructions_.is_uncached(code_.instructions[id]); });
    for (const ValueId id : uncached) {
      instructions_.begin_uncached_row(
          id, {address_in_row(rows[0], id, range.begin), address_in_row(rows[0], id, range.end)});
    }

    const auto emit_groups = [&](Range part, std::int64_t vectors) {
      b.loop_if_any(part, vectors * b.lanes, [&](Value* index) { emit_vectors(rows, index, vectors, nullptr); });
    };
    Value* singles = range.begin;
    if (source_.interleaved_vectors > 1) {
      singles = b.end_of_groups(range, source_.interleaved_vectors * b.lanes);
      emit_groups({range.begin, singles}, source_.interleaved_vectors);
    }
    emit_groups({singles, range.end}, 1);

    for (const ValueId id : uncached) instructions_.finish_uncached_row(id);
  }

  /// Where any order will do, only one step for several vectors has to wait for the accumulator.
  [[nodiscard]] bool joins_vectors_first(const Instruction& instruction) const {
    return instruction.opcode == Opcode::Reduce && instruction.width == 0 && code_.axes[last_] == AxisKind::Reduced;
  }

  void emit_vectors(ArrayRef<Row> rows, Value* index, std::int64_t count, Value* mask) {
    for (const Row& row : rows) {
      instructions_.prefetch(count, [&](ValueId id) { return address_in_row(row, id, index); });
    }
    // For each vector, its point in each row.
    std::vector<std::vector<Point>> columns(static_cast<std::size_t>(count));
    for (std::int64_t k = 0; k < count; ++k) {
      for (const Row& row : rows) {
        Point& at = columns[static_cast<std::size_t>(k)].emplace_back(row.at);
        at.indices.push_back(b.CreateNSWAdd(index, b.int64(k * b.lanes)));
        at.mask = mask;
      }
    }
    for (const ValueId id : ids()) {
      if (depths_[id] <= last_) continue;
      if (joins_vectors_first(code_.instructions[id])) {
        std::vector<Point> terms;
        terms.reserve(columns.size());
        for (const std::vector<Point>& column : columns) terms.push_back(column[0]);
        instructions_.accumulate(id, terms, address_in_row(rows[0], id, index));
        continue;
      }
      std::vector<Point*> points;
      Values addresses;
      for (std::vector<Point>& column : columns) {
        Value* position = column[0].indices.back();
        if (code_.instructions[id].opcode == Opcode::Reduce) {
          instructions_.accumulate(id, column, address_in_row(rows[0], id, position));
          continue;
        }
        for (const auto [row, at] : llvm::zip(rows, column)) {
          points.push_back(&at);
          addresses.push_back(address_in_row(row, id, position));
        }
      }
      if (!points.empty()) instructions_.emit(id, points, addresses);
    }
  }

  Builder b;
  const Source& source_;
  const engine::Code& code_;
  const std::size_t last_;
  const std::vector<std::size_t> depths_;
  FrameReader frame_;
  const std::vector<Range> box_;
  States states_;
  Reductions reductions_;
  Instructions instructions_;
  std::map<ValueId, Panel> panels_;
  /// The mask of every row, if they are short.
  Value* short_row_ = nullptr;
};

}  // namespace

void emit_routine(const Source& source, llvm::Module& module) { Loops(source, module).emit(); }

}  // namespace weft::codegen::cpu
