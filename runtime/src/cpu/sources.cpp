#include "cpu/sources.h"

#include <algorithm>
#include <map>

namespace weft::runtime::cpu {
namespace {

using codegen::cpu::Isa;
using engine::Cell;
using engine::Code;
using Instruction = engine::BasicInstruction<engine::Parameter>;

/// A kernel that writes less leaves its results in the last-level cache, where their readers want them.
constexpr std::int64_t kMinUncachedBytes = 12 << 20;
constexpr std::int64_t kLineBytes = 64;
/// In shorter rows, the lines that two rows share cost more than the others save.
constexpr std::int64_t kMinUnalignedRowBytes = 1024;

bool has_aligned_rows(const Instruction& store, const Cell& cell, const Code& code) {
  const auto number = [&](engine::Parameter p) {
    return p.is_argument ? cell.arguments[static_cast<std::size_t>(p.value)] : p.value;
  };
  const auto& [dtype, strides] = code.streams[store.stream];
  std::int64_t start = number(store.offset);
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    start += number(strides[axis]) * cell.axes[axis].indices.begin;
    if (axis + 1 < strides.size() && number(strides[axis]) * size_of(dtype) % kLineBytes != 0) return false;
  }
  return (cell.pointers[store.stream].location.byte_offset + start * size_of(dtype)) % kLineBytes == 0;
}

bool gains_from_bypass(const Instruction& store, const engine::Nest& nest, const Cell& cell, const Code& code,
                       Isa isa) {
  const auto& [dtype, strides] = code.streams[store.stream];
  if (store.opcode != engine::Opcode::Store || store.guard != engine::kNoGuard) return false;
  if (!strides.back().is(std::ssize(store.operands)) || size_of(dtype) * lanes_of(isa) < 16) return false;
  const std::int64_t points = std::min(cell.axes.back().indices.size(), nest.axes.back().tile_size);
  const std::int64_t row_bytes = points * std::ssize(store.operands) * size_of(dtype);
  return row_bytes >= kMinUnalignedRowBytes || (points >= lanes_of(isa) && has_aligned_rows(store, cell, code));
}

std::vector<std::size_t> uncached_streams(const engine::Kernel& kernel, const engine::Nest& nest, const Cell& cell,
                                          const Code& code, Isa isa) {
  std::vector<std::size_t> streams;
  if (kernel.bytes_written < kMinUncachedBytes) return streams;
  for (std::size_t stream = 0; stream < code.streams.size(); ++stream) {
    const auto allows = [&](const Instruction& x) {
      return !x.writes() || x.stream != stream || gains_from_bypass(x, nest, cell, code, isa);
    };
    if (cell.pointers[stream].is_final && std::ranges::all_of(code.instructions, allows)) streams.push_back(stream);
  }
  return streams;
}

}  // namespace

Sources::Sources(const engine::Plan& plan, codegen::cpu::Isa isa) : of_step(plan.steps.size()) {
  std::map<std::pair<std::size_t, std::vector<std::size_t>>, std::size_t> positions;
  for (std::size_t step = 0; step < plan.steps.size(); ++step) {
    const auto* kernel = std::get_if<engine::Kernel>(&plan.steps[step]);
    if (kernel == nullptr) continue;
    for (const engine::Nest& nest : kernel->nests) {
      for (const engine::Cell& cell : nest.cells) {
        const codegen::cpu::Source source = {&plan.codes[cell.code], isa,
                                             uncached_streams(*kernel, nest, cell, plan.codes[cell.code], isa)};
        const auto [found, is_new] = positions.try_emplace({cell.code, source.uncached_streams}, distinct.size());
        if (is_new) distinct.push_back(source);
        of_step[step].push_back(found->second);
      }
    }
  }
}

}  // namespace weft::runtime::cpu
