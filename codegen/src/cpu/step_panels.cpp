#include "cpu/step_panels.h"

#include <engine/plan.h>

#include <bit>

#include "cpu/panel.h"

namespace weft::codegen::cpu {
namespace {

/// A round moves through this many elements of each column at most: a few cache lines.
constexpr std::int64_t kRoundElements = 64;

}  // namespace

// The offsets of a stream's accesses lie within kMaxLag of its first, on either side.
std::int64_t step_panel_bytes(DType dtype, Isa isa, std::int64_t vectors) {
  return (kRoundElements + 2 * engine::kMaxLag) * vectors * lanes_of(isa) * size_of(dtype);
}

StepPanels::StepPanels(Builder& builder, const Source& source, FrameReader& frame)
    : b(builder), source_(source), frame_(frame), pitch_(source.interleaved_vectors * builder.lanes) {
  std::int64_t bytes = 0;
  for (const auto [id, step_stride] : llvm::zip(source.transposed_accesses, source.step_strides)) {
    const auto& access = source.code->instructions[id];
    const engine::Interval offset{access.offset.value, access.offset.value + 1};
    const auto [entry, is_new] = streams_.try_emplace(access.stream, Stream{step_stride, offset, access.writes()});
    entry->second.offsets = hull(entry->second.offsets, offset);
    if (!is_new) continue;
    entry->second.panel = b.byte_offset(frame.panels(), bytes);
    bytes += step_panel_bytes(access.dtype, source.isa, source.interleaved_vectors);
  }
}

bool StepPanels::holds(engine::ValueId id) const { return llvm::is_contained(source_.transposed_accesses, id); }

void StepPanels::in_rounds(Range steps, const Values& starts, Value* columns, function_ref<void(Range)> round) {
  if (streams_.empty()) return round(steps);
  std::uint64_t length = kRoundElements;
  for (const auto& [index, stream] : streams_) {
    length =
        std::min(length, std::bit_floor(static_cast<std::uint64_t>(kRoundElements / std::abs(stream.step_stride))));
  }
  // Rounds begin at multiples of their length, where cache lines are most likely to.
  b.loop(b.CreateAnd(steps.begin, -length), steps.end, static_cast<std::int64_t>(length), [&](Value* first) {
    const Range own{b.CreateBinaryIntrinsic(llvm::Intrinsic::smax, first, steps.begin),
                    b.CreateBinaryIntrinsic(llvm::Intrinsic::smin, b.CreateAdd(first, b.getInt64(length)), steps.end)};
    Value* last = b.CreateSub(own.end, b.int64(1));
    std::vector<std::pair<bool, PanelCopy>> copies;
    copies.reserve(streams_.size());
    for (auto& [index, stream] : streams_) {
      const auto& [dtype, strides] = source_.code->streams[index];
      Type* element = b.stored_type_of(dtype);
      stream.lowest = b.CreateAdd(b.CreateMul(stream.step_stride > 0 ? own.begin : last, b.int64(stream.step_stride)),
                                  b.int64(stream.offsets.begin));
      Value* rows = b.CreateAdd(b.CreateMul(b.CreateSub(last, own.begin), b.int64(std::abs(stream.step_stride))),
                                b.int64(stream.offsets.size()));
      copies.emplace_back(stream.is_written, PanelCopy{element, stream.panel, b.int64(pitch_),
                                                       b.CreateGEP(element, starts[index], stream.lowest),
                                                       frame_.number(strides.back()), rows, columns});
    }
    for (const auto& [is_written, copy] : copies) {
      if (!is_written) copy_into_panel(b, copy);
    }
    round(own);
    for (const auto& [is_written, copy] : copies) {
      if (is_written) copy_from_panel(b, copy);
    }
  });
}

Value* StepPanels::address_of(engine::ValueId id, Value* step, std::int64_t column) {
  const auto& access = source_.code->instructions[id];
  const Stream& stream = streams_.at(access.stream);
  Type* element = b.stored_type_of(access.dtype);
  Value* row = b.CreateSub(b.CreateMul(step, b.int64(stream.step_stride)), stream.lowest);
  return b.CreateGEP(element, b.CreateGEP(element, stream.panel, b.CreateMul(row, b.int64(pitch_))),
                     b.int64(access.offset.value * pitch_ + column));
}

}  // namespace weft::codegen::cpu
