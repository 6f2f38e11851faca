#include "cpu/reductions.h"

namespace weft::codegen::cpu {
namespace {

using engine::AxisKind;
using engine::Opcode;
using engine::ValueId;

/// What the strands of the reductions before `end` take for one point.
std::int64_t strand_bytes_before(const engine::Code& code, ValueId end) {
  std::int64_t bytes = 0;
  for (const Instruction& x : ArrayRef(code.instructions).take_front(end)) {
    if (x.opcode == Opcode::Reduce && x.width > 1) bytes += x.width * size_of(x.dtype);
  }
  return bytes;
}

Value* term_of(const Instruction& reduce, const Point& at) { return at.vectors[reduce.operands[0]]; }

}  // namespace

std::int64_t strand_bytes(const engine::Code& code) { return strand_bytes_before(code, code.instructions.size()); }

Reductions::Reductions(Builder& builder, const engine::Code& code, FrameReader& frame, ArrayRef<Range> box)
    : b(builder),
      code_(code),
      frame_(frame),
      box_(box),
      width_(code.width_of(Opcode::Reduce)),
      register_depth_(code.axes.size()),
      next_offset_(b.variable(b.int64(0))) {
  while (width_ != 1 && register_depth_ > 0 && code.axes[register_depth_ - 1] == AxisKind::Reduced) --register_depth_;
}

void Reductions::begin(ValueId id, const Point& at) {
  const Instruction& reduce = code_.instructions[id];
  llvm::AllocaInst* variable = b.variable(b.widen(Fold(b, reduce).initial_state()[0]));
  Value* offset = b.get(next_offset_);
  registers_[id] = {variable, offset};
  if (width_ == 0) return;
  b.set(next_offset_, b.CreateAdd(offset, b.int64(width_ * size_of(reduce.dtype))));
  b.when(b.CreateNot(at.is_first), [&] {
    Value* saved = b.byte_offset(frame_.strands(), offset);
    b.set(variable, b.CreateAlignedLoad(variable->getAllocatedType(), saved, llvm::Align(1)));
  });
}

void Reductions::finish(ValueId id, const Point& at, Value* address) {
  const Instruction& reduce = code_.instructions[id];
  const Fold fold(b, reduce);
  const Register own = registers_.at(id);
  b.when(guard_of(reduce, at), [&] {
    auto* total = b.variable(fold.reduce_lanes(b.get(own.variable)));
    if (width_ == 0) {
      b.when(b.CreateNot(at.is_first), [&] {
        Value* earlier = b.from_stored(b.CreateLoad(b.stored_type_of(reduce.dtype), address), reduce.dtype);
        b.set(total, fold.step(earlier, b.get(total))[0]);
      });
    } else {
      b.when(b.CreateIsNotNull(frame_.strands()), [&] {
        b.CreateAlignedStore(b.get(own.variable), b.byte_offset(frame_.strands(), own.offset), llvm::Align(1));
      });
    }
    b.CreateStore(b.to_stored(b.get(total)), address);
  });
}

void Reductions::accumulate(ValueId id, ArrayRef<Point> terms, const Access& destination) {
  const Instruction& reduce = code_.instructions[id];
  const Fold fold(b, reduce);
  if (const auto found = registers_.find(id); found != registers_.end()) {
    llvm::AllocaInst* variable = found->second.variable;
    Values joined = fold.neutralize(term_of(reduce, terms[0]), destination.mask);
    for (const Point& at : terms.drop_front()) joined = fold.step(joined, term_of(reduce, at));
    // In this order, the test for NaN does not wait for the accumulator.
    return b.set(variable, fold.step(joined, b.get(variable))[0]);
  }
  if (code_.axes.back() == AxisKind::Reduced) return accumulate_lanes_in_order(reduce, terms[0], destination);
  if (width_ > 1) return accumulate_in_strands(id, terms, destination);
  Value* total = read_total(reduce, destination, terms[0].is_first);
  for (const Point& at : terms) total = fold.step(total, term_of(reduce, at))[0];
  store(b, destination, b.to_stored(total));
}

void Reductions::end_row() {
  if (width_ <= 1 || register_depth_ + 1 >= box_.size()) return;
  Value* length = b.CreateSub(box_.back().end, box_.back().begin);
  // A branch for each bit always goes the same way, and a fixed shuffle is far cheaper than a variable one.
  for (unsigned turn = 1; turn < b.lanes; turn *= 2) {
    b.when(b.CreateIsNotNull(b.CreateAnd(length, turn)), [&] {
      for (const auto& [id, own] : registers_) {
        const auto source = [&](unsigned lane) { return (lane + turn) % b.lanes; };
        b.set(own.variable, b.shuffle(b.get(own.variable), nullptr, b.lanes, source));
      }
    });
  }
}

Value* Reductions::read_total(const Instruction& reduce, const Access& destination, Value* is_first) {
  Value* total = b.widen(b.from_stored(load(b, destination), reduce.dtype));
  return b.CreateSelect(b.widen(is_first), b.widen(Fold(b, reduce).initial_state()[0]), total);
}

void Reductions::accumulate_lanes_in_order(const Instruction& reduce, const Point& at, const Access& destination) {
  const Fold fold(b, reduce);
  Value* is_first = b.CreateAnd(at.is_first, b.CreateICmpEQ(at.indices.back(), box_.back().begin));
  Value* total =
      b.CreateSelect(is_first, fold.initial_state()[0], b.CreateLoad(destination.element, destination.address));
  Value* terms = fold.neutralize(term_of(reduce, at), destination.mask)[0];
  for (unsigned lane = 0; lane < b.lanes; ++lane) total = fold.step(total, b.CreateExtractElement(terms, lane))[0];
  b.CreateStore(total, destination.address);
}

/// Each strand of a vector of columns is a vector. The first term clears them, and the last one joins them.
void Reductions::accumulate_in_strands(ValueId id, ArrayRef<Point> terms, const Access& destination) {
  const Instruction& reduce = code_.instructions[id];
  const Fold fold(b, reduce);
  const Point& at = terms[0];
  Type* type = term_of(reduce, at)->getType();
  Value* column = b.CreateSub(at.indices.back(), box_.back().begin);
  Value* strands = b.byte_offset(frame_.strands(), b.CreateMul(column, b.int64(strand_bytes(code_))));
  strands = b.byte_offset(strands, strand_bytes_before(code_, id) * b.lanes);
  const auto read = [&](Value* strand) {
    return b.CreateAlignedLoad(type, b.CreateGEP(type, strands, strand), llvm::Align(1));
  };
  const auto write = [&](Value* strand, Value* value) {
    b.CreateAlignedStore(value, b.CreateGEP(type, strands, strand), llvm::Align(1));
  };

  b.rarely(at.is_first, [&] {
    for (std::int64_t strand = 0; strand < width_; ++strand) write(b.int64(strand), b.widen(fold.initial_state()[0]));
  });
  Value* position = b.int64(0);
  Value* is_last = b.getTrue();
  for (std::size_t axis = 0; axis < box_.size(); ++axis) {
    if (code_.axes[axis] != AxisKind::Reduced) continue;
    const auto [begin, end] = box_[axis];
    position = b.CreateAdd(b.CreateMul(position, b.CreateSub(end, begin)), b.CreateSub(at.indices[axis], begin));
    is_last = b.CreateAnd(is_last, b.CreateICmpEQ(terms.back().indices[axis], b.CreateSub(end, b.int64(1))));
  }
  Value* own = b.CreateAnd(position, b.int64(width_ - 1));
  Value* total = read(own);
  for (const Point& term : terms) total = fold.step(total, term_of(reduce, term))[0];
  write(own, total);

  b.rarely(is_last, [&] {
    Values totals;
    for (std::int64_t strand = 0; strand < width_; ++strand) totals.push_back(read(b.int64(strand)));
    store(b, destination, fold.join_strands(std::move(totals)));
  });
}

}  // namespace weft::codegen::cpu
