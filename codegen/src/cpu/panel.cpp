#include "cpu/panel.h"

#include <engine/plan.h>

#include "cpu/memory.h"

namespace weft::codegen::cpu {
namespace {

constexpr std::int64_t kLookaheadBytes = 128;

/// Each round swaps the corners of blocks of twice the size.
void transpose(Builder& b, Values& vectors) {
  for (unsigned half = 1; half < b.lanes; half *= 2) {
    for (unsigned low = 0; low < b.lanes; ++low) {
      if ((low & half) != 0) continue;
      Value* x = vectors[low];
      Value* y = vectors[low + half];
      vectors[low] = b.shuffle(x, y, b.lanes, [&](unsigned k) { return (k & half) != 0 ? b.lanes + k - half : k; });
      vectors[low + half] =
          b.shuffle(x, y, b.lanes, [&](unsigned k) { return (k & half) != 0 ? b.lanes + k : k + half; });
    }
  }
}

}  // namespace

// An odd number of vectors in a row keeps the rows out of one another's cache sets.
std::int64_t panel_bytes(DType dtype, Isa isa, std::int64_t columns) {
  return (ceil_div(columns, lanes_of(isa)) | 1) * lanes_of(isa) * lanes_of(isa) * size_of(dtype);
}

Panel::Panel(Builder& builder, Type* element, Value* memory, Range rows, Range columns, Value* stride)
    : b(builder), element_(element), memory_(memory), rows_(rows), columns_(columns), stride_(stride) {
  Value* padded = b.CreateAdd(b.CreateSub(columns.end, columns.begin), b.int64(b.lanes - 1));
  pitch_ = b.CreateOr(b.CreateAnd(padded, b.int64(-std::int64_t{b.lanes})), b.lanes);
}

Value* Panel::enter_row(Value* row, Value* address) {
  Value* slot = b.CreateAnd(b.CreateSub(row, rows_.begin), b.lanes - 1);
  b.when(b.CreateIsNull(slot), [&] { fill(row, address); });
  return b.CreateGEP(element_, memory_, b.CreateSub(b.CreateMul(slot, pitch_), columns_.begin));
}

void Panel::fill(Value* first_row, Value* address) {
  Value* rows = b.lanes_before(rows_.end, first_row);
  Value* last_column = b.CreateSub(columns_.end, b.int64(1));
  b.loop(columns_.begin, columns_.end, b.lanes, [&](Value* first_column) {
    Values vectors;
    for (unsigned k = 0; k < b.lanes; ++k) {
      Value* column =
          b.CreateBinaryIntrinsic(llvm::Intrinsic::smin, b.CreateAdd(first_column, b.int64(k)), last_column);
      Value* start = b.CreateGEP(element_, address, b.CreateMul(column, stride_));
      vectors.push_back(load(b, {element_, start, b.int64(1), nullptr, rows}));
      // The processor's own prefetchers cannot follow so many streams.
      b.prefetch(b.byte_offset(start, kLookaheadBytes));
    }
    transpose(b, vectors);
    Value* target = b.CreateGEP(element_, memory_, b.CreateSub(first_column, columns_.begin));
    for (Value* vector : vectors) {
      store(b, {element_, target, b.int64(1)}, vector);
      target = b.CreateGEP(element_, target, pitch_);
    }
  });
}

}  // namespace weft::codegen::cpu
