#pragma once

#include <map>

#include "cpu/folds.h"
#include "cpu/frame_reader.h"
#include "cpu/memory.h"
#include "cpu/point.h"

namespace weft::codegen::cpu {

/// Where a routine's reductions keep their running values.
///
///   The last axis      Width 0           Width 1           Strands
///   is reduced         a register        the destination   a register, and Frame::strands between boxes
///   is parallel        the destination   the destination   Frame::strands
class Reductions {
 public:
  Reductions(Builder& builder, const engine::Code& code, FrameReader& frame, ArrayRef<Range> box);

  /// Reductions are in registers inside this many loops. It is all of them if they never are.
  [[nodiscard]] std::size_t register_depth() const { return register_depth_; }
  /// These bracket the loops that lie deeper.
  void begin(engine::ValueId id, const Point& at);
  void finish(engine::ValueId id, const Point& at, Value* address);

  /// Several terms differ only along a reduced axis. If it is the last, they are whole vectors and the width is 0.
  void accumulate(engine::ValueId id, ArrayRef<Point> terms, const Access& destination);
  /// Rotates the strands in registers, so that the next row begins with the one whose turn it is.
  void end_row();

 private:
  struct Register {
    llvm::AllocaInst* variable;
    /// Its place in Frame::strands.
    Value* offset;
  };

  Value* read_total(const Instruction& reduce, const Access& destination, Value* is_first);
  void accumulate_lanes_in_order(const Instruction& reduce, const Point& at, const Access& destination);
  void accumulate_in_strands(engine::ValueId id, ArrayRef<Point> terms, const Access& destination);

  Builder& b;
  const engine::Code& code_;
  FrameReader& frame_;
  ArrayRef<Range> box_;
  const std::int64_t width_;
  std::size_t register_depth_;
  std::map<engine::ValueId, Register> registers_;
  llvm::AllocaInst* next_offset_;
};

}  // namespace weft::codegen::cpu
