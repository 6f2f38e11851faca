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

constexpr std::int64_t kLineBytes = 64;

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

/// Reductions stay in registers inside this many loops, since all the others are reduced.
std::size_t find_accumulation_depth(const engine::Code& code) {
  std::size_t depth = code.axes.size();
  while (depth > 0 && code.axes[depth - 1] == AxisKind::Reduced) --depth;
  return depth;
}

class Loops {
 public:
  Loops(const Source& source, llvm::Module& module)
      : b(module, source.isa),
        source_(source),
        code_(*source.code),
        last_(code_.axes.size() - 1),
        depths_(find_depths(code_)),
        accumulation_depth_(find_accumulation_depth(code_)),
        frame_(b, b.begin_function(kRoutineName, b.getVoidTy(), b.getPtrTy())->getArg(0)),
        box_(frame_.box(code_.axes.size())),
        states_(b, code_, box_, frame_.state(), frame_.shares_sweep()),
        instructions_(b, source, frame_, states_),
        row_addresses_(code_.instructions.size()) {}

  void emit() {
    Values pointers;
    for (std::size_t stream = 0; stream < code_.streams.size(); ++stream) pointers.push_back(frame_.pointer(stream));
    place_panels();
    const std::vector<Value*> unknown(code_.instructions.size());
    emit_nest({.is_first = frame_.starts_reductions(), .values = unknown, .vectors = unknown}, pointers);
    b.CreateRetVoid();
  }

