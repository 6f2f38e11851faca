// Every op against PyTorch's answers, which make_answers.py writes.
#include <fmt/core.h>
#include <frontend/index.h>
#include <frontend/tensor_access.h>
#include <weft/weft.h>

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <ranges>
#include <set>

#include "support/catch.h"
#include "support/float_modes.h"

namespace {

using nlohmann::json;
using weft::Device;
using weft::DType;
using weft::Shape;
using weft::Tensor;
using weft::frontend::List;
using weft::frontend::Value;

struct Call {
  std::string op;
  json arguments;
  json keywords;
  json results;
  std::string place;
  /// Above 0, the results are derivatives of this order.
  int order = 0;
};

struct Answers {
  std::map<std::string, json> inputs;
  std::vector<Call> calls;
};

/// WEFT_ANSWERS names another folder of answers, such as a larger sweep.
const Answers& answers() {
  static const Answers all = [] {
    Answers read;
    const char* folder = std::getenv("WEFT_ANSWERS");
    const std::filesystem::directory_iterator entries(folder != nullptr ? folder : "tests/ops/answers");
    for (const auto& entry : std::set(begin(entries), end(entries))) {
      std::ifstream file(entry.path());
      int number = 1;
      for (std::string text; std::getline(file, text); ++number) {
        const json line = json::parse(text);
        const std::string place = entry.path().filename().string() + ":";
        if (line.size() == 2) {
          read.inputs[place + line[0].get<std::string>()] = line[1];
        } else {
          read.calls.push_back({line[0], line[1], line[2], line[3], place + std::to_string(number),
                                line.size() > 4 ? line[4].get<int>() : 0});
        }
      }
    }
    return read;
  }();
  return all;
}

double real_of(const json& number) {
  return number.is_string() ? std::stod(number.get<std::string>()) : number.get<double>();
}

DType dtype_in(const json& tensor) { return *weft::dtype_named(tensor[0].get<std::string>()); }

std::vector<char> bytes_of(const json& tensor) {
  const DType part = weft::frontend::storage_dtype(dtype_in(tensor));
  std::vector<char> bytes;
  for (const json& number : tensor[2]) {
    const weft::engine::Bits bits = number.is_number_integer() ? weft::engine::bits_from_integer(number, part)
                                                               : weft::engine::bits_from_double(real_of(number), part);
    const auto* first = reinterpret_cast<const char*>(&bits);
    bytes.insert(bytes.end(), first, first + size_of(part));
  }
  return bytes;
}

/// Null unless the value is the name of an input.
const json* input_named(const json& value, const Call& call) {
  if (!value.is_string()) return nullptr;
  const auto input = answers().inputs.find(call.place.substr(0, call.place.find(':') + 1) + value.get<std::string>());
  return input == answers().inputs.end() ? nullptr : &input->second;
}

Value decode(const json& value, const Call& call, Device device) {
  if (value.is_null()) return {};
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number_integer()) return value.get<std::int64_t>();
  if (value.is_number() || value == "inf" || value == "-inf" || value == "nan") return real_of(value);
  if (value.is_array()) {
    List items;
    for (const json& item : value) items.push_back(decode(item, call, device));
    return items;
  }
  std::string text = value;
  if (const auto dtype = weft::dtype_named(text)) return *dtype;
  const json* input = input_named(value, call);
  if (input == nullptr) return text;
  const json& described = *input;
  const Tensor x = weft::from_bytes(bytes_of(described).data(), dtype_in(described), described[1], device);
  return weft::frontend::make_tensor(weft::frontend::node_of(x), x.dtype(), device,
                                     described.size() > 3 ? described[3].get<Shape>() : Shape{});
}

bool is_differentiable(const Tensor& x) { return is_floating(x.dtype()) || is_complex(x.dtype()); }

/// Each tensor of floats becomes the copy of a new leaf, so that an op may write to it.
void make_leaves(Value& value, std::vector<Tensor>& leaves) {
  if (auto* items = std::get_if<List>(&value)) {
    for (Value& item : *items) make_leaves(item, leaves);
  } else if (const auto* x = std::get_if<Tensor>(&value); x != nullptr && is_differentiable(*x)) {
    value = leaves.emplace_back(x->clone().requires_grad_()).clone();
  }
}

/// As answers.py defines them.
std::vector<Tensor> derivatives(std::vector<Tensor> results, const std::vector<Tensor>& leaves, int order) {
  for (int left = order; left > 0; --left) {
    const weft::CreateOptions on_device{.device = leaves[0].device()};
    Tensor loss = weft::zeros({}, on_device);
    for (const Tensor& x : results | std::views::filter(is_differentiable)) {
      const Tensor parts = (is_complex(x.dtype()) ? Tensor(x.view_as_real()) : x).pow(left).flatten();
      const Tensor weights = weft::tensor({2.0, -1.0, 3.0}, on_device)[weft::arange(parts.numel(), on_device) % 3];
      loss = loss + (parts * weights).sum();
    }
    results = weft::grad({loss}, leaves, {.create_graph = left > 1, .materialize_grads = true});
  }
  for (Tensor& x : results) x = x.contiguous();
  return results;
}

