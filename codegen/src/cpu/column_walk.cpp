// The loop nest in the other order: a few vectors of columns at a time go down the deep axes, which are the sweep or
// the reduced ones. Their states or totals stay in registers all the way.
//
//   for each row, for each block of columns: begin; for each step: the body; finish
#include "cpu/column_walk.h"

#include <llvm/ADT/Sequence.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Support/SaveAndRestore.h>

#include <set>

#include "cpu/folds.h"
#include "cpu/instructions.h"
#include "cpu/step_panels.h"

namespace weft::codegen::cpu {
namespace {

using engine::Opcode;
using engine::ValueId;

/// Whether each instruction's value changes along the axes that `counts` picks.
std::vector<bool> find_varying(const engine::Code& code, function_ref<bool(std::size_t)> counts) {
  const auto moves = [&](const std::vector<engine::Parameter>& factors) {
    return llvm::any_of(llvm::seq(factors.size()),
                        [&](std::size_t axis) { return counts(axis) && !factors[axis].is(0); });
  };
  std::vector<bool> varies;
  varies.reserve(code.instructions.size());
  for (const Instruction& x : code.instructions) {
    varies.push_back(x.writes() || x.carries_state() || (x.guard != engine::kNoGuard && varies[x.guard]) ||
                     llvm::any_of(x.operands, [&](ValueId operand) { return varies[operand]; }) ||
                     (x.opcode == Opcode::Index && moves(x.factors)) ||
                     (x.opcode == Opcode::Within && counts(x.axis)) ||
                     (x.opcode == Opcode::Load && moves(code.streams[x.stream].strides)));
  }
  return varies;
}

class ColumnWalk {
 public:
  ColumnWalk(const Source& source, llvm::Module& module)
      : b(module, source),
        source_(source),
        code_(*source.code),
        last_(code_.axes.size() - 1),
        has_sweep_(llvm::any_of(code_.instructions, [](const Instruction& x) { return x.carries_state(); })),
        frame_(b, b.begin_function(kRoutineName, b.getVoidTy(), b.getPtrTy())->getArg(0)),
        box_(frame_.box(code_.axes.size())),
        states_(b, source, box_, frame_.state(), frame_.shares_sweep()),
        reductions_(b, code_, frame_, box_),
        instructions_(b, source, frame_, states_, reductions_),
        panels_(b, source, frame_) {
    for (std::size_t axis = 0; axis < last_; ++axis) {
      const bool is_deep = has_sweep_ ? axis == code_.sweep : code_.axes[axis] == engine::AxisKind::Reduced;
      (is_deep ? deep_axes_ : outer_axes_).push_back(axis);
    }
    is_deep_ = find_varying(code_, [&](std::size_t axis) { return llvm::is_contained(deep_axes_, axis); });
    has_lanes_ = find_varying(code_, [&](std::size_t axis) { return axis == last_; });
  }

  void emit() {
    Values corner;
    for (const Range range : box_) corner.push_back(range.begin);
    emit_outer(outer_axes_, corner);
    b.CreateRetVoid();
  }

 private:
  /// One vector.
  struct Column {
    Point at;
    /// For each stream, at the row's first vector and at 0 on the deep axes.
    Values starts;
    std::int64_t lane = 0;
    /// By the slot of a state, or the position of a Scan or a Reduce.
    std::map<std::size_t, llvm::AllocaInst*> registers = {};
  };
  using Block = std::vector<Column>;

  [[nodiscard]] auto ids() const { return llvm::seq(code_.instructions.size()); }

  /// Takes `size` positions at a time while there are that many, and returns where that ends.
  Value* in_groups(Range range, std::int64_t size, function_ref<void(Value*)> body) {
    Value* end = b.end_of_groups(range, size);
    b.loop_if_any({range.begin, end}, size, body);
    return end;
  }

  void emit_outer(ArrayRef<std::size_t> axes, Values indices) {
    if (axes.empty()) return emit_row(indices);
    b.loop_if_any(box_[axes[0]], 1, [&](Value* index) {
      indices[axes[0]] = index;
      emit_outer(axes.drop_front(), indices);
    });
  }

