#pragma once

#include <codegen/cpu.h>
#include <engine/plan.h>
#include <runtime/interruption.h>

#include <array>

namespace weft::runtime::cpu {

/// UBSan would look for a signature before the routine's first byte, where generated code may have no page.
__attribute__((no_sanitize("undefined"))) inline void call_routine(codegen::cpu::Routine routine,
                                                                   const codegen::cpu::Frame& frame) {
  routine(&frame);
}

/// The calls that make up one step of a loop on one tile. They are worked out once, and only their pointers move on
/// from step to step. The list lives in the worker's scratch.
class CallList {
 public:
  /// How far a pointer moves after an even step, and after an odd one.
  using Move = std::array<std::int64_t, 2>;

  static std::int64_t bytes_for(const engine::Cell& cell);

  explicit CallList(std::byte* memory) : free_(memory) {}
  /// Copies the frame, and what in it is the caller's. `moves` has one for each of the cell's pointers.
  void add(const engine::Cell& cell, codegen::cpu::Routine routine, const codegen::cpu::Frame& frame,
           const Move* moves);
  /// Stops after a step that faults.
  void run(std::int64_t steps, const engine::Fault& fault, Interruption* interruption);

 private:
  struct Call {
    codegen::cpu::Routine routine;
    codegen::cpu::Frame frame;
    std::span<std::byte*> pointers;
    const Move* moves;
    Call* next = nullptr;
  };

  template <class Item>
  Item* copied(const Item* items, std::size_t count);

  std::byte* free_;
  Call* first_ = nullptr;
  Call** end_ = &first_;
};

}  // namespace weft::runtime::cpu
