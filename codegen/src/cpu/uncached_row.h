#pragma once

#include "cpu/builder.h"

namespace weft::codegen::cpu {

/// Writes consecutive vectors around the cache, which saves reading the lines that they replace.
///
/// Such stores must be aligned, and rows seldom are. Peeling the loop would regroup scans by the address, so the
/// data moves instead: each store takes the end of one register and the start of the next. The lines that the row
/// shares with its neighbours go through the cache, since one that is written both ways goes to memory in parts.
class UncachedRow {
 public:
  /// Comes before the loop, which fills the addresses with one vector or more. A vector has at least 16 bytes.
  UncachedRow(Builder& builder, Range addresses, unsigned vector_bytes);
  void write(Value* address, ArrayRef<Value*> vectors);
  /// Comes after the loop.
  void finish();

 private:
  [[nodiscard]] bool can_realign() const { return words_ >= 8; }
  Value* realign(Value* earlier, Value* later);
  Value* lies_in_whole_lines(Value* address, std::int64_t bytes);
  void write_near_edge(Value* words, Value* address);
  Value* word_numbers() { return b.CreateStepVector(skew_words_->getType()); }

  Builder& b;
  const Range addresses_;
  /// How many 32-bit words one store moves.
  unsigned words_;
  /// How far the vectors lie past aligned addresses: in bytes, and in words for each lane.
  Value* skew_;
  Value* skew_words_;
  /// The lines that it fills, or none if stores cannot be aligned.
  Range whole_lines_;
  /// For each word of an aligned store, its position in two consecutive registers.
  Value* sources_;
  llvm::AllocaInst* previous_;
};

/// For a vector at the edge of a row: goes around the cache if it is whole and aligned, and else calls `otherwise`.
void write_uncached_if_whole(Builder& b, Value* address, Value* vector, Value* mask, unsigned vector_bytes,
                             function_ref<void()> otherwise);

}  // namespace weft::codegen::cpu