  void emit_row(const Values& row) {
    Range rest = box_[last_];
    if (source_.has_one_lane) return emit_block(row, rest.begin, 1, nullptr);
    for (const std::int64_t vectors : std::set<std::int64_t, std::greater<>>{source_.interleaved_vectors, 1}) {
      rest.begin = in_groups(rest, vectors * b.lanes, [&](Value* first) { emit_block(row, first, vectors, nullptr); });
    }
    b.when(b.CreateICmpSLT(rest.begin, rest.end),
           [&] { emit_block(row, rest.begin, 1, b.lanes_before(rest.end, rest.begin)); });
  }

  void emit_block(Values indices, Value* first, std::int64_t vectors, Value* mask) {
    Block block;
    const std::vector<Value*> unknown(code_.instructions.size());
    indices[last_] = first;
    Values starts;
    for (std::size_t stream = 0; stream < code_.streams.size(); ++stream) {
      starts.push_back(
          advanced(advanced(frame_.pointer(stream), stream, outer_axes_, indices), stream, last_, indices));
    }
    for (std::int64_t lane = 0; lane < vectors * b.lanes; lane += b.lanes) {
      indices[last_] = b.CreateNSWAdd(first, b.int64(lane));
      block.push_back({{.indices = indices, .mask = mask, .values = unknown, .vectors = unknown}, starts, lane});
    }
    for (const ValueId id : ids()) {
      if (!is_deep_[id]) emit(id, block);
    }
    for (Column& column : block) begin(column);
    Value* columns = mask != nullptr ? b.CreateSub(box_[last_].end, first) : b.int64(vectors * b.lanes);
    if (code_.recurs()) {
      panels_.in_rounds(box_[code_.sweep], block[0].starts, columns, [&](Range steps) {
        b.loop(steps.begin, steps.end, 1, [&](Value* step) { emit_deep(block, deep_axes_, step); });
      });
    } else {
      emit_deep(block, deep_axes_, nullptr);
    }
    for (Column& column : block) finish(column);
  }

  /// `index` is that of the first of the axes, if its loop is open already.
  void emit_deep(Block block, ArrayRef<std::size_t> axes, Value* index) {
    if (!axes.empty() && index == nullptr) {
      return b.loop(box_[axes[0]].begin, box_[axes[0]].end, 1, [&](Value* at) { emit_deep(block, axes, at); });
    }
    if (!axes.empty()) {
      for (Column& column : block) column.at.indices[axes[0]] = index;
      return emit_deep(std::move(block), axes.drop_front(), nullptr);
    }
    instructions_.prefetch(std::ssize(block), [&](ValueId id) { return address_of(id, block[0]); });
    for (const ValueId id : llvm::make_filter_range(ids(), [&](ValueId other) { return is_deep_[other]; })) {
      emit(id, block);
    }
  }

  Value* advanced(Value* pointer, std::size_t stream, ArrayRef<std::size_t> axes, const Values& indices) {
    for (const std::size_t axis : axes) {
      pointer = b.CreateGEP(b.stored_type_of(code_.streams[stream].dtype), pointer,
                            frame_.times(code_.streams[stream].strides[axis], indices[axis]));
    }
    return pointer;
  }

  Value* address_of(ValueId id, const Column& column) {
    const Instruction& access = code_.instructions[id];
    if (!access.accesses_memory()) return nullptr;
    if (panels_.holds(id)) return panels_.address_of(id, column.at.indices[code_.sweep], column.lane);
    Value* row = advanced(column.starts[access.stream], access.stream, deep_axes_, column.at.indices);
    Value* lane = frame_.times(code_.streams[access.stream].strides[last_], b.int64(column.lane));
    return b.CreateGEP(b.stored_type_of(access.dtype), row, b.CreateAdd(frame_.number(access.offset), lane));
  }

  void emit(ValueId id, Block& block) {
    const Instruction& x = code_.instructions[id];
    if (x.carries_state() || x.opcode == Opcode::Reduce) {
      for (Column& column : block) advance_state(id, column);
      return;
    }
    // Some lane is always active, so what they all share needs no mask. A block with a mask is one column.
    const llvm::SaveAndRestore mask(block[0].at.mask, has_lanes_[id] ? block[0].at.mask : nullptr);
    instructions_.emit(id, llvm::map_to_vector(block, [](Column& column) { return &column.at; }),
                       llvm::map_to_vector(block, [&](const Column& column) { return address_of(id, column); }));
  }

