#include "harness.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <cstring>
#include <list>

namespace weft::test {
namespace {

class FencedBuffer {
 public:
  explicit FencedBuffer(std::string_view bytes)
      : size_(bytes.size()),
        mapped_((size_ / kPage + 2) * kPage),
        start_(static_cast<char*>(mmap(nullptr, mapped_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    mprotect(start_ + mapped_ - kPage, kPage, PROT_NONE);
    bytes.copy(data(), size_);
  }
  FencedBuffer(const FencedBuffer&) = delete;
  FencedBuffer& operator=(const FencedBuffer&) = delete;
  ~FencedBuffer() { munmap(start_, mapped_); }

  [[nodiscard]] char* data() const { return start_ + mapped_ - kPage - size_; }
  [[nodiscard]] std::string bytes() const { return {data(), size_}; }

 private:
  static constexpr std::size_t kPage = 4096;
  std::size_t size_;
  std::size_t mapped_;
  char* start_;
};

std::string garbage(std::int64_t bytes) { return std::string(static_cast<std::size_t>(bytes), '\x5b'); }

Bits element(const std::string& bytes, DType dtype, std::int64_t position) {
  Bits bits = 0;
  std::memcpy(&bits, bytes.data() + position * size_of(dtype), static_cast<std::size_t>(size_of(dtype)));
  return bits;
}

}  // namespace

Variable::Variable(const char* name, const std::string& value) : name_(name) {
  if (const char* before = std::getenv(name)) before_ = before;
  setenv(name, value.c_str(), 1);
}

Variable::~Variable() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }

void for_each_target(const std::function<void()>& body) {
  const std::pair<const char*, bool> targets[] = {
      {"sse2", true}, {"avx2", __builtin_cpu_supports("x86-64-v3")}, {"avx512", __builtin_cpu_supports("x86-64-v4")}};
  for (const auto& [name, is_present] : targets) {
    if (!is_present) continue;
    INFO("target " << name);
    const Variable target("WEFT_CPU_TARGET", name);
    body();
  }
}

Elements special_values(DType dtype) {
  Elements elements;
  for (const double value : std::initializer_list<double>{
           0,          0.3,    0.5,  1,       1.5,   2,     2.5,   3,     7,          8,        15.5,
           31,         64,     127,  128,     255.5, 32768, 65519, 65520, 0x1p23 + 1, 0x1p31,   0x1p52 + 1,
           0x1p53 + 2, 0x1p63, 3e38, 1.7e308, 3e-8,  6e-8,  1e-5,  1e-40, 1e-310,     INFINITY, NAN}) {
    elements.push_back(engine::bits_from_double(value, dtype));
    elements.push_back(engine::bits_from_double(-value, dtype));
  }
  std::ranges::sort(elements);
  elements.erase(std::unique(elements.begin(), elements.end()), elements.end());
  return elements;
}

NodePtr Inputs::of_bits(DType dtype, const Shape& shape, const Elements& elements) {
  std::string& bytes = buffers_.emplace_back();
  for (const Bits& bits : elements)
    bytes.append(reinterpret_cast<const char*>(&bits), static_cast<std::size_t>(size_of(dtype)));
  const engine::Input input = {buffers_.size() - 1, 0, row_major_strides(shape)};
  return engine::input(dtype, shape, input);
}

NodePtr Inputs::of(DType dtype, const Shape& shape, const std::vector<double>& values) {
  Elements elements(static_cast<std::size_t>(element_count(shape)));
  for (std::size_t i = 0; i < elements.size(); ++i)
    elements[i] = engine::bits_from_double(values[i % values.size()], dtype);
  return of_bits(dtype, shape, elements);
}

/// Large inputs repeat with a prime period, since drawing is slow.
NodePtr Inputs::uniform(DType dtype, const Shape& shape, double low, double high) {
  std::vector<double> values(std::min(static_cast<std::size_t>(element_count(shape)), std::size_t{65521}));
  for (double& value : values) value = std::uniform_real_distribution(low, high)(random_);
  return of(dtype, shape, values);
}

NodePtr Inputs::whole(DType dtype, const Shape& shape, int low, int high) {
  std::vector<double> values(std::min(static_cast<std::size_t>(element_count(shape)), std::size_t{65521}));
  for (double& value : values) value = std::uniform_int_distribution(low, high)(random_);
  return of(dtype, shape, values);
}

std::string Inputs::run(const NodePtr& result, runtime::Backend& backend) const {
  std::list<FencedBuffer> inputs;
  std::vector<const void*> addresses;
  addresses.reserve(buffers_.size());
  for (const std::string& bytes : buffers_) addresses.push_back(inputs.emplace_back(bytes).data());
  const FencedBuffer output(garbage(element_count(result->shape) * size_of(result->dtype)));
  const auto executable = backend.compile({{{result}}});
  const FencedBuffer workspace(garbage(round_up(executable->workspace_bytes(), 64)));
  const std::array<void*, 1> outputs = {output.data()};
  executable->run({addresses, outputs, workspace.data()});
  return output.bytes();
}

void Inputs::compare(const NodePtr& result, const std::function<bool(Bits, Bits, double)>& agree) const {
  const DType dtype = result->dtype;
  const std::int64_t count = element_count(result->shape);
  const std::string expected = run(result, runtime::reference_backend());
  const auto value = [&](Bits bits) { return engine::double_from_bits(bits, dtype); };
  for_each_target([&] {
    const std::string actual = run(result);
    std::string difference;
    double scale = 0;
    for (std::int64_t i = 0; actual != expected && i < count; ++i) {
      if (const double x = value(element(expected, dtype, i)); std::isfinite(x)) scale = std::max(scale, std::abs(x));
    }
    for (std::int64_t i = 0; actual != expected && i < count && difference.empty(); ++i) {
      const Bits got = element(actual, dtype, i);
      const Bits want = element(expected, dtype, i);
      if (got == want || (std::isnan(value(got)) && std::isnan(value(want)))) continue;
      if (is_floating(dtype) && agree(got, want, scale)) continue;
      difference = fmt::format("{}{} at {}: got {}, want {}", name_of(dtype), to_string(result->shape), i, value(got),
                               value(want));
    }
    CHECK(difference == "");  // NOLINT(readability-container-size-empty): this form prints the difference.
  });
}

void Inputs::check(const NodePtr& result, std::uint64_t ulps) const {
  compare(result, [&](Bits got, Bits want, double) { return std::max(got, want) - std::min(got, want) <= ulps; });
}

void Inputs::check_near(const NodePtr& result, double tolerance) const {
  compare(result, [&](Bits got, Bits want, double scale) {
    return std::abs(engine::double_from_bits(got, result->dtype) - engine::double_from_bits(want, result->dtype)) <=
           tolerance * scale;
  });
}

}  // namespace weft::test
