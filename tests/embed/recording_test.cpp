#include <frontend/interpreter.h>

#include <cmath>

#include "helpers.h"
#include "support/catch.h"
#include "support/process.h"
#include "support/recurrences.h"
#include "support/seeds.h"

namespace {

using namespace weft;
using Tensors = std::vector<Tensor>;

/// Every NaN counts as the same, since no op promises its sign.
std::string bits_of(Tensor x) {
  if (is_complex(x.dtype())) x = x.view_as_real();
  if (is_floating(x.dtype())) x = where(x.isnan(), NAN, x);
  std::string bytes(static_cast<std::size_t>(x.numel() * size_of(x.dtype())), '\0');
  x.copy_to_host(bytes.data());
  return bytes;
}

Tensors replay(const Recording& recording, const Tensors& inputs, Device device) {
  const GraphFile graph = recording.graph();
  NamedTensors named = recording.weights;
  for (std::size_t i = 0; i < inputs.size(); ++i) named[graph.input_names()[i]] = inputs[i];
  const NamedTensors results = graph.run(named, device);
  Tensors outputs;
  for (const std::string& name : graph.output_names()) outputs.push_back(results.at(name));
  return outputs;
}

void check_round_trip(const Function& function, const Tensors& inputs, Device device) {
  const Recording recording = record(function, testing::specs_of(inputs), {.device = device});
  INFO(recording.json);
  Tensors copies;
  for (const Tensor& input : inputs) copies.push_back(input.clone());
  const Tensors expected = function(copies);
  eval(expected);
  const Tensors got = replay(recording, inputs, device);
  REQUIRE(testing::specs_of(got) == testing::specs_of(expected));
  for (std::size_t i = 0; i < got.size(); ++i) {
    INFO("output " << i << " is " << got[i] << ", not " << expected[i]);
    CHECK((bits_of(got[i]) == bits_of(expected[i])));
  }
}

Tensor special_values(DType dtype, Device device) {
  const Tensor x = tensor({0.0, -0.0, 1.0, -1.0, 0.3, -2.5, 7.0, -6.0, 3.0, 1e-7, HUGE_VAL, double{NAN}},
                          {.dtype = DType::Float64, .device = device});
  return x.to(dtype).eval();
}

}  // namespace

TEST_CASE("A recording of a random graph gives its results", "[recording]") {
  for (const std::uint64_t seed : testing::seeds(300)) {
    INFO("seed " << seed);
    const Device device = Device::reference();
    const testing::RandomGraph random = testing::random_graph(seed, 1000);
    Tensors inputs;
    for (const TensorSpec& spec : testing::specs_of(random)) {
      inputs.push_back(tensor(random.inputs[inputs.size()], spec.shape, {.device = device}));
    }
    check_round_trip(testing::function_of(random, device), inputs, device);
  }
}

TEST_CASE("A recording gives the bits of every op in the table that takes one or two tensors", "[recording]") {
  const Device device = Device::reference();
  std::size_t recorded = 0;
  for (const DType dtype : {DType::Bool, DType::Int8, DType::Float16, DType::Float32, DType::Complex128}) {
    const Tensor values = special_values(dtype, device);
    const Tensors inputs{values.view({12, 1}).repeat({1, 12}).eval(), values.repeat({12, 1}).eval()};
    for (const frontend::OpInfo& op : frontend::all_ops()) {
      for (const std::string_view form : {"x", "xx", "x1", "xx1"}) {
        const auto function = [&](const Tensors& x) {
          manual_seed(1);  // Some ops are random.
          frontend::List arguments;
          for (const char kind : form) {
            arguments.push_back(kind == 'x' ? frontend::Value(x[arguments.size()]) : frontend::Value(std::int64_t{1}));
          }
          const frontend::Value result = call_op(op.name, arguments, {}, device);
          if (const auto* only = std::get_if<Tensor>(&result)) return Tensors{*only};
          Tensors results;
          if (std::holds_alternative<bool>(result)) return results;  // It reads values, so the plan below refuses it.
          for (const frontend::Value& item : std::get<frontend::List>(result))
            results.push_back(std::get<Tensor>(item));
          return results;
        };
        try {
          eval(function({inputs[0].clone(), inputs[1].clone()}));
          const Plan needs_no_values(function, testing::specs_of(inputs), {.device = device});
        } catch (const Error&) {
          continue;
        }
        INFO(op.name << " " << form << " " << dtype);
        check_round_trip(function, inputs, device);
        ++recorded;
      }
    }
  }
  CHECK(recorded > 700);
}

