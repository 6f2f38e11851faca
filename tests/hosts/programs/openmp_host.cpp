// Loads a plugin after OpenMP has pinned the main thread, and checks its thread count: openmp_host PLUGIN COUNT
#include <dlfcn.h>

#include <string>

extern "C" int omp_get_place_num();

int main(int /*count*/, char** arguments) {
  if (omp_get_place_num() != 0) return 2;
  auto* const threads = reinterpret_cast<int (*)()>(dlsym(dlopen(arguments[1], RTLD_NOW), "plugin_threads"));
  return threads() == std::stoi(arguments[2]) ? 0 : 1;
}
