#pragma once

#include <map>

#include "cpu/frame_reader.h"
#include "cpu/memory.h"
#include "cpu/point.h"
#include "cpu/reductions.h"
#include "cpu/states.h"
#include "cpu/uncached_row.h"

namespace weft::codegen::cpu {

/// Emits single instructions, for the loops in routine.cpp and column_walk.cpp.
class Instructions {
 public:
  Instructions(Builder& builder, const Source& source, FrameReader& frame, States& states, Reductions& reductions)
      : b(builder), source_(source), code_(*source.code), frame_(frame), states_(states), reductions_(reductions) {}

  /// Any but a Reduce. `address` is that of the point's first lane, if the instruction accesses memory, and in its
  /// panel if it has one.
  void emit(engine::ValueId id, Point& at, Value* address);

  /// Emits a Reduce. Several terms differ only along a reduced axis that lies around a parallel one.
  void accumulate(engine::ValueId id, ArrayRef<Point> terms, Value* address);

  Access access(engine::ValueId id, Value* address, Value* mask);

  [[nodiscard]] bool is_uncached(const Instruction& instruction) const;
  /// Between these two, an uncached Store writes consecutive whole vectors.
  /// For a load of so many vectors from this address.
  void prefetch(engine::ValueId id, Value* address, std::int64_t vectors);
  void begin_uncached_row(engine::ValueId id, Value* start);
  void finish_uncached_row(engine::ValueId id, Value* end) { uncached_rows_.at(id).finish(end); }

  [[nodiscard]] unsigned vector_bytes(const Instruction& instruction) const;

 private:
  Value* evaluate(engine::ValueId id, const Point& at, Value* address);
  Value* index(const Instruction& instruction, const Point& at);
  Value* within(const Instruction& instruction, const Point& at);
  Value* load(engine::ValueId id, const Point& at, Value* address);
  Value* compute(const Instruction& instruction, const Point& at);
  void store(engine::ValueId id, const Point& at, Value* address, Value* mask);

  void under_guard(const Instruction& instruction, const Point& at, function_ref<void(Value*)> body);

  Builder& b;
  const Source& source_;
  const engine::Code& code_;
  FrameReader& frame_;
  States& states_;
  Reductions& reductions_;
  std::map<engine::ValueId, UncachedRow> uncached_rows_;
};

/// How many loops it takes to cover the factors that are not 0.
std::size_t loops_around(const std::vector<engine::Parameter>& factors);

}  // namespace weft::codegen::cpu
