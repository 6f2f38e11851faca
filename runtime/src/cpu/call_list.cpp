#include "cpu/call_list.h"

#include <memory>

namespace weft::runtime::cpu {

std::int64_t CallList::bytes_for(const engine::Cell& cell) {
  return static_cast<std::int64_t>(sizeof(Call) + cell.axes.size() * sizeof(engine::Interval) +
                                   cell.pointers.size() * sizeof(std::byte*) +
                                   cell.arguments.size() * sizeof(std::int64_t));
}

template <class Item>
Item* CallList::copied(const Item* items, std::size_t count) {
  auto* const copy = reinterpret_cast<Item*>(free_);
  free_ = reinterpret_cast<std::byte*>(std::uninitialized_copy_n(items, count, copy));
  return copy;
}

void CallList::add(const engine::Cell& cell, codegen::cpu::Routine routine, const codegen::cpu::Frame& frame,
                   const Move* moves) {
  Call call{routine, frame, {copied(frame.pointers, cell.pointers.size()), cell.pointers.size()}, moves};
  call.frame.pointers = call.pointers.data();
  call.frame.arguments = copied(frame.arguments, cell.arguments.size());
  call.frame.box = copied(frame.box, cell.axes.size());
  *end_ = copied(&call, 1);
  end_ = &(*end_)->next;
}

void CallList::run(std::int64_t steps, const engine::Fault& fault, Interruption* interruption) {
  for (std::int64_t step = 0; step < steps && fault.kind == engine::Fault::Kind::None; ++step) {
    if (step % 256 == 255) Interruption::poll(interruption);
    for (const Call* call = first_; call != nullptr; call = call->next) {
      call_routine(call->routine, call->frame);
      for (std::size_t i = 0; i < call->pointers.size(); ++i) call->pointers[i] += call->moves[i][step & 1];
    }
  }
}

}  // namespace weft::runtime::cpu
