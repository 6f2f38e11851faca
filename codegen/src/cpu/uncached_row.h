#pragma once

#include "cpu/builder.h"

namespace weft::codegen::cpu {

/// Writes consecutive vectors around the cache, which saves reading the lines that they replace.
///
/// Such stores must be aligned, and rows seldom are. Peeling the loop would regroup scans by the address, so the
/// data moves instead: each store takes the end of one register and the start of the next. Only the row's first and
/// last bytes go through the cache.
class UncachedRow {
 public:
  /// Comes before the loop, which writes at least one vector from `start`. A vector has at least 16 bytes.
  UncachedRow(Builder& builder, Value* start, unsigned vector_bytes);
  void write(Value* address, Value* vector);
  /// Comes after the loop, with the address that follows the last vector.
  void finish(Value* end);

 private:
  [[nodiscard]] bool can_realign() const { return words_ >= 8; }
  Value* realign(Value* earlier, Value* later);

  Builder& b;
  /// How many 32-bit words one store moves.
  unsigned words_;
  /// How many bytes the vectors lie past aligned addresses.
  Value* skew_;
  /// Stores before this address are ordinary ones.
  Value* cached_end_;
  /// The words of an aligned store that come from the later of two registers.
  Value* from_later_;
  /// For each word of an aligned store, its position in two consecutive registers.
  Value* sources_;
  llvm::AllocaInst* previous_;
};

/// For a vector at the edge of a row: goes around the cache if it is whole and aligned, and else calls `otherwise`.
void write_uncached_if_whole(Builder& b, Value* address, Value* vector, Value* mask, unsigned vector_bytes,
                             function_ref<void()> otherwise);

}  // namespace weft::codegen::cpu
