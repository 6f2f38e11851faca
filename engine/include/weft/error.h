#pragma once

#include <stdexcept>

namespace weft {

/// A fault in what the caller asked for: a shape, a dtype, an index, a file or a device.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A device has no room for a tensor. Every tensor keeps its value.
class OutOfMemory : public Error {
 public:
  using Error::Error;
};

}  // namespace weft
