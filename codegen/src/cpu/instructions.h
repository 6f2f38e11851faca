#pragma once

#include <map>

#include "cpu/frame_reader.h"
#include "cpu/memory.h"
#include "cpu/states.h"
#include "cpu/uncached_row.h"

namespace weft::codegen::cpu {

using Instruction = engine::BasicInstruction<engine::Parameter>;

/// What is known at one place in the loops: at a point of the outer axes, or at one vector of points.
struct Point {
  /// One for each loop around it. On the last axis, that of the first lane.
  Values indices = {};
  Value* mask = nullptr;
  /// Whether the reductions have no value yet.
  Value* is_first = nullptr;
  /// For each instruction, its value, and the same as a vector.
  std::vector<Value*> values;
  std::vector<Value*> vectors;
};

/// Emits single instructions, for the loops in routine.cpp.
class Instructions {
 public:
  Instructions(Builder& builder, const Source& source, FrameReader& frame, States& states)
      : b(builder), source_(source), code_(*source.code), frame_(frame), states_(states) {}

  /// Any but a Reduce. `address` is that of the point's first lane, if the instruction accesses memory, and in its
  /// panel if it has one.
  void emit(engine::ValueId id, Point& at, Value* address);

  /// Between these two, a Reduce keeps its value in a register.
  void begin_reduction(engine::ValueId id);
  /// Emits a Reduce. Several terms differ only along a reduced axis that lies around a parallel one.
  void accumulate(engine::ValueId id, ArrayRef<Point> terms, Value* address);
  void finish_reduction(engine::ValueId id, const Point& at, Value* address);

  [[nodiscard]] bool is_uncached(const Instruction& instruction) const;
  /// Between these two, an uncached Store writes consecutive whole vectors.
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
  Access access(const Instruction& instruction, Value* address, Value* mask);
  void write(const Instruction& instruction, Value* address, Value* mask, Values vectors);

  Builder& b;
  const Source& source_;
  const engine::Code& code_;
  FrameReader& frame_;
  States& states_;
  std::map<engine::ValueId, llvm::AllocaInst*> accumulators_;
  std::map<engine::ValueId, UncachedRow> uncached_rows_;
};

/// How many loops it takes to cover the factors that are not 0.
std::size_t loops_around(const std::vector<engine::Parameter>& factors);

}  // namespace weft::codegen::cpu
