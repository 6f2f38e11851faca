#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>

namespace weft {

/// Where a tensor lives and is computed.
struct Device {
  enum class Kind : std::uint8_t { Cpu, Cuda, Reference };
  Kind kind = Kind::Cpu;
  int index = 0;

  static constexpr Device cpu() { return {}; }
  static constexpr Device cuda(int index = 0) { return {Kind::Cuda, index}; }
  /// The plain, unfused evaluator, in host memory.
  static constexpr Device reference() { return {Kind::Reference, 0}; }
  /// Takes "cpu", "reference", "cuda" and "cuda:1".
  static Device named(std::string_view name);

  [[nodiscard]] std::string name() const;
  [[nodiscard]] constexpr bool is_cuda() const { return kind == Kind::Cuda; }
  bool operator==(const Device&) const = default;
};

std::ostream& operator<<(std::ostream& stream, Device device);

/// Waits for the device's pending work, and throws weft::Error if any of it faulted.
void synchronize(Device device);

}  // namespace weft