/// The keywords of getitem and setitem give the names in their index.
std::vector<Tensor> run(const Call& call, Device device, const weft::testing::FloatMode& mode = {}) {
  List arguments = std::get<List>(decode(call.arguments, call, device));
  weft::frontend::Keywords keywords;
  for (const auto& [key, value] : call.keywords.items()) keywords.emplace_back(key, decode(value, call, device));
  const weft::testing::FloatModeScope scope(mode);
  std::vector<Tensor> leaves;
  if (call.order > 0) {
    for (Value& argument : arguments) make_leaves(argument, leaves);
    for (auto& keyword : keywords) make_leaves(keyword.second, leaves);
  }
  Value result = arguments.empty() ? Value() : arguments[0];
  if (call.op == "getitem" || call.op == "setitem") {
    const weft::frontend::Expression index(std::get<std::string>(arguments[1]));
    const auto resolve = [&](std::string_view name) { return decode(call.keywords.at(name), call, device); };
    if (call.op == "getitem") result = index.getitem(std::get<Tensor>(arguments[0]), resolve);
    if (call.op == "setitem") index.setitem(std::get<Tensor>(arguments[0]), arguments[2], resolve);
  } else if (Value returned = call_op(call.op, arguments, keywords, device); !call.op.ends_with('_')) {
    result = std::move(returned);
  }
  if (const auto* truth = std::get_if<bool>(&result)) result = weft::tensor(*truth, {.device = device});
  std::vector<Tensor> results;
  for (const Value& item : std::holds_alternative<List>(result) ? std::get<List>(result) : List{result}) {
    results.push_back(std::get<Tensor>(item));
  }
  if (call.order > 0) results = derivatives(std::move(results), leaves, call.order);
  weft::eval(results);
  weft::synchronize(device);
  return results;
}

bool is_transform(const Call& call) { return call.place.starts_with("fourier."); }

/// Whether PyTorch's own result depends on its math library, or on the order or the fusing of its arithmetic.
bool rounds_freely(const Call& call, DType dtype) {
  static const std::set<std::string> kFunctions{
      "tan",        "asin", "acos",  "atan",  "sinh",   "cosh",        "asinh",          "acosh",     "atanh",
      "exp2",       "log2", "log10", "erfc",  "lgamma", "logit",       "logaddexp",      "elu",       "mish",
      "logsigmoid", "glu",  "hypot", "polar", "angle",  "hann_window", "hamming_window", "trapezoid", "addcmul"};
  static const std::set<std::string> kOps{
      "exp",          "expm1",       "log",    "log1p", "sin",    "cos",       "tanh",    "atan2",       "erf",
      "sigmoid",      "softplus",    "gelu",   "silu",  "sqrt",   "pow",       "rsqrt",   "lerp",        "sum",
      "prod",         "mean",        "var",    "std",   "norm",   "logsumexp", "softmax", "log_softmax", "layer_norm",
      "logcumsumexp", "linear_scan", "matmul", "dot",   "linear", "linspace",  "arange"};
  static const std::set<std::string> kSumsOfTerms{
      "nansum", "nanmean", "linalg_vector_norm", "scatter_reduce", "index_add", "mm", "bmm",
      "addmm",  "einsum",  "tensordot",          "cross",          "cdist"};
  const std::string op = call.op.ends_with('_') ? call.op.substr(0, call.op.size() - 1) : call.op;
  if (kFunctions.contains(op)) return true;
  const bool complex_formula =
      op == "abs" ||
      (is_complex(dtype) && (op == "mul" || op == "div" || op == "reciprocal" || op == "cumprod" || op == "square"));
  const bool is_layer = call.place.starts_with("layers.") && !op.starts_with("max_pool");
  if (kSumsOfTerms.contains(op) || is_transform(call)) return true;
  return call.order > 0 || is_layer || kOps.contains(op) || call.keywords.contains("alpha") || complex_formula;
}

double tolerance_of(DType part) {
  return part == DType::Float64 ? 1e-13 : part == DType::Float32 ? 2e-6 : part == DType::Float16 ? 2e-3 : 1.6e-2;
}

std::string value_difference(const Call& call, const Tensor& got, const json& want) {
  const DType part = weft::frontend::storage_dtype(got.dtype());
  const std::vector<char> wanted = bytes_of(want);
  std::vector<char> bytes(wanted.size());
  got.copy_to_host(bytes.data());
  const auto size = static_cast<std::size_t>(size_of(part));
  const double tolerance = rounds_freely(call, got.dtype()) ? tolerance_of(part) * std::max(call.order, 1) : 0;
  // Nothing cancels in a norm, so a tiny one has all its digits too.
  double least_scale = call.op == "norm" && call.order == 0 ? 0 : 1;
  // In a gradient or a transform, terms of the size of its largest element cancel.
  for (const json& number : want[2]) {
    if ((call.order > 0 || is_transform(call)) && number.is_number())
      least_scale = std::max(least_scale, std::abs(real_of(number)));
  }
  for (std::size_t at = 0; at < bytes.size(); at += size) {
    weft::engine::Bits got_bits = 0;
    weft::engine::Bits want_bits = 0;
    std::memcpy(&got_bits, &bytes[at], size);
    std::memcpy(&want_bits, &wanted[at], size);
    const double a = weft::engine::double_from_bits(got_bits, part);
    const double b = weft::engine::double_from_bits(want_bits, part);
    const bool close = a == b || (std::isnan(a) && std::isnan(b)) ||
                       (std::isfinite(b) && std::abs(a - b) <= tolerance * std::max(std::abs(b), least_scale));
    if (is_floating(part) ? !close : got_bits != want_bits)
      return fmt::format("element {} is {}, not {}", at / size, a, b);
  }
  return {};
}