 private:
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
    for (const ValueId id : source_.transposed_loads) {
      const std::size_t stream = code_.instructions[id].stream;
      Value* stride = frame_.number(code_.streams[stream].strides[last_]);
      memory = panels_.try_emplace(id, b, element_of(stream), memory, box_[last_ - 1], box_[last_], stride)
                   .first->second.end();
    }
  }

  Value* address_in_row(ValueId id, Value* index) {
    if (row_addresses_[id] == nullptr) return nullptr;
    if (panels_.contains(id)) return b.CreateGEP(element_of(code_.instructions[id].stream), row_addresses_[id], index);
    return advanced(row_addresses_[id], code_.instructions[id].stream, last_, index);
  }

  /// Emits all that lies inside the point's loops.
  void emit_nest(Point at, const Values& pointers) {
    const std::size_t axis = at.indices.size();
    const auto accumulates_here = [&](ValueId id) {
      return axis == accumulation_depth_ && code_.instructions[id].opcode == Opcode::Reduce;
    };
    for (const ValueId id : ids()) {
      if (depths_[id] == axis) instructions_.emit(id, at, address_of(id, pointers));
      if (accumulates_here(id)) instructions_.begin_reduction(id);
    }
    states_.before_loop(axis);
    if (axis == last_) {
      emit_row(at, pointers);
    } else {
      emit_outer_loop(at, pointers);
    }
    states_.after_loop(axis);
    for (const ValueId id : llvm::make_filter_range(ids(), accumulates_here)) {
      instructions_.finish_reduction(id, at, address_of(id, pointers));
    }
  }

  void emit_outer_loop(const Point& outside, const Values& pointers) {
    const std::size_t axis = outside.indices.size();
    b.loop(box_[axis].begin, box_[axis].end, 1, [&](Value* index) {
      Point at = outside;
      at.indices.push_back(index);
      if (code_.axes[axis] == AxisKind::Reduced) {
        at.is_first = b.CreateAnd(at.is_first, b.CreateICmpEQ(index, box_[axis].begin));
      }
      states_.move_to(axis, index);
      Values inner;
      for (const auto [stream, pointer] : llvm::enumerate(pointers))
        inner.push_back(advanced(pointer, stream, axis, index));
      emit_nest(std::move(at), inner);
    });
  }

  void emit_row(const Point& row, const Values& pointers) {
    for (const ValueId id : ids()) row_addresses_[id] = depths_[id] > last_ ? address_of(id, pointers) : nullptr;
    for (auto& [id, panel] : panels_) row_addresses_[id] = panel.enter_row(row.indices.back(), row_addresses_[id]);
    const Range range = box_[last_];
    const auto emit_masked = [&](Value* index) { emit_vectors(row, index, 1, b.lanes_before(range.end, index)); };
    // A test of the position marks a short edge, which does not repay a second copy of the body.
    if (llvm::any_of(code_.instructions,
                     [&](const auto& x) { return x.opcode == Opcode::Within && x.axis == last_; })) {
      return b.loop(range.begin, range.end, b.lanes, emit_masked);
    }
    Value* rest = end_of_groups(range, 1);
    b.when(b.CreateICmpSLT(range.begin, rest), [&] { emit_whole_vectors(row, {range.begin, rest}); });
    b.when(b.CreateICmpSLT(rest, range.end), [&] { emit_masked(rest); });
  }

  Value* end_of_groups(Range range, std::int64_t vectors) {
    return b.CreateSub(range.end, b.CreateURem(b.CreateSub(range.end, range.begin), b.int64(vectors * b.lanes)));
  }

  void emit_whole_vectors(const Point& row, Range range) {
    const auto uncached =
        llvm::make_filter_range(ids(), [&](ValueId id) { return instructions_.is_uncached(code_.instructions[id]); });
    for (const ValueId id : uncached) instructions_.begin_uncached_row(id, address_in_row(id, range.begin));

    const auto emit_groups = [&](Value* begin, Value* end, std::int64_t vectors) {
      b.when(b.CreateICmpSLT(begin, end), [&] {
        b.loop(begin, end, vectors * b.lanes, [&](Value* index) { emit_vectors(row, index, vectors, nullptr); });
      });
    };
    Value* singles = range.begin;
    if (source_.interleaved_vectors > 1) {
      singles = end_of_groups(range, source_.interleaved_vectors);
      emit_groups(range.begin, singles, source_.interleaved_vectors);
    }
    emit_groups(singles, range.end, 1);

    for (const ValueId id : uncached) instructions_.finish_uncached_row(id, address_in_row(id, range.end));
  }

  void emit_vectors(const Point& row, Value* index, std::int64_t count, Value* mask) {
    for (const std::size_t stream : source_.prefetched_streams) prefetch(stream, index, count);
    std::vector<Point> points(static_cast<std::size_t>(count), row);
    for (const auto [k, at] : llvm::enumerate(points)) {
      at.indices.push_back(b.CreateNSWAdd(index, b.getInt64(k * b.lanes)));
      at.mask = mask;
    }
    for (const ValueId id : ids()) {
      if (depths_[id] <= last_) continue;
      for (Point& at : points) instructions_.emit(id, at, address_in_row(id, at.indices.back()));
    }
  }

  /// A stream's loads are near one another, so the first stands for all.
  void prefetch(std::size_t stream, Value* index, std::int64_t vectors) {
    constexpr unsigned kRead = 0, kIntoL2 = 2, kData = 1;
    const ValueId id = *llvm::find_if(ids(), [&](ValueId other) {
      return row_addresses_[other] != nullptr && code_.instructions[other].stream == stream;
    });
    Value* ahead = advanced(b.byte_offset(row_addresses_[id], frame_.lookahead(stream)), stream, last_, index);
    const std::int64_t stride = code_.streams[stream].strides.back().value;
    const std::int64_t bytes = vectors * stride * instructions_.vector_bytes(code_.instructions[id]);
    for (std::int64_t offset = 0; offset < bytes; offset += kLineBytes) {
      b.CreateIntrinsic(b.getVoidTy(), llvm::Intrinsic::prefetch,
                        {b.byte_offset(ahead, offset), b.getInt32(kRead), b.getInt32(kIntoL2), b.getInt32(kData)});
    }
  }

  Builder b;
  const Source& source_;
  const engine::Code& code_;
  const std::size_t last_;
  const std::vector<std::size_t> depths_;
  const std::size_t accumulation_depth_;
  FrameReader frame_;
  const std::vector<Range> box_;
  States states_;
  Instructions instructions_;
  /// For each access in the inner loop, its address at index 0.
  std::vector<Value*> row_addresses_;
  std::map<ValueId, Panel> panels_;
};

}  // namespace

void emit_routine(const Source& source, llvm::Module& module) { Loops(source, module).emit(); }

}  // namespace weft::codegen::cpu
