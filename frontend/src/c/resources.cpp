#include <weft/resources.h>

#include "c/boundary.h"

using namespace weft;
using namespace weft::c;

weft_status weft_get_num_threads(int32_t* result) {
  return guarded([&] { *required(result, "the place for the result") = get_num_threads(); });
}

weft_status weft_set_num_threads(int32_t count) {
  return guarded([&] { set_num_threads(count); });
}

weft_status weft_release_idle_memory(weft_device device) {
  return guarded([&] { release_idle_memory(device_from(device)); });
}
