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
  /// The same for the vectors that a loop takes together.
  void emit(engine::ValueId id, ArrayRef<Point*> points, ArrayRef<Value*> addresses);

  /// Emits a Reduce. Several terms differ only along a reduced axis that lies around a parallel one.
  void accumulate(engine::ValueId id, ArrayRef<Point> terms, Value* address);

  Access access(engine::ValueId id, Value* address, Value* mask);

  /// For so many vectors of each prefetched stream, given where a load finds the first.
  void prefetch(std::int64_t vectors, function_ref<Value*(engine::ValueId)> address_of);

  [[nodiscard]] bool is_uncached(const Instruction& instruction) const;
  /// Between these two, an uncached Store fills the addresses with whole vectors, in order.
  void begin_uncached_row(engine::ValueId id, Range addresses);
  void finish_uncached_row(engine::ValueId id) { uncached_rows_.at(id).finish(); }

 private:
  [[nodiscard]] unsigned vector_bytes(const Instruction& instruction) const;
  Values stored_by(const Instruction& store, const Point& at);
  Value* evaluate(engine::ValueId id, const Point& at, Value* address);
  Value* index(const Instruction& instruction, const Point& at);
  Value* within(const Instruction& instruction, const Point& at);
  [[nodiscard]] engine::Interval run_around(engine::ValueId id, bool is_masked) const;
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
