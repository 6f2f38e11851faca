#include <weft/scan.h>

#include "c/boundary.h"

using namespace weft;
using namespace weft::c;

namespace {

std::vector<Tensor> joined(std::vector<Tensor> first, const std::vector<Tensor>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

weft_status weft_scan(weft_function body, void* context, weft_tensor* const* initial, size_t state_count,
                      weft_tensor* const* sequences, size_t sequence_count, size_t output_count,
                      const weft_scan_options* options, weft_tensor** results) {
  return guarded([&] {
    required(body, "the body");
    const auto [dim, reverse, length] = options != nullptr ? *options : weft_scan_options{};
    ScanOptions given{.dim = dim, .reverse = reverse != 0};
    if (length != 0 || sequence_count == 0) given.length = length;
    if (output_count > SIZE_MAX / 2) fail("scan: there cannot be {} outputs", output_count);
    const auto step = [&](const std::vector<Tensor>& states, const std::vector<Tensor>& slices) {
      const std::vector<Tensor> all = call_back(body, context, joined(states, slices), state_count + output_count);
      const auto middle = all.begin() + std::ssize(states);
      return std::pair(std::vector(all.begin(), middle), std::vector(middle, all.end()));
    };
    const auto [last, outputs] =
        scan(step, tensors_from(initial, state_count), tensors_from(sequences, sequence_count), given);
    hand_over(joined(last, outputs), results);
  });
}
