// A host's floating-point mode changes no result, and Weft changes neither the mode nor its flags.
#include <weft/weft.h>

#include <complex>
#include <thread>

#include "helpers.h"
#include "support/float_modes.h"

namespace {

using namespace weft;
using namespace weft::testing;

constexpr const char* kGraph = R"({"weft": 1, "outputs": {"y": "%y"}, "nodes": [
  {"id": "a", "op": "mul", "args": [0.1, 0.3]}, {"id": "b", "op": "math.sqrt", "args": ["%a"]},
  {"id": "x", "op": "tensor", "args": [[0.3, 0.7, 1e-310, "%b"]], "kwargs": {"dtype": "float64"}},
  {"id": "y", "op": "layer_norm", "args": ["%x", [4]]}]})";

/// Work at every stage, as the bytes of its results. It does no arithmetic of its own.
std::string bytes_of_some_work(Device device) {
  std::string bytes;
  const auto keep = [&](const Tensor& x) {
    std::string elements(static_cast<std::size_t>(x.numel() * size_of(x.dtype())), '\0');
    x.copy_to_host(elements.data());
    bytes += elements;
  };
  const volatile float subnormal = 1e-40F;
  const CreateOptions there = {.device = device};
  const Tensor small = tensor({1.0, 2.0, 3.0}, there);
  const Tensor ramp = arange(1 << 18, there).view({512, 512}) / 7;
  keep(small / tensor({4.0, 5.0, 6.0}, there));
  keep(full({1 << 20}, 1e-38, there).eval() * 0.5);
  keep(small * float{subnormal} + 1e-42);
  keep(full({2}, (std::int64_t{1} << 60) + 1, {.dtype = DType::Float64}) +
       arange(0, (std::int64_t{1} << 60) + 1, 0x1p59));
  keep(full({2}, std::complex<float>(1, subnormal), there));
  keep(cat({small / 0, small.log().sqrt() * 1e38 * 10, (-small).sqrt().isnan(), small + 16'777'217}));
  keep(ramp[":64"].matmul(ramp[":, :200"] * 1e-44));
  keep(ramp.sin().cumsum(1).to(DType::Float16));
  keep((ramp * 1e-44).sort(1, {.descending = true}).indices);
  keep(cat({arange(0.1, 0.4, 0.1, there), linspace(0.1, 0.7, 7, there), small.round({.decimals = 23})}));
  keep(stack({small.norm({.p = 3}), small.var({.correction = 0.1}), small.amax()}));
  keep(GraphFile::parse(kGraph).run({}, device).at("y"));
  keep(tensor({(small[0] * 1e-40).item<float>()}));
  const auto scaled = [&](const Tensor& x) { return x * (small * 1e-40) / 3; };
  const Plan plan(scaled, {{DType::Float32, {3}}}, {.device = device});
  std::vector<char> workspace(plan.workspace_bytes());
  std::vector<float> values = {0.1F, 0.2F, 0.3F};
  plan.run({{values.data(), {3}, {}, device}}, {{values.data(), {3}, {}, device}},
           {workspace.data(), workspace.size()});
  keep(tensor(values));
  bytes += record(scaled, {{DType::Float32, {3}}}, {.device = device}).json;
  return bytes + to_string(small * 1e-40) + to_string(small / 3) + explain({ramp.softmax(0)}, "plan");
}

struct FloatState {
  unsigned sse = _mm_getcsr();
  int rounding = std::fegetround();
  int traps = fegetexcept();
  int flags = std::fetestexcept(FE_ALL_EXCEPT);
  bool operator==(const FloatState&) const = default;
};

}  // namespace

TEST_CASE("The first caller's floating-point mode changes no result, then or later", "[modes]") {
  const Device device = GENERATE(Device::cpu(), Device::reference());
  const Folder folder;
  const auto usual_bytes = [&] {
    std::ifstream file(folder.path / "usual");
    return std::string(std::istreambuf_iterator(file), {});
  };
  check_in_child([&] { std::ofstream(folder.path / "usual") << bytes_of_some_work(device); });

  for (const FloatMode& mode : {FloatMode{}, {FE_DOWNWARD}, {.flushes_subnormals = true}, kStrangestFloatMode}) {
    check_in_child([&] {
      set_num_threads(3);
      std::string first;
      std::thread([&] {
        const FloatModeScope scope(mode);
        const FloatState before;
        first = bytes_of_some_work(device);
        expect(FloatState() == before);
      }).join();
      expect(first == usual_bytes());
      expect(bytes_of_some_work(device) == first);
    });
  }
}

TEST_CASE("The flags that a caller has raised stay raised, also after a fault", "[modes]") {
  check_in_child([] {
    std::feraiseexcept(FE_OVERFLOW | FE_DIVBYZERO);
    const FloatState before;
    expect((tensor({1.0, -1.0}) / 3).sqrt().isnan().any().item<bool>());
    expect(!message_of<Error>([] { arange(9).floor_divide(0).eval(); }).empty());
    expect(FloatState() == before);
  });
}
