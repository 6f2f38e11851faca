// CUDA C++ to machine code, with NVRTC. It needs no GPU.
#pragma once

#include <string>

namespace weft::runtime::cuda {

struct Compiled {
  /// What the driver loads: machine code, or for a card that NVRTC does not know, PTX that the driver compiles.
  std::string image;
  std::string ptx;
  /// With the count of registers and of spilled bytes.
  std::string log;
};

/// Such as "13.0". Throws weft::Error if NVRTC is not installed.
std::string nvrtc_version();

/// `capability` is 90 for sm_90.
Compiled compile_cuda(const std::string& source, int capability);

}  // namespace weft::runtime::cuda
