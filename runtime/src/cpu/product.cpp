#include "cpu/product.h"

#include <alloca.h>

#include <algorithm>
#include <array>
#include <utility>

namespace weft::runtime::cpu {
namespace {

using codegen::cpu::Frame;
using codegen::cpu::Isa;
using engine::Opcode;
using Method = Block::Method;
template <class Stride>
using Digit = Product::Digit<Stride>;

/// The panels of a block stay in the L2 cache, beside the totals of this many rows.
constexpr std::int64_t kBlockRows = 192;
constexpr std::int64_t kBlockVectors = 16;
/// Few rows wait for memory, which serves long runs best.
constexpr std::int64_t kStreamedPanels = 64;
constexpr std::int64_t kMaxRowsOfOnePanel = 18;
/// Terms that lie further apart would fall into few sets of the cache, and lose the prefetchers.
constexpr std::int64_t kMaxPitchInPlace = 1024;
constexpr std::int64_t kMaxColumnsWithoutCopy = 64;
constexpr std::int64_t kWidestVector = 16;

/// The offsets of consecutive points, in row-major order.
template <class Stride>
void list_offsets(std::span<const Digit<Stride>> digits, std::int64_t first, std::span<Stride> offsets) {
  auto* const counters = static_cast<std::int64_t*>(alloca(digits.size() * sizeof(std::int64_t)));
  Stride offset{};
  for (std::size_t i = digits.size(); i-- > 0;) {
    const std::int64_t above = first < digits[i].extent ? 0 : first / digits[i].extent;
    counters[i] = std::exchange(first, above) - above * digits[i].extent;
    offset = offset + digits[i].stride * counters[i];
  }
  // After one round of the lower digits, the offsets repeat with a shift.
  std::size_t round = 1;
  for (std::size_t i = 1; i < digits.size(); ++i) round *= static_cast<std::size_t>(digits[i].extent);
  for (Stride& next : offsets.first(std::min(round, offsets.size()))) {
    next = offset;
    for (std::size_t i = digits.size(); i-- > 0;) {
      offset = offset + digits[i].stride;
      if (++counters[i] < digits[i].extent) break;
      offset = offset + digits[i].stride * -std::exchange(counters[i], 0);
    }
  }
  const Stride shift = digits.empty() ? Stride{} : digits[0].stride;
  for (std::size_t i = round; i < offsets.size(); ++i) offsets[i] = offsets[i - round] + shift;
}

void add_digit(std::vector<Digit<std::int64_t>>& digits, std::int64_t extent, std::int64_t stride) {
  if (!digits.empty() && digits.back().stride == extent * stride) {
    digits.back() = {digits.back().extent * extent, stride};
  } else {
    digits.push_back({extent, stride});
  }
}

Product cheaper(Product usual, Product other) { return std::move(other.cycles() < usual.cycles() ? other : usual); }

}  // namespace

/// One box.
class Product::Run {
 public:
  struct Points {
    std::span<const Digit<Offsets>> digits;
    std::int64_t count = 1;

    [[nodiscard]] Offsets at(std::int64_t index) const {
      Offsets offsets;
      list_offsets(digits, index, std::span(&offsets, 1));
      return offsets;
    }
  };

  /// `room` has a digit for each axis.
  Run(const Product& product, const Frame& frame, Digit<Offsets>* room)
      : p_(product),
        frame_(frame),
        batches_(points_on(p_.batch_axes_, room)),
        rows_(points_on(p_.row_axes_, room + p_.batch_axes_.size())),
        lines_(points_on(p_.column_axes_, room + p_.batch_axes_.size() + p_.row_axes_.size())),
        columns_(p_.lane_axis_.position == engine::kNoAxis ? 1 : enter(p_.lane_axis_).extent) {
    block_ = {.method = p_.method_,
              .copies_rows = p_.copies_rows_,
              .a = {nullptr, p_.a_.dtype},
              .b = {nullptr, p_.b_.dtype},
              .column_strides = p_.lane_axis_.strides,
              .totals = frame.panels,
              .packed = frame.panels + p_.packed_offset_,
              .copied = frame.panels + p_.copied_offset_};
  }