std::string difference(const Call& call, const Tensor& got, const json& want) {
  if (got.dtype() != dtype_in(want) || got.shape() != want[1].get<Shape>()) {
    return fmt::format("got {} {}, not {} {}", name_of(got.dtype()), json(got.shape()).dump(), want[0].dump(),
                       want[1].dump());
  }
  bool same_strides = got.is_contiguous() == (want.size() == 3);
  for (std::size_t axis = 0; want.size() > 3 && axis < got.shape().size(); ++axis) {
    same_strides = same_strides && (got.shape()[axis] == 1 || got.strides()[axis] == want[3][axis]);
  }
  if (!same_strides)
    return fmt::format("the strides are {}, not {}", json(got.strides()).dump(),
                       want.size() > 3 ? want[3].dump() : "row-major");
  // Their values are not PyTorch's.
  if (call.op.starts_with("rand") || call.op.starts_with("empty")) return {};
  return value_difference(call, got, want);
}

std::string difference(const Call& call, Device device) {
  std::vector<Tensor> results;
  try {
    results = run(call, device);
  } catch (const weft::Error& error) {
    return call.results.is_null() ? "" : fmt::format("refused: {}", error.what());
  } catch (const std::logic_error& error) {
    return error.what();
  }
  if (call.results.is_null()) return "PyTorch refuses it";
  if (results.size() != call.results.size()) return fmt::format("there are {} results", results.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (std::string fault = difference(call, results[i], call.results[i]); !fault.empty()) return fault;
  }
  return {};
}

void check(const Call& call, Device device) {
  INFO(call.place << " " << call.op << " " << call.arguments << " " << call.keywords << " order " << call.order);
  const std::string none;
  CHECK(difference(call, device) == none);
}

}  // namespace

TEST_CASE("Ops give PyTorch's answers on the reference device", "[reference]") {
  for (const Call& call : answers().calls) check(call, Device::reference());
}

TEST_CASE("Ops give PyTorch's answers on the CPU", "[cpu]") {
  for (const Call& call : answers().calls) check(call, Device::cpu());
}

TEST_CASE("Ops give the same bits in any floating-point mode of the caller", "[modes]") {
  const auto outcome = [](const Call& call, const weft::testing::FloatMode& mode) -> std::string {
    try {
      std::string bytes;
      for (const Tensor& result : run(call, Device::reference(), mode)) {
        const std::size_t start = bytes.size();
        bytes.resize(start + static_cast<std::size_t>(result.numel() * size_of(result.dtype())));
        result.copy_to_host(bytes.data() + start);
      }
      return bytes;
    } catch (const weft::Error& error) {
      return error.what();
    }
  };
  for (const Call& call : answers().calls) {
    INFO(call.place);
    weft::manual_seed(1);
    const std::string usual = outcome(call, {});
    weft::manual_seed(1);
    CHECK(outcome(call, weft::testing::kStrangestFloatMode) == usual);
  }
}

TEST_CASE("Every op in the table has an answer") {
  std::set<std::string> answered;
  for (const Call& call : answers().calls) {
    if (!call.results.is_null()) answered.insert(call.order > 0 ? "grad" : call.op);
  }
  for (const weft::frontend::OpInfo& op : weft::frontend::all_ops()) {
    INFO(op.name);
    CHECK(answered.contains(std::string(op.name)));
  }
}

TEST_CASE("Every op that takes floats and gives floats has an answer on its gradient") {
  const auto holds_floats = [](const json& tensor) { return dtype_in(tensor) > DType::Int64; };
  std::set<std::string> differentiable;
  std::set<std::string> answered;
  for (const Call& call : answers().calls) {
    if (call.order == 1) answered.insert(call.op);
    const bool takes_floats = std::ranges::any_of(call.arguments.flatten(), [&](const json& argument) {
      const json* input = input_named(argument, call);
      return input != nullptr && holds_floats(*input);
    });
    if (takes_floats && std::ranges::any_of(call.results, holds_floats)) differentiable.insert(call.op);
  }
  CHECK(differentiable.contains("cat"));
  // PyTorch forgets to record this write, and so passes the gradient on as it is.
  differentiable.erase("logical_not_");
  differentiable.erase("logical_xor_");
  // PyTorch has none.
  for (const char* op : {"bincount", "asinh_", "acosh_", "atanh_"}) differentiable.erase(op);
  for (const std::string& op : differentiable) {
    INFO(op);
    CHECK(answered.contains(op));
  }
}
