// Both readers of tensor files. What they accept must read back the same once it is written again.
#include <engine/check.h>
#include <frontend/tensor_formats.h>

#include <sstream>

#include "fuzz.h"

namespace weft::frontend {
namespace {

void check_round_trip(const HostArray& array, bool as_npy) {
  const std::string header = as_npy ? npy_header(array.dtype, array.shape)
                                    : safetensors_header({{.name = "x", .dtype = array.dtype, .shape = array.shape}});
  std::istringstream stream(header + std::string(array.bytes()));
  const HostArray again =
      read_elements(stream, as_npy ? read_npy_header(stream) : read_safetensors_header(stream).at(0));
  ensure(again.dtype == array.dtype && again.shape == array.shape && again.bytes() == array.bytes(),
         "a tensor changed");
}

}  // namespace
}  // namespace weft::frontend

int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  using namespace weft::frontend;
  std::istringstream stream(std::string(bytes, size));
  const bool npy = is_npy(stream);
  std::vector<HostArray> arrays;
  try {
    for (const StoredTensor& stored : npy ? std::vector{read_npy_header(stream)} : read_safetensors_header(stream)) {
      arrays.push_back(read_elements(stream, stored));
    }
  } catch (const weft::Error&) {
    return 0;
  }
  std::size_t total = 0;
  for (const HostArray& array : arrays) {
    total += array.bytes().size();
    check_round_trip(array, npy);
  }
  weft::ensure(total <= 2 * size, "the tensors are larger than widening their file's unsigned integers explains");
  return 0;
}
