// Seeded random programs on real values, in every float dtype, that are built several times and read in many ways.
#pragma once

#include <weft/device.h>

#include <cstdint>
#include <string>

namespace weft::testing {

/// Empty if every read gives the bits that evaluating each op by itself does. Otherwise the first read that does not,
/// and the program. No tensor has many more than `most_elements` elements.
std::string second_value(std::uint64_t seed, Device device, std::int64_t most_elements);

}  // namespace weft::testing
