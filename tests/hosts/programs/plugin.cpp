// A library that computes while it is being loaded, with several kernels to compile.
#include <weft/weft.h>

namespace {

const weft::Tensor kRamp = weft::arange(512 * 512).view({512, 512});
const weft::Tensor kTable = (kRamp.sin().matmul(kRamp.cos()).amax(0) + kRamp.cumsum(1).amin(1)).eval();

}  // namespace

extern "C" int plugin_threads() { return weft::get_num_threads(); }
