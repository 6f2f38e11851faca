#include "repl/torch_names.h"

#include <fmt/core.h>
#include <frontend/python_ops.h>
#include <frontend/suggest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "repl/tokens.h"

namespace weft::cli {
namespace {

using frontend::Value;
template <class Meaning>
using Names = std::map<std::string_view, Meaning>;

const Names<DType> kDTypeAliases{
    {"float", DType::Float32}, {"double", DType::Float64},   {"half", DType::Float16},
    {"long", DType::Int64},    {"int", DType::Int32},        {"short", DType::Int16},
    {"byte", DType::UInt8},    {"cfloat", DType::Complex64}, {"cdouble", DType::Complex128}};
const Names<double> kConstants{{"pi", std::numbers::pi},
                               {"tau", 2 * std::numbers::pi},
                               {"e", std::numbers::e},
                               {"inf", HUGE_VAL},
                               {"nan", std::nan("")}};
const Names<std::string_view> kOpAliases{{"concat", "cat"},         {"concatenate", "cat"}, {"clip", "clamp"},
                                         {"mm", "matmul"},          {"bmm", "matmul"},      {"as_tensor", "tensor"},
                                         {"swapaxes", "transpose"}, {"ndimension", "dim"},  {"type", "to"},
                                         {"type_as", "to"},         {"true_divide", "div"}};
const Names<DType> kTypedConstructors{{"Tensor", DType::Float32},       {"FloatTensor", DType::Float32},
                                      {"DoubleTensor", DType::Float64}, {"LongTensor", DType::Int64},
                                      {"IntTensor", DType::Int32},      {"BoolTensor", DType::Bool}};
const Names<Type> kResultTypes{{"dim", Type::Integer},
                               {"numel", Type::Integer},
                               {"item", Type::Unknown},
                               {"py.len", Type::Integer},
                               {"py.int", Type::Integer}};

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

bool is_math(std::string_view module) { return is_one_of(module, {"math", "np", "numpy"}); }

std::optional<DType> dtype_called(std::string_view name) {
  const auto alias = kDTypeAliases.find(name);
  return alias != kDTypeAliases.end() ? alias->second : dtype_named(name);
}

bool has_keyword(const Call& call, std::string_view key) {
  return std::ranges::any_of(call.keywords, [&](const auto& keyword) { return keyword.first == key; });
}

Type result_type(const Call& call) {
  if (call.name == "size") return call.arguments.size() == 1 ? Type::Sizes : Type::Integer;
  if (const auto known = kResultTypes.find(call.name); known != kResultTypes.end()) return known->second;
  const auto ops = frontend::all_ops();
  const auto op = std::ranges::find(ops, call.name, &frontend::OpInfo::name);
  if (op == ops.end()) return call.name.find('.') == std::string::npos ? Type::Tensor : Type::Unknown;
  std::optional<Type> common;
  for (const frontend::OpForm& form : op->forms) {
    if (common && form.parameters.size() < call.arguments.size()) continue;
    const Type type = form.result == "tensor"                     ? Type::Tensor
                      : is_one_of(form.result, {"value", "bool"}) ? Type::Unknown
                                                                  : Type::List;
    common = common.value_or(type) == type ? type : Type::Unknown;
  }
  return *common;
}

/// Every tensor lives on the prompt's device, and none has a gradient.
void drop_placement(Call& call) {
  std::erase_if(call.keywords, [](const auto& keyword) {
    const Value* value = keyword.second.literal();
    const bool is_off = value != nullptr && std::holds_alternative<bool>(*value) && !std::get<bool>(*value);
    return is_one_of(keyword.first, {"device", "non_blocking"}) || (keyword.first == "requires_grad" && is_off);
  });
  if (call.name == "to" && call.arguments.size() > 1 && call.arguments[1].type == Type::Text) {
    call.arguments.erase(call.arguments.begin() + 1);
  }
}

Term emit_op(Emitter& emitter, Call call) {
  call.name = std::string(op_called(call.name));
  drop_placement(call);
  // The prompt passes over no_grad and detach, which a gradient would have to heed.
  if (is_one_of(call.name, {"requires_grad_", "grad", "backward"}) || has_keyword(call, "requires_grad")) {
    throw SourceError(call.position, "the prompt takes no gradients; C++, graph files and the C API do");
  }
  if (call.name == "to" && call.arguments.size() == 1 && call.keywords.empty()) return call.arguments[0];
  if (call.name == "size" && call.keywords.size() == 1 && has_keyword(call, "dim")) {
    call.arguments.push_back(std::exchange(call.keywords, {})[0].second);
  }
  if (!frontend::is_program_op(call.name) || call.name == "getitem" || call.name == "setitem") {
    throw SourceError(call.position, fmt::format("Weft has no op '{}'{}", call.name,
                                                 frontend::suggestion(call.name, known_names("torch"))));
  }
  const Type type = result_type(call);
  return emitter.call(call.name, std::move(call.arguments), type, call.position, std::move(call.keywords));
}

void inherit_dtype(Emitter& emitter, Call& call, const Term& model) {
  if (has_keyword(call, "dtype")) return;
  call.keywords.emplace_back("dtype", emit_attribute(emitter, model, "dtype", call.position));
}

std::optional<Term> emit_builtin(Emitter& emitter, const Call& call) {
  if (call.name == "print") {
    if (!call.keywords.empty()) throw SourceError(call.position, "print takes no keywords");
    emitter.perform("print", call.arguments, call.position);
    return Term();
  }
  if (call.arguments.empty() || !call.keywords.empty()) return std::nullopt;
  const Term& first = call.arguments[0];
  if (is_one_of(call.name, {"list", "tuple"}) && first.type != Type::Tensor) return first;
  if (call.name == "float" && first.literal() != nullptr && first.type == Type::Text) {
    const std::string& text = std::get<std::string>(*first.literal());
    char* end = nullptr;
    const double value = std::strtod(text.c_str(), &end);
    if (!text.empty() && *end == '\0') return Term::of(value);
  }
  const bool is_also_an_op = is_one_of(call.name, {"abs", "min", "max", "round"});
  if (!frontend::is_program_op("py." + call.name) || (is_also_an_op && first.type == Type::Tensor)) return std::nullopt;
  return emit_op(emitter, {"py." + call.name, call.arguments, {}, call.position});
}

}  // namespace

bool is_module(std::string_view name) {
  return is_math(name) || is_one_of(name, {"torch", "weft", "F", "nn", "functional"});
}

std::optional<Value> module_constant(std::string_view module, std::string_view name) {
  if (const std::optional<DType> dtype = dtype_called(name); dtype && module != "math") return *dtype;
  // A bare `e` is more likely a slip than Euler's number.
  const auto constant = kConstants.find(name);
  if (constant != kConstants.end() && !(module.empty() && name == "e")) return constant->second;
  return std::nullopt;
}

std::string_view op_called(std::string_view name) {
  const auto alias = kOpAliases.find(name);
  return alias != kOpAliases.end() ? alias->second : name;
}

std::optional<std::size_t> first_size_argument(std::string_view name) {
  if (is_one_of(name, {"zeros", "ones", "empty", "rand", "randn"})) return 0;
  if (is_one_of(name, {"view", "reshape", "expand", "permute", "repeat", "tile", "flip", "new_zeros", "new_ones",
                       "new_empty"})) {
    return 1;
  }
  return std::nullopt;
}

Term emit_attribute(Emitter& emitter, Term subject, const std::string& name, std::size_t position) {
  static const Names<std::string> kOps{{"shape", "size"}, {"ndim", "dim"},  {"dtype", "py.dtype"},
                                       {"T", "t"},        {"real", "real"}, {"imag", "imag"}};
  if (const auto op = kOps.find(name); op != kOps.end()) return emit_op(emitter, {op->second, {subject}, {}, position});
  if (name == "mT") return emit_op(emitter, {"transpose", {subject, Term::of(-2), Term::of(-1)}, {}, position});
  if (name == "device") return Term::of(std::string("the prompt's device"));
  if (name == "data") return subject;
  if ((name == "values" || name == "indices") && subject.type != Type::Tensor) {
    const Term index{frontend::Expression(name == "values" ? "0" : "1")};
    return emitter.call("getitem", {std::move(subject), index}, Type::Tensor, position);
  }
  if (frontend::is_program_op(name)) throw SourceError(position, fmt::format("'{0}' is a method: write {0}()", name));
  throw SourceError(position, fmt::format("a tensor has no attribute '{}'{}", name,
                                          frontend::suggestion(name, {"shape", "ndim", "dtype", "device"})));
}

Term emit_method(Emitter& emitter, Call call) {
  Terms& arguments = call.arguments;
  if (is_one_of(call.name, {"cpu", "cuda", "detach"})) return arguments[0];
  if (const std::optional<DType> dtype = dtype_called(call.name)) {
    call.name = "to";
    arguments.push_back(Term::of(*dtype));
  } else if (call.name == "where" && arguments.size() > 1) {
    std::swap(arguments[0], arguments[1]);
  } else if (call.name == "reshape_as" && arguments.size() == 2) {
    call.name = "reshape";
    arguments[1] = emit_attribute(emitter, arguments[1], "shape", call.position);
  } else if (is_one_of(call.name, {"new_zeros", "new_ones", "new_empty", "new_full", "new_tensor"})) {
    call.name.erase(0, 4);
    inherit_dtype(emitter, call, arguments[0]);
    arguments.erase(arguments.begin());
  }
  return emit_op(emitter, std::move(call));
}

Term emit_function(Emitter& emitter, std::string_view module, Call call) {
  if (const std::optional<Term> result = module.empty() ? emit_builtin(emitter, call) : std::nullopt) return *result;
  if (is_math(module)) {
    if (!frontend::is_program_op("math." + call.name)) {
      throw SourceError(call.position, fmt::format("the prompt has no {}.{}{}", module, call.name,
                                                   frontend::suggestion(call.name, known_names(module))));
    }
    call.name = "math." + call.name;
  } else if (call.name == "manual_seed") {
    emitter.perform("manual_seed", {Term::list(std::move(call.arguments))}, call.position);
    return {};
  } else if (call.name == "device") {
    return emit_attribute(emitter, {}, "device", call.position);
  } else if (const auto typed = kTypedConstructors.find(call.name); typed != kTypedConstructors.end()) {
    if (call.arguments.size() != 1 || call.arguments[0].type != Type::List) {
      throw SourceError(call.position, fmt::format("{} takes a list here; for sizes, use torch.empty", call.name));
    }
    call.name = "tensor";
    call.keywords.emplace_back("dtype", Term::of(typed->second));
  }
  return emit_op(emitter, std::move(call));
}

std::vector<std::string_view> known_names(std::string_view module) {
  std::vector<std::string_view> names;
  const std::string_view prefix = is_math(module) ? "math." : "";
  for (const std::string_view op : frontend::program_op_names()) {
    if (op.starts_with(prefix) && op.find('.', prefix.size()) == op.npos && !op.ends_with("etitem")) {
      names.push_back(op.substr(prefix.size()));
    }
  }
  for (const auto& [name, value] : kConstants) names.push_back(name);
  if (is_math(module)) return names;
  for (const auto& [name, op] : kOpAliases) names.push_back(name);
  for (const auto& [name, dtype] : kDTypeAliases) names.push_back(name);
  for (const std::string_view name : frontend::dtype_names()) names.push_back(name);
  names.emplace_back("manual_seed");
  return names;
}

}  // namespace weft::cli