TEST_CASE("A recording gives the bits of indexing, sorting and long sums", "[recording]") {
  const Device device = GENERATE(Device::reference(), Device::cpu());
  const Tensor x = randn({6, 50, 70}, {.device = device}).eval();
  const Tensor rows = tensor({2, -1, 0, 2}, {.device = device});
  check_round_trip(
      [](const Tensor& x, const Tensor& rows) {
        const Tensor written = x.clone();
        written("{}, :, {}", rows, rows) = x["0, :, :4"].t();
        const Tensor at = rows.abs().view({4, 1, 1}).expand({4, 50, 70});
        return Tensors{written,
                       x[rows],
                       x(":, {}, {}", rows, rows),
                       x.flatten().gather(0, rows["0"].clone()),
                       x.scatter_add(0, at, x),
                       x.topk(3, 1).values,
                       x.sort({.descending = true}).indices,
                       x[":0"],
                       x.unfold(2, 9, 4).unfold(3, 3, 2).flip({2, 4})};
      },
      {x, rows}, device);
  check_round_trip(
      [](const Tensor& x) {
        return Tensors{testing::anova(x),          x.sum(),
                       x.softmax(1).cumsum(1),     x.var({0, 2}),
                       (x / 100 + 1).prod({0, 2}), x.layer_norm({70}).matmul(x["0"].t())};
      },
      {x}, device);
}

TEST_CASE("A recording gives the bits of Fourier transforms", "[recording]") {
  check_round_trip(
      [](const Tensor& x, const Tensor& window) {
        const Tensor spectra = stft(x, 8, {.window = window, .return_complex = true});
        return Tensors{fft_fft(spectra, 5, {.dim = 1}), fft_ifft(spectra), fft_irfft(spectra, 7),
                       istft(spectra, 8, {.window = window})};
      },
      {randn({2, 30}).eval(), (rand({8}) + 1).eval()}, Device::cpu());
}

TEST_CASE("A recording writes loops as for, which load as loops", "[recording]") {
  const Device device = Device::reference();
  const auto scans = [](const Tensors& x) {
    const auto inner = [&](const Tensors& h, const Tensor& v) {
      return std::pair{Tensors{h[1].t(), h[0] * v + x[1]}, h[0].flatten().index_select(0, (v > 0).to(DType::Int64))};
    };
    const auto outer = [&](const Tensor& h, const Tensor& row) {
      const auto [last, picks] = scan(inner, {h, h.tanh()}, row, {.reverse = true});
      return std::pair{last[0].sort().values, picks.sum(0)};
    };
    const auto [last, sums] = scan(outer, x[1], x[0], {.dim = 1});
    return sums + last.sum();
  };
  struct Case {
    std::function<Tensor(const Tensors&)> function;
    /// -1 stands for the number of steps.
    std::vector<Shape> shapes;
  };
  const std::vector<testing::Recurrence> plain = testing::recurrences();
  const std::vector<Case> cases{{scans, {{9, -1, 3}, {3, 3}}},
                                {plain[0].function, {{3, -1}}},
                                {plain[1].function, {{3, -1}, {5}}},
                                {plain[2].function, {{-1, 2, 3}}},
                                {plain[3].function, {{2, -1, 3}, {2, -1, 3}, {3}, {3}}},
                                {plain[4].function, {{-1, 2, 3}, {3, 3}}},
                                {plain[5].function, {{-1, 2, 5}}},
                                {plain[6].function, {{2, 7}, {-1, 2}}},
                                {plain[7].function, {{-1, 2, 9}, {3, 9}}}};
  for (const Case& each : cases) {
    const auto nodes_to_load = [&](std::int64_t steps) {
      Tensors inputs;
      for (Shape shape : each.shapes) {
        std::ranges::replace(shape, -1, steps);
        inputs.push_back(randn(shape, {.device = device}).eval());
      }
      check_round_trip(each.function, inputs, device);
      const Recording recording = record(each.function, testing::specs_of(inputs), {.device = device});
      CHECK_THAT(recording.json, ContainsSubstring(R"("op": "for")"));
      NamedTensors named;
      for (const Tensor& input : inputs) named.emplace(recording.input_names[named.size()], input);
      const GraphFile graph = recording.graph();
      const std::uint64_t before = engine::Node::births;
      const NamedTensors outputs = graph.build(named, device);
      return engine::Node::births - before;
    };
    INFO("case " << &each - cases.data());
    // Unrolled, each further step would take several.
    CHECK(nodes_to_load(45) < nodes_to_load(20) + 25);
  }
}

