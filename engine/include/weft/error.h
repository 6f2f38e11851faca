#pragma once

#include <stdexcept>

namespace weft {

/// A fault in what the caller asked for: a shape, a dtype, an index, a file or a device.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace weft
