#include "cpu/panel.h"

#include <engine/plan.h>

#include "cpu/memory.h"

namespace weft::codegen::cpu {
namespace {

constexpr std::int64_t kLineBytes = 64;
constexpr std::int64_t kLookaheadBytes = 128;

/// The rows of a panel. Columns that lie a power of two apart evict one another, so a line has to be used up at once.
std::int64_t depth_for(std::int64_t element_bytes, std::int64_t lanes) {
  return lanes * element_bytes < kLineBytes ? 2 * lanes : lanes;
}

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
  return (ceil_div(columns, lanes_of(isa)) | 1) * lanes_of(isa) * depth_for(size_of(dtype), lanes_of(isa)) *
         size_of(dtype);
}

Panel::Panel(Builder& builder, Type* element, Value* memory, Range rows, Range columns, Value* stride)
    : b(builder),
      element_(element),
      memory_(memory),
      rows_(rows),
      columns_(columns),
      stride_(stride),
      depth_(depth_for(element->getScalarSizeInBits() / 8, builder.lanes)) {
  Value* padded = b.CreateAdd(b.CreateSub(columns.end, columns.begin), b.int64(b.lanes - 1));
  pitch_ = b.CreateOr(b.CreateAnd(padded, b.int64(-std::int64_t{b.lanes})), b.lanes);
}

void Panel::fill_if_due(Value* row, Value* address) {
  b.when(b.CreateIsNull(slot_of(row)), [&] {
    Value* end = b.CreateBinaryIntrinsic(llvm::Intrinsic::smin, b.CreateAdd(row, b.int64(depth_)), rows_.end);
    b.loop(columns_.begin, columns_.end, b.lanes, [&](Value* first_column) {
      b.loop(row, end, b.lanes, [&](Value* first_row) {
        copy_block(first_row, first_column, b.CreateGEP(element_, address, b.CreateSub(first_row, row)));
      });
    });
  });
}

Value* Panel::row_address(Value* row) {
  return b.CreateGEP(element_, memory_, b.CreateSub(b.CreateMul(slot_of(row), pitch_), columns_.begin));
}

void Panel::copy_block(Value* first_row, Value* first_column, Value* address) {
  Value* rows = b.lanes_before(rows_.end, first_row);
  Value* last_column = b.CreateSub(columns_.end, b.int64(1));
  Values vectors;
  for (unsigned k = 0; k < b.lanes; ++k) {
    Value* column = b.CreateBinaryIntrinsic(llvm::Intrinsic::smin, b.CreateAdd(first_column, b.int64(k)), last_column);
    Value* start = b.CreateGEP(element_, address, b.CreateMul(column, stride_));
    vectors.push_back(load(b, {element_, start, b.int64(1), nullptr, rows}));
    // The processor's own prefetchers cannot follow so many streams.
    b.prefetch(b.byte_offset(start, kLookaheadBytes));
  }
  transpose(b, vectors);
  Value* target = b.CreateGEP(element_, row_address(first_row), first_column);
  for (Value* vector : vectors) {
    store(b, {element_, target, b.int64(1)}, vector);
    target = b.CreateGEP(element_, target, pitch_);
  }
}

}  // namespace weft::codegen::cpu