  void multiply_all() {
    auto* const rows = static_cast<Offsets*>(alloca(static_cast<std::size_t>(p_.block_rows_) * sizeof(Offsets)));
    auto* const panels = static_cast<Panel*>(alloca(static_cast<std::size_t>(p_.block_panels_) * sizeof(Panel)));
    block_.rows = rows;
    block_.panels = panels;
    for (std::int64_t row = 0; row < rows_.count; row += p_.block_rows_) {
      block_.row_count = std::min(p_.block_rows_, rows_.count - row);
      list_offsets(rows_.digits, row, std::span(rows, rows + block_.row_count));
      for (line_ = column_ = 0; line_ < lines_.count;) {
        for (block_.panel_count = 0; block_.panel_count < p_.block_panels_ && line_ < lines_.count;) {
          panels[block_.panel_count++] = next_panel();
        }
        for (std::int64_t batch = 0; batch < batches_.count; ++batch) {
          multiply_panels(corner_ + batches_.at(batch), {panels, panels + block_.panel_count});
        }
      }
    }
  }

 private:
  Digit<Offsets> enter(const Axis& axis) {
    corner_ = corner_ + axis.strides * frame_.box[axis.position].begin;
    return {frame_.box[axis.position].size(), axis.strides};
  }

  Points points_on(const std::vector<Axis>& axes, Digit<Offsets>* room) {
    Points points{{room, axes.size()}};
    for (const Axis& axis : axes) points.count *= (*room++ = enter(axis)).extent;
    return points;
  }

  /// The last vector of a line steps back rather than run past its end, and so computes some totals a second time.
  Panel next_panel() {
    if (column_ == 0) line_start_ = lines_.at(line_);
    const std::int64_t left = columns_ - column_;
    std::int64_t columns = std::min(p_.panel_columns_, (left + p_.lanes_ - 1) & -p_.lanes_);
    if (columns > columns_) columns = columns_ < p_.lanes_ ? columns_ : columns - p_.lanes_;
    const Panel panel{line_start_ + p_.lane_axis_.strides * std::min(column_, columns_ - columns), columns};
    column_ = columns < left ? column_ + columns : 0;
    line_ += column_ == 0 ? 1 : 0;
    return panel;
  }

  template <class Element = std::byte>
  [[nodiscard]] Element* address(const Operand& operand, std::int64_t offset) const {
    return reinterpret_cast<Element*>(frame_.pointers[operand.stream] +
                                      (operand.offset + offset) * size_of(operand.dtype));
  }

  void aim(BlockFactor& factor, const Operand& operand, std::int64_t offset, std::span<const Digit<std::int64_t>> depth,
           std::int64_t first_term, std::int64_t* room) const {
    if (depth.size() == 1) {
      factor.depth_stride = depth[0].stride;
      factor.data = address(operand, offset + first_term * depth[0].stride);
    } else {
      list_offsets(depth, first_term, std::span(room, room + block_.depth));
      factor.depth_offsets = room;
      factor.data = address(operand, offset);
    }
  }

  /// A guess that holds for dense matrices, and does no harm with others.
  [[nodiscard]] std::int64_t ahead_of(std::int64_t index, std::int64_t first_term) const {
    const std::int64_t width = block_.panels[index].columns;
    const std::int64_t start = block_.panels[index].first.b;
    const std::int64_t next_panels = block_.panel_count * width * p_.depth_;
    const std::int64_t columns_in_run = p_.method_ == Method::Streamed ? kColumnsInFetch : width;
    if (block_.column_strides.b != 1) return start + next_panels + first_term * (columns_in_run - 1);
    if (block_.b.depth_stride == width)
      return start + (block_.is_last ? next_panels - first_term * width : block_.depth * width);
    return block_.panels[0].first.b + block_.depth * (block_.b.depth_stride + index * width);
  }

  void multiply_panels(const Offsets& corner, std::span<Panel> panels) {
    std::array<std::array<std::int64_t, kBlockDepth>, 2> terms;
    block_.c = address(p_.c_, corner.c);
    if (p_.scale_) block_.scale = address<float>(*p_.scale_, corner.scale);
    for (std::int64_t term = 0; term < p_.depth_; term += p_.block_depth_) {
      block_.depth = std::min(p_.block_depth_, p_.depth_ - term);
      block_.is_first = term == 0;
      block_.is_last = term + block_.depth == p_.depth_;
      aim(block_.a, p_.a_, corner.a, p_.a_depth_, term, terms[0].data());
      aim(block_.b, p_.b_, corner.b, p_.b_depth_, term, terms[1].data());
      for (Panel& panel : panels) panel.ahead = ahead_of(&panel - panels.data(), term);
      p_.multiply_(block_);
    }
  }