  void advance_state(ValueId id, Column& column) {
    const Instruction& x = code_.instructions[id];
    Point& at = column.at;
    if (x.opcode == Opcode::Recall) {
      at.values[id] = b.get(column.registers.at(x.slot));
      at.vectors[id] = b.widen(at.values[id]);
    } else if (x.opcode == Opcode::Keep) {
      b.set(column.registers.at(x.slot), (source_.has_one_lane ? at.values : at.vectors)[x.operands[0]]);
    } else {
      Values terms;
      for (const ValueId operand : x.operands) terms.push_back(at.vectors[operand]);
      at.values[id] = at.vectors[id] = Fold(b, x).step(b.get(column.registers.at(id)), terms)[0];
      b.set(column.registers.at(id), at.vectors[id]);
    }
  }

  Access destination_of(ValueId id, const Column& column) {
    const Instruction& reduce = code_.instructions[id];
    return instructions_.access(id, address_of(id, column), b.both(guard_of(reduce, column.at), column.at.mask));
  }

  void find_saved_states(const Column& column) {
    for (const auto [axis, index] : llvm::enumerate(column.at.indices)) states_.move_to(axis, index);
  }

  /// An earlier box may have left states or totals to go on from.
  void begin(Column& column) {
    for (const ValueId id : ids()) {
      const Instruction& x = code_.instructions[id];
      if (x.opcode == Opcode::Recall) {
        Value* zero = b.constant(x.dtype, 0);
        auto* state = column.registers[x.slot] = b.variable(source_.has_one_lane ? zero : b.widen(zero));
        b.when(b.CreateIsNotNull(box_[code_.sweep].begin), [&] {
          find_saved_states(column);
          Value* saved = states_.advance(id, {}, nullptr);
          b.set(state, source_.has_one_lane ? b.CreateExtractElement(saved, b.int64(0)) : saved);
        });
      } else if (x.opcode == Opcode::Scan) {
        auto* state = column.registers[id] = b.variable(b.widen(Fold(b, x).initial_state()[0]));
        b.when(b.CreateIsNotNull(box_[code_.sweep].begin), [&] {
          find_saved_states(column);
          b.set(state, states_.saved(id)[0]);
        });
      } else if (x.opcode == Opcode::Reduce) {
        auto* total = column.registers[id] = b.variable(b.widen(Fold(b, x).initial_state()[0]));
        b.when(b.CreateNot(frame_.starts_reductions()),
               [&] { b.set(total, b.widen(b.from_stored(load(b, destination_of(id, column)), x.dtype))); });
      }
    }
  }

  void finish(const Column& column) {
    for (const ValueId id : ids()) {
      const Instruction& x = code_.instructions[id];
      if (x.opcode == Opcode::Reduce) store(b, destination_of(id, column), b.to_stored(b.get(column.registers.at(id))));
      if (x.opcode != Opcode::Keep && x.opcode != Opcode::Scan) continue;
      find_saved_states(column);
      if (x.opcode == Opcode::Scan) states_.save(id, b.get(column.registers.at(id)));
      if (x.opcode == Opcode::Keep) states_.advance(id, b.widen(b.get(column.registers.at(x.slot))), nullptr);
    }
  }

  Builder b;
  const Source& source_;
  const engine::Code& code_;
  const std::size_t last_;
  const bool has_sweep_;
  FrameReader frame_;
  const std::vector<Range> box_;
  States states_;
  Reductions reductions_;
  Instructions instructions_;
  StepPanels panels_;
  std::vector<std::size_t> outer_axes_;
  std::vector<std::size_t> deep_axes_;
  std::vector<bool> is_deep_;
  std::vector<bool> has_lanes_;
};

}  // namespace

void emit_column_walk(const Source& source, llvm::Module& module) { ColumnWalk(source, module).emit(); }

}  // namespace weft::codegen::cpu
