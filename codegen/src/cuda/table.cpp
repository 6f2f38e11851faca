#include "cuda/table.h"

#include <algorithm>
#include <bit>

#include "cuda/cell_function.h"

namespace weft::codegen::cuda {
namespace {

using engine::Interval;

constexpr std::size_t kNestFields = 6;
constexpr std::size_t kEntryFields = 4;

template <class Number>
std::int64_t field(Number number) {
  return static_cast<std::int64_t>(number);
}

Interval tiles_touched(const engine::CellAxis& cell, const engine::NestAxis& nest) {
  const std::int64_t first = cell.origin + cell.step * cell.indices.begin;
  const std::int64_t last = cell.origin + cell.step * (cell.indices.end - 1);
  return {first / nest.tile_size, last / nest.tile_size + 1};
}

/// The axis along which a tile meets the fewest cells.
std::size_t search_axis(const engine::Nest& nest) {
  std::size_t best = 0;
  auto fewest = static_cast<double>(nest.cells.size());
  for (std::size_t axis = 0; axis < nest.axes.size(); ++axis) {
    const engine::NestAxis& whole = nest.axes[axis];
    std::int64_t meetings = 0;
    for (const engine::Cell& cell : nest.cells) meetings += tiles_touched(cell.axes[axis], whole).size();
    const double met = static_cast<double>(meetings) / static_cast<double>(ceil_div(whole.extent, whole.tile_size));
    if (met < fewest) std::tie(best, fewest) = std::pair{axis, met};
  }
  return best;
}

class TableWriter {
 public:
  TableWriter(const engine::KernelPlan& plan, const engine::Kernel& kernel, const Schedule& schedule)
      : plan_(plan), kernel_(kernel), schedule_(schedule), rank_(tile_rank(kernel)) {
    std::vector<std::int64_t> counts = kernel.tile_counts;
    counts.resize(rank_, 1);
    put_indices(reserve_indices(rank_), counts);
    table_.words.push_back(schedule.steps);
  }

  Table direct() && {
    for (std::size_t n = 0; n < kernel_.nests.size(); ++n) {
      for (std::size_t c = 0; c < kernel_.nests[n].cells.size(); ++c) append_record(n, c);
    }
    return std::move(table_);
  }

  Table searched() && {
    table_.words.push_back(std::ssize(kernel_.nests));
    const std::size_t nests = reserve_indices(kNestFields * kernel_.nests.size());
    for (std::size_t n = 0; n < kernel_.nests.size(); ++n) {
      const engine::Nest& nest = kernel_.nests[n];
      const std::size_t axis = search_axis(nest);
      put_indices(nests + words_for(kNestFields * n),
                  {next_byte(), std::ssize(nest.cells), field(nest.axes[axis].tile_axis), schedule_.nests[n].crew_size,
                   field(nest.cells_overlap), field(nest.when)});
      append_entries(n, axis);
    }
    return std::move(table_);
  }

 private:
  [[nodiscard]] std::size_t words_for(std::size_t indices) const { return schedule_.is_wide ? indices : indices / 2; }
  [[nodiscard]] std::int64_t next_byte() const { return std::ssize(table_.words) * 8; }

  std::size_t reserve_indices(std::size_t count) {
    const std::size_t start = table_.words.size();
    table_.words.resize(start + words_for(count));
    return start;
  }

  /// Takes an even count.
  void put_indices(std::size_t word, const std::vector<std::int64_t>& indices) {
    for (std::size_t k = 0; k < words_for(indices.size()); ++k) {
      table_.words[word + k] =
          schedule_.is_wide ? indices[k] : (indices[2 * k] & 0xffffffff) | indices[2 * k + 1] << 32;
    }
  }

  void append_indices(const std::vector<std::int64_t>& indices) {
    put_indices(reserve_indices(indices.size()), indices);
  }

  void append_words(const std::vector<std::int64_t>& words, std::size_t count) {
    const std::size_t end = table_.words.size() + count;
    table_.words.insert(table_.words.end(), words.begin(), words.end());
    table_.words.resize(end);
  }

  void append_entries(std::size_t n, std::size_t axis) {
    const engine::Nest& nest = kernel_.nests[n];
    const std::size_t count = nest.cells.size();
    std::vector<Interval> bounds(count);
    for (std::size_t c = 0; c < count; ++c) {
      bounds[c] = tiles_touched(nest.cells[c].axes[axis], nest.axes[axis]);
      if (c > 0) bounds[c].end = std::max(bounds[c].end, bounds[c - 1].end);
    }
    for (std::size_t c = count; c-- > 1;) bounds[c - 1].begin = std::min(bounds[c - 1].begin, bounds[c].begin);

    const std::size_t entries = reserve_indices(kEntryFields * count);
    for (std::size_t c = 0; c < count; ++c) {
      put_indices(entries + words_for(kEntryFields * c),
                  {bounds[c].end, bounds[c].begin, field(schedule_.nests[n].functions[c]), next_byte()});
      append_record(n, c);
    }
  }

  void append_record(std::size_t n, std::size_t c) {
    const engine::Nest& nest = kernel_.nests[n];
    const engine::Cell& cell = nest.cells[c];
    for (std::size_t axis = 0; axis < cell.axes.size(); ++axis) {
      const engine::CellAxis& own = cell.axes[axis];
      append_indices({own.indices.begin, own.indices.end, own.origin, own.step, field(nest.axes[axis].tile_axis),
                      nest.axes[axis].tile_size});
    }
    for (const engine::Pointer& pointer : cell.pointers) {
      table_.append(pointer.location);
      append_words(pointer.tile_byte_strides, rank_);
    }
    for (const auto& [position, slot] : cell.supplied)
      table_.supplied.push_back({table_.words.size() + position, slot});
    append_words(cell.arguments, argument_count(plan_.codes[cell.code]));
    const NestSchedule& own = schedule_.nests[n];
    if (schedule_.functions[own.functions[c]].kind == Mapping::Kind::Team) {
      const auto bits = [](std::int64_t power) { return std::countr_zero(static_cast<std::uint64_t>(power)); };
      append_indices({bits(own.team.spacing), bits(own.team.size), schedule_.exchange_at, 0});
    }
  }

  const engine::KernelPlan& plan_;
  const engine::Kernel& kernel_;
  const Schedule& schedule_;
  const std::size_t rank_;
  Table table_;
};

}  // namespace

void Table::append(const engine::Location& location) {
  if (location.space != engine::Location::Space::Scratch)
    relocations.push_back({words.size(), location.space, location.slot});
  words.push_back(location.byte_offset);
}

std::size_t tile_rank(const engine::Kernel& kernel) {
  return std::max<std::size_t>(2, (kernel.tile_counts.size() + 1) / 2 * 2);
}

Table direct_table(const engine::KernelPlan& plan, const engine::Kernel& kernel, const Schedule& schedule) {
  return TableWriter(plan, kernel, schedule).direct();
}

Table searched_table(const engine::KernelPlan& plan, const engine::Kernel& kernel, const Schedule& schedule) {
  return TableWriter(plan, kernel, schedule).searched();
}

}  // namespace weft::codegen::cuda
