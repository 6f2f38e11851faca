#include <engine/check.h>
#include <runtime/backend.h>
#include <weft/resources.h>

#include <charconv>
#include <ostream>

namespace weft {

Device Device::named(std::string_view name) {
  if (name == "cpu") return cpu();
  if (name == "reference") return reference();
  if (name == "cuda") return cuda();
  if (constexpr std::string_view kPrefix = "cuda:"; name.starts_with(kPrefix)) {
    std::uint8_t index = 0;
    const auto [end, error] = std::from_chars(name.begin() + kPrefix.size(), name.end(), index);
    if (error == std::errc{} && end == name.end()) return cuda(index);
  }
  fail("unknown device '{}': the devices are cpu, cuda, cuda:N and reference", name);
}

std::string Device::name() const {
  if (is_cuda()) return fmt::format("cuda:{}", index);
  return kind == Kind::Cpu ? "cpu" : "reference";
}

std::ostream& operator<<(std::ostream& stream, Device device) { return stream << device.name(); }

void synchronize(Device device) { runtime::backend_of(device).synchronize(); }

void release_idle_memory(Device device) { runtime::backend_of(device).release_idle_memory(); }

runtime::Backend& runtime::backend_of(Device device) {
  if (device.is_cuda()) return cuda_backend(device.index);
  return device.kind == Device::Kind::Cpu ? cpu_backend() : reference_backend();
}

}  // namespace weft
