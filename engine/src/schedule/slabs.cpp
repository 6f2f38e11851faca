#include "schedule/slabs.h"

#include <engine/check.h>

#include <map>

#include "index_maps.h"

namespace weft::engine {
namespace {

/// The address over the loops and then the gathered indices, with the values that they take.
std::pair<Affine, Box> address_of(const Part& part, const Instruction& access) {
  Affine address{access.offset, part.body.streams[access.stream].strides};
  Box box = part.accesses[access.stream].box;
  address.factors.insert(address.factors.end(), access.factors.begin(), access.factors.end());
  for (const std::int64_t extent : part.accesses[access.stream].index_extents) box.push_back({0, extent});
  return {std::move(address), std::move(box)};
}

/// Splits what is left of the address without the axis into the part above the slabs and the part within one.
std::optional<Digits> around_axis(const Part& part, const Instruction& access, std::size_t axis, std::int64_t digit,
                                  std::int64_t extent) {
  auto [address, box] = address_of(part, access);
  const CellAxis& loop = part.axes[axis];
  if (address.factors[axis] != digit || loop.origin != 0 || loop.step != 1) return std::nullopt;
  address.factors[axis] = 0;
  std::optional<Digits> digits = split_digits(address, box, digit * extent);
  return digits && digits->low.range(box).end <= digit ? digits : std::nullopt;
}

std::size_t axis_along_slabs(const Part& part, const Instruction& access, std::int64_t digit, std::int64_t extent) {
  for (std::size_t axis = 0; axis < part.axes.size(); ++axis) {
    if (around_axis(part, access, axis, digit, extent)) return axis;
  }
  return kNoAxis;
}

void keep_slabs(Part& part, Instruction& access, std::int64_t digit, std::int64_t extent, std::int64_t kept) {
  const std::size_t axis = axis_along_slabs(part, access, digit, extent);
  ensure(axis != kNoAxis, "an access to scratch leaves its tile");
  Digits digits = *around_axis(part, access, axis, digit, extent);
  Affine& address = digits.low;
  address.add(digits.high, digit * kept);
  address.factors[axis] = digit;
  const auto gathered = address.factors.begin() + std::ssize(part.axes);
  access.offset = address.offset;
  access.factors.assign(gathered, address.factors.end());
  part.body.streams[access.stream].strides.assign(address.factors.begin(), gathered);
}

}  // namespace

std::size_t axis_in_step(const StageAxis& written, const Stage& reader, const Part& part, const Instruction& load) {
  const std::size_t along = written.digit != 0 ? axis_along_slabs(part, load, written.digit, written.extent) : kNoAxis;
  return along != kNoAxis && reader.axes[along].extent == written.extent ? along : kNoAxis;
}

std::vector<std::int64_t> shrink_to_tile(std::span<const PartAccess> accesses, const Stage& writer,
                                         std::span<const std::size_t> axes, std::span<const std::int64_t> tile_sizes) {
  std::vector<std::int64_t> digits;
  // Shrinking a digit moves only those above it, so the highest goes first.
  std::map<std::int64_t, std::size_t, std::greater<>> highest_first;
  for (std::size_t shared = 0; shared < axes.size(); ++shared) {
    const StageAxis& axis = writer.axes[axes[shared]];
    digits.push_back(axis.digit);
    if (tile_sizes[shared] < axis.extent) highest_first.emplace(axis.digit, shared);
  }
  for (const auto& [digit, shared] : highest_first) {
    const std::int64_t extent = writer.axes[axes[shared]].extent;
    for (const auto& [part, access] : accesses) keep_slabs(*part, *access, digit, extent, tile_sizes[shared]);
    for (std::int64_t& higher : digits) {
      if (higher > digit) higher = higher / extent * tile_sizes[shared];
    }
  }
  for (std::size_t shared = 0; shared < axes.size(); ++shared) digits[shared] *= -tile_sizes[shared];
  return digits;
}

}  // namespace weft::engine
