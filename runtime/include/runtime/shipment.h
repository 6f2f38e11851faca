// Kernels that travel with a program: a folder in the disk cache's format, which is filled once and then only read.
#pragma once

#include <cstdint>
#include <string>

namespace weft::runtime {

/// While one exists, the folder gets each kernel that any thread obtains for new work, whichever cache had it.
class Shipment {
 public:
  /// Throws weft::Error if the folder cannot be written, or if another one exists.
  explicit Shipment(const std::string& folder);
  Shipment(const Shipment&) = delete;
  Shipment& operator=(const Shipment&) = delete;
  ~Shipment();

  /// Throws weft::Error if a kernel could not be written. Evaluation itself would pass over such an error.
  void check() const;
  /// Marks the folder as complete, and gives the number of kernels that it got.
  [[nodiscard]] std::int64_t finish() const;
};

/// Makes the process look there first. Throws weft::Error unless a Shipment of this build and this target finished it.
void use_shipped_kernels(const std::string& folder);

}  // namespace weft::runtime
