#include "cpu/panel.h"

#include <engine/plan.h>
#include <fmt/format.h>

#include "cpu/memory.h"

namespace weft::codegen::cpu {
namespace {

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

/// A square of lanes, which may reach past the last row or column.
struct Block {
  /// Those of its rows in the panel, and of its columns in the tensor.
  Values rows;
  Values columns;
  /// Null if all rows are there.
  Value* mask;
};

/// The module has one such function for each name and element, however many copies it makes.
void for_each_block(Builder& b, llvm::StringRef name, const PanelCopy& given, function_ref<void(const Block&)> copy) {
  Type* element = given.element;
  const Values arguments{given.panel, given.pitch, given.tensor, given.stride, given.rows, given.columns};
  const std::string full_name =
      fmt::format("{}_{}{}", name.str(), element->isIntegerTy() ? 'i' : 'f', element->getScalarSizeInBits());
  b.outlined(full_name, b.getVoidTy(), arguments, [&](ArrayRef<Value*> in) -> Value* {
    const PanelCopy own{element, in[0], in[1], in[2], in[3], in[4], in[5]};
    Value* whole_rows = b.end_of_groups({b.int64(0), own.rows}, b.lanes);
    b.loop(b.int64(0), own.columns, b.lanes, [&](Value* first_column) {
      Values starts;
      for (unsigned k = 0; k < b.lanes; ++k) {
        Value* column = b.CreateBinaryIntrinsic(llvm::Intrinsic::smin, b.CreateAdd(first_column, b.int64(k)),
                                                b.CreateSub(own.columns, b.int64(1)));
        starts.push_back(b.CreateGEP(element, own.tensor, b.CreateMul(column, own.stride)));
      }
      const auto copy_at = [&](Value* first_row, Value* mask) {
        Block block{
            {b.CreateGEP(element, own.panel, b.CreateAdd(b.CreateMul(first_row, own.pitch), first_column))}, {}, mask};
        while (block.rows.size() < b.lanes) block.rows.push_back(b.CreateGEP(element, block.rows.back(), own.pitch));
        for (Value* start : starts) block.columns.push_back(b.CreateGEP(element, start, first_row));
        copy(block);
      };
      b.loop_if_any({b.int64(0), whole_rows}, b.lanes, [&](Value* first_row) { copy_at(first_row, nullptr); });
      b.when(b.CreateICmpSLT(whole_rows, own.rows), [&] { copy_at(whole_rows, b.lanes_before(own.rows, whole_rows)); });
    });
    return nullptr;
  });
}

}  // namespace

void copy_into_panel(Builder& b, const PanelCopy& copy) {
  for_each_block(b, "into_panel", copy, [&](const Block& block) {
    Values vectors;
    for (Value* column : block.columns) {
      vectors.push_back(load(b, {copy.element, column, b.int64(1), nullptr, block.mask}));
      // The processor's own prefetchers cannot follow so many streams.
      b.prefetch(b.byte_offset(column, kLookaheadBytes));
    }
    transpose(b, vectors);
    for (const auto [row, vector] : llvm::zip(block.rows, vectors)) store(b, {copy.element, row, b.int64(1)}, vector);
  });
}

void copy_from_panel(Builder& b, const PanelCopy& copy) {
  for_each_block(b, "from_panel", copy, [&](const Block& block) {
    Values vectors;
    for (Value* row : block.rows) vectors.push_back(load(b, {copy.element, row, b.int64(1)}));
    transpose(b, vectors);
    // The last column is written last, over those that stand in for the missing ones.
    for (const auto [column, vector] : llvm::reverse(llvm::zip(block.columns, vectors))) {
      store(b, {copy.element, column, b.int64(1), nullptr, block.mask}, vector);
      b.prefetch(b.byte_offset(column, kLookaheadBytes));
    }
  });
}

// An odd number of vectors in a row keeps the rows out of one another's cache sets.
std::int64_t panel_bytes(DType dtype, Isa isa, std::int64_t columns) {
  return (ceil_div(columns, lanes_of(isa)) | 1) * lanes_of(isa) * depth_for(size_of(dtype), lanes_of(isa)) *
         size_of(dtype);
}

Panel::Panel(Builder& builder, Type* element, Value* memory, Range rows, Range columns, Value* row_stride,
             Value* stride)
    : b(builder),
      element_(element),
      memory_(memory),
      rows_(rows),
      columns_(columns),
      runs_backwards_(b.CreateIsNeg(row_stride)),
      stride_(stride),
      depth_(depth_for(element->getScalarSizeInBits() / 8, builder.lanes)) {
  Value* padded = b.CreateAdd(b.CreateSub(columns.end, columns.begin), b.int64(b.lanes - 1));
  pitch_ = b.CreateOr(b.CreateAnd(padded, b.int64(-std::int64_t{b.lanes})), b.lanes);
}

Value* Panel::rows_after(Value* row) {
  Value* in_panel = b.CreateSub(b.int64(depth_), slot_of(row));
  return b.CreateSub(b.CreateBinaryIntrinsic(llvm::Intrinsic::smin, in_panel, b.CreateSub(rows_.end, row)), b.int64(1));
}

/// The copy keeps the order of memory.
void Panel::fill_if_due(Value* row, Value* address) {
  b.when(b.CreateIsNull(slot_of(row)), [&] {
    Value* below = b.CreateSelect(runs_backwards_, rows_after(row), b.int64(0));
    Value* lowest = b.CreateGEP(element_, address, b.CreateSub(b.CreateMul(columns_.begin, stride_), below));
    copy_into_panel(b, {element_, memory_, pitch_, lowest, stride_, b.CreateAdd(rows_after(row), b.int64(1)),
                        b.CreateSub(columns_.end, columns_.begin)});
  });
}

Value* Panel::row_address(Value* row) {
  Value* slot = b.CreateSelect(runs_backwards_, rows_after(row), slot_of(row));
  return b.CreateGEP(element_, memory_, b.CreateSub(b.CreateMul(slot, pitch_), columns_.begin));
}

}  // namespace weft::codegen::cpu