  const Product& p_;
  const Frame& frame_;
  Offsets corner_;
  const Points batches_;
  const Points rows_;
  /// Each has `columns_` columns along the lanes' axis.
  const Points lines_;
  const std::int64_t columns_;
  std::int64_t line_ = 0;
  std::int64_t column_ = 0;
  Offsets line_start_;
  Block block_;
};

void Product::run(const Frame* frame) {
  const auto& product = *static_cast<const Product*>(frame->context);
  auto* const room = static_cast<Digit<Offsets>*>(alloca(product.c_.strides.size() * sizeof(Digit<Offsets>)));
  Run(product, *frame, room).multiply_all();
}

Product cheapest_product(const engine::Nest& nest, const engine::Code& code, Isa isa) {
  using Operand = Product::Operand;
  const auto number = [&](engine::Parameter x) {
    return x.is_argument ? nest.cells[0].arguments[static_cast<std::size_t>(x.value)] : x.value;
  };
  const auto operand = [&](engine::ValueId id) {
    while (!code.instructions[id].accesses_memory()) id = code.instructions[id].operands[0];
    const auto& access = code.instructions[id];
    Operand result{access.stream, number(access.offset), access.dtype, {}};
    for (const engine::Parameter stride : code.streams[access.stream].strides) result.strides.push_back(number(stride));
    return result;
  };
  const auto& dot = code.instructions.back();
  const Operand first = operand(dot.operands[0]);
  const Operand second = operand(dot.operands[1]);
  const Operand result = operand(code.instructions.size() - 1);
  const auto& term = code.instructions[dot.operands[1]];
  const auto for_target = [&](Isa target) -> Product {
    if (term.opcode == Opcode::Compute && term.op == engine::Op::Mul) {
      return {nest, code, target, first, second, operand(term.operands[1]), result};
    }
    return cheaper({nest, code, target, first, second, std::nullopt, result},
                   {nest, code, target, second, first, std::nullopt, result});
  };
  // A few columns may fill only the narrower vectors. Both targets fuse each step, and so give the same bits.
  return isa == Isa::Avx512 ? cheaper(for_target(isa), for_target(Isa::Avx2)) : for_target(isa);
}

Product::Product(const engine::Nest& nest, const engine::Code& code, Isa isa, Operand a, Operand b,
                 std::optional<Operand> scale, Operand c)
    : a_(std::move(a)),
      b_(std::move(b)),
      scale_(std::move(scale)),
      c_(std::move(c)),
      multiply_(isa == Isa::Avx512 ? avx512::multiply
                : isa == Isa::Avx2 ? avx2::multiply
                                   : sse2::multiply),
      lanes_(vector_bytes(isa) / size_of(c_.dtype)),
      panel_columns_(lanes_ * panel_vectors(isa)) {
  sort_axes(nest, code);
  const auto in_tile = [&](const Axis& axis) {
    return axis.position == engine::kNoAxis ? 1 : nest.axes[axis.position].tile_size;
  };
  std::int64_t rows = 1;
  for (const Axis& axis : row_axes_) rows *= in_tile(axis);
  std::int64_t lines = 1;
  for (const Axis& axis : column_axes_) lines *= in_tile(axis);
  choose_method(rows, lines * in_tile(lane_axis_));
  block_panels_ = std::min(block_panels_, lines * (in_tile(lane_axis_) / panel_columns_ + 2));
  estimate_cycles(nest, rows, in_tile(lane_axis_));

  const std::int64_t size = size_of(c_.dtype);
  const std::int64_t row_bytes = round_up(block_panels_ * panel_vectors(isa) * lanes_ * size, engine::kBufferAlignment);
  packed_offset_ = block_rows_ * row_bytes;
  copied_offset_ = packed_offset_ + (method_ == Method::Streamed ? block_rows_ : block_depth_) * row_bytes;
  if (copies_rows_) copied_bytes_ = (rows > kStreamedRows ? kCopiedRows : rows) * kCopiedPitch * size;
}

void Product::sort_axes(const engine::Nest& nest, const engine::Code& code) {
  for (std::size_t position = 0; position < nest.axes.size(); ++position) {
    const Axis axis{
        position,
        {a_.strides[position], b_.strides[position], scale_ ? scale_->strides[position] : 0, c_.strides[position]}};
    if (code.axes[position] == engine::AxisKind::Reduced) {
      depth_ *= nest.axes[position].extent;
      add_digit(a_depth_, nest.axes[position].extent, axis.strides.a);
      add_digit(b_depth_, nest.axes[position].extent, axis.strides.b);
    } else if (axis.strides.b == 0 && axis.strides.scale == 0) {
      row_axes_.push_back(axis);
    } else {
      (axis.strides.a == 0 ? column_axes_ : batch_axes_).push_back(axis);
    }
  }
  if (column_axes_.empty()) return;
  const auto lanes = std::ranges::max_element(column_axes_, {}, [&](const Axis& axis) {
    return std::tuple(std::min(nest.axes[axis.position].tile_size, panel_columns_), axis.strides.b == 1, axis.position);
  });
  lane_axis_ = *lanes;
  column_axes_.erase(lanes);
}

void Product::choose_method(std::int64_t rows, std::int64_t columns) {
  const auto pitch_of = [](const Operand& factor, const std::vector<Digit<std::int64_t>>& depth) {
    return std::abs(depth.back().stride) * size_of(factor.dtype);
  };
  const bool has_rows_of_lanes = lane_axis_.strides.b == 1;
  if (b_.dtype == c_.dtype && has_rows_of_lanes && b_depth_.size() == 1 && pitch_of(b_, b_depth_) <= kMaxPitchInPlace) {
    method_ = Method::InPlace;
  } else if (rows <= kStreamedRows) {
    method_ = Method::Streamed;
    // The next panel is fetched during this one, so a narrow one leaves less to wait for at the start.
    if (!has_rows_of_lanes) panel_columns_ = std::min(panel_columns_, kWidestVector);
  }
  // Far terms are worth a copy if several panels read them.
  const bool has_far_terms = pitch_of(a_, a_depth_) >= kMaxPitchInPlace / 2 && columns > kMaxColumnsWithoutCopy;
  const bool is_scattered = a_depth_.size() > 1 || a_depth_[0].stride != 1;
  copies_rows_ = a_.dtype != c_.dtype || (method_ == Method::Streamed ? is_scattered : has_far_terms);
  // Blocks of one depth, in whole vectors on any target.
  block_depth_ = std::min(depth_, round_up(ceil_div(depth_, ceil_div(depth_, kBlockDepth)), kWidestVector));
  block_rows_ = ceil_div(rows, ceil_div(rows, kBlockRows));
  // Transposed, a single panel is one run of memory.
  block_panels_ = !has_rows_of_lanes && rows <= kMaxRowsOfOnePanel ? 1
                  : method_ == Method::Streamed                    ? kStreamedPanels
                                                                   : kBlockVectors * lanes_ / panel_columns_;
}

void Product::estimate_cycles(const engine::Nest& nest, std::int64_t rows, std::int64_t columns) {
  const auto real = [](std::int64_t count) { return static_cast<double>(count); };
  const bool has_vectors = columns >= lanes_;
  const bool is_transposed = b_depth_.size() == 1 && b_depth_[0].stride == 1;
  const bool has_contiguous_rows = !row_axes_.empty() && row_axes_.back().strides.c == 1;
  // For one vector of b, and for one of the result.
  const double one_by_one = real(std::min(columns, lanes_)) + 2;
  const double reading = !has_vectors                 ? one_by_one
                         : method_ == Method::InPlace ? 0
                         : lane_axis_.strides.b == 1  ? 1
                         : is_transposed              ? 2
                                                      : one_by_one;
  const double writing = has_vectors && lane_axis_.strides.c == 1 ? 1
                         : has_vectors && has_contiguous_rows     ? 8
                                                                  : one_by_one;
  // A panel of one vector has too few totals to keep the multipliers busy.
  const bool has_odd_vector = ceil_div(columns, lanes_) % (panel_columns_ / lanes_) == 1;
  const double waste = has_odd_vector ? 0.5 / real(ceil_div(columns, lanes_)) : 0;
  const double multiplying = std::max(real(rows) / 2, 2.0) * (1 + waste);
  const double for_line =
      real(ceil_div(columns, lanes_)) * (real(depth_) * (reading + multiplying) + real(rows) * writing);

  cycles_ = for_line / real(rows * columns);
  for (std::size_t axis = 0; axis < nest.axes.size(); ++axis) cycles_ *= real(nest.axes[axis].extent);
  cycles_ /= real(depth_);
}

}  // namespace weft::runtime::cpu