TEST_CASE("A recorded loop draws other numbers at each step", "[recording]") {
  const Device device = Device::reference();
  const auto walk = [&](const Tensor& start) {
    const auto step = [&](const Tensor& x, const Tensors&) { return std::pair{x, x + rand({2}, {.device = device})}; };
    return scan(step, start, {}, {.length = 20}).second;
  };
  const Recording recording = record(walk, {{DType::Float32, {2}}}, {.device = device});
  const Tensor draws = replay(recording, {zeros({2}, {.device = device})}, device)[0];
  CHECK((draws.flatten().sort().values.diff() > 0).sum().item<int>() > 35);
}

TEST_CASE("A recording spells a view that walks a diagonal", "[recording]") {
  const auto diagonal = [](const Tensor& x) {
    const engine::NodePtr node = engine::view(frontend::node_of(x), {3, 2}, {{0, {1, 1}}, {4, {-2, 0}}});
    return frontend::make_tensor(node, x.dtype(), x.device());
  };
  check_round_trip(diagonal, {arange(20).view({4, 5}).eval()}, Device::cpu());
}

TEST_CASE("A recording faults where its function does", "[recording]") {
  const Recording recording =
      record([](const Tensor& x, const Tensor& i) { return x[i]; }, {{DType::Float32, {3}}, {DType::Int64, {2}}});
  CHECK_NOTHROW(replay(recording, {ones({3}), tensor({-3, 2})}, Device::cpu()));
  CHECK_THROWS_WITH(replay(recording, {ones({3}), tensor({-4, 2})}, Device::cpu()), ContainsSubstring("-4"));
}

TEST_CASE("Recordings whose names differ after a dot keep their own weights", "[recording]") {
  const testing::Folder folder;
  for (const auto& [name, rate] : {std::pair("model_lr0.1", 1.0F), std::pair("model_lr0.01", 2.0F)}) {
    const Tensor weight = tensor(std::vector<float>(300, rate));
    record([&](const Tensor& x) { return x * weight; }, {{DType::Float32, {300}}}).save(folder / name);
  }
  CHECK(load_safetensors(folder / "model_lr0.1.weights.safetensors").at("weight0")["0"].item<float>() == 1);
  CHECK(load_safetensors(folder / "model_lr0.01.weights.safetensors").at("weight0")["0"].item<float>() == 2);
}

TEST_CASE("Small captured tensors are saved in the text, and large ones beside it", "[recording]") {
  const Tensor weight = randn({30, 12}).eval();
  const Tensor bias = special_values(DType::Float32, Device::cpu());
  const auto layer = [&](const Tensor& x) { return x.matmul(weight * 2) + bias; };
  const Recording recording =
      record(layer, {{DType::Float32, {2, 30}}}, {.input_names = {"v0"}, .output_names = {"y"}, .doc = "A \"layer\""});
  CHECK(recording.weights.size() == 1);

  const testing::Folder folder;
  recording.save(folder / "layer.json");
  const GraphFile graph = GraphFile::load(folder / "layer.json");
  NamedTensors inputs = load_safetensors(folder / "layer.weights.safetensors");

  CHECK(Plan(graph, inputs, {}).inputs().size() == 1);
  inputs["v0"] = randn({2, 30}).eval();
  CHECK((bits_of(graph.run(inputs).at("y")) == bits_of(layer(inputs["v0"]))));

  const std::vector<TensorSpec> specs{{DType::Float32, {2, 30}}};
  CHECK_THROWS_WITH(record(layer, specs, {.input_names = {"a b"}}), ContainsSubstring("'a b' is not a name"));
  CHECK_THROWS_WITH(record(layer, specs, {.output_names = {"a", "b"}}), ContainsSubstring("1 outputs, but 2 names"));
}
