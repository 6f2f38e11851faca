// Where a back end gets the machine code that it does not have in memory. DiskCache says what a key must name.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace weft::runtime {

struct StoredKernel {
  std::string bytes;
  bool was_compiled = false;
};

/// From a shipped folder, else from the user's cache, else from `compile`.
StoredKernel read_or_compile(const std::string& key, const std::function<std::string()>& compile);

/// Whether a Shipment is waiting for this kernel, so that a cache in memory must not stand in for read_or_compile.
bool shipment_lacks(const std::string& key);
/// Differs for each Shipment, and is 0 without one. What was compiled under another number must be compiled again.
std::int64_t shipment_number();

}  // namespace weft::runtime
