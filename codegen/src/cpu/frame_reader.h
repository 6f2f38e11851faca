#pragma once

#include "cpu/builder.h"

namespace weft::codegen::cpu {

/// The parts of a routine's Frame. All are read at the routine's start, whatever is being emitted.
class FrameReader {
 public:
  FrameReader(Builder& builder, Value* frame) : b(builder), frame_(frame) {}

  Value* number(const engine::Parameter& parameter);
  /// A bound on the last axis, for Builder::lanes_before.
  Value* lane_bound(const engine::Parameter& parameter);
  /// factor * value
  Value* times(const engine::Parameter& factor, Value* value);
  Value* pointer(std::size_t stream) { return element(offsetof(Frame, pointers), b.getPtrTy(), stream); }
  Value* lookahead(std::size_t stream) { return element(offsetof(Frame, lookaheads), b.getInt64Ty(), stream); }
  std::vector<Range> box(std::size_t axes);
  Value* state() { return read(frame_, b.getPtrTy(), offsetof(Frame, state)); }
  Value* strands() { return read(frame_, b.getPtrTy(), offsetof(Frame, strands)); }
  Value* panels() { return read(frame_, b.getPtrTy(), offsetof(Frame, panels)); }
  Value* fault() { return read(frame_, b.getPtrTy(), offsetof(Frame, fault)); }
  Value* shares_sweep() { return flag(offsetof(Frame, shares_sweep)); }
  Value* starts_reductions() { return flag(offsetof(Frame, starts_reductions)); }

 private:
  void move_to_start();
  Value* read(Value* base, Type* type, std::size_t offset);
  Value* element(std::size_t field, Type* type, std::size_t position);
  Value* flag(std::size_t field) { return b.CreateIsNotNull(read(frame_, b.getInt8Ty(), field)); }

  Builder& b;
  Value* frame_;
};

}  // namespace weft::codegen::cpu
