#include <weft/functions.h>

#include <algorithm>

#include "c/boundary.h"
#include "tensor/index_program.h"

using namespace weft;
using namespace weft::c;
using namespace weft::frontend;

namespace {

constexpr int kMaxNesting = 64;

Value value_from(const weft_value& value, int depth = 0);

List list_from(const weft_value& list, int depth) {
  if (list.integer < 0) fail("a list has the length {}", list.integer);
  if (depth == kMaxNesting) fail("lists are nested more than {} deep", kMaxNesting);
  List items;
  const auto* first = static_cast<const weft_value*>(list.pointer);
  for (const weft_value& item : list_of(first, static_cast<std::size_t>(list.integer), "a list")) {
    items.push_back(value_from(item, depth + 1));
  }
  return items;
}

Value value_from(const weft_value& value, int depth) {
  switch (value.kind) {
    case WEFT_VALUE_NONE:
      return {};
    case WEFT_VALUE_BOOL:
      return value.integer != 0;
    case WEFT_VALUE_INT:
      return value.integer;
    case WEFT_VALUE_FLOAT:
      return value.real;
    case WEFT_VALUE_TEXT: {
      const std::string text = static_cast<const char*>(required(value.pointer, "a text"));
      const std::optional<DType> dtype = dtype_named(text);
      return dtype ? Value(*dtype) : Value(text);
    }
    case WEFT_VALUE_TENSOR:
      return static_cast<const weft_tensor*>(required(value.pointer, "a tensor"))->value;
    case WEFT_VALUE_LIST:
      return list_from(value, depth);
    default:
      fail("there is no kind of value {}", value.kind);
  }
}

std::vector<Tensor> call(const char* op, const weft_value* arguments, std::size_t count) {
  List positional;
  Keywords keywords;
  for (const weft_value& argument : list_of(arguments, count, "the list of arguments")) {
    if (argument.keyword == nullptr) {
      positional.push_back(value_from(argument));
    } else {
      keywords.emplace_back(argument.keyword, value_from(argument));
    }
  }
  const Value result = call_op(required(op, "the op's name"), positional, keywords, Device::cpu());
  if (const auto* only = std::get_if<Tensor>(&result)) return {*only};
  if (const auto* truth = std::get_if<bool>(&result)) return {tensor(*truth)};
  if (std::holds_alternative<std::monostate>(result)) return {};
  std::vector<Tensor> results;
  for (const Value& item : std::get<List>(result)) {
    results.push_back(std::holds_alternative<std::monostate>(item) ? Tensor() : std::get<Tensor>(item));
  }
  return results;
}

Selection select(const char* op, const weft_tensor* tensor, const char* index, const weft_value* arguments,
                 std::size_t count) {
  using Kind = detail::IndexStep::Kind;
  const Tensor& x = required(tensor, "the tensor")->value;
  const std::string_view text = required(index, "the index");
  const frontend::IndexSteps steps = parse_index(text);
  if (std::cmp_not_equal(std::ranges::count(steps, Kind::Placeholder, &detail::IndexStep::kind), count)) {
    detail::malformed_index(text, 0, "each {} needs exactly one argument");
  }
  auto next = list_of(arguments, count, "the list of arguments").begin();
  const auto resolve = [&](const detail::IndexStep& step) {
    if (step.kind == Kind::Name) detail::malformed_index(text, step.position, "use {} in C");
    return value_from(*next++);
  };
  return select_items(op, x, items_of({text, steps, resolve}, x.device()));
}

}  // namespace

weft_status weft_call(const char* op, const weft_value* arguments, size_t count, weft_tensor** result) {
  return guarded([&] {
    const std::vector<Tensor> results = call(op, arguments, count);
    if (results.empty() && result == nullptr) return;
    if (results.size() != 1) fail("{}: it has {} results, so use weft_call_many", op, results.size());
    if (result != nullptr) hand_over(results, result);
  });
}

weft_status weft_call_many(const char* op, const weft_value* arguments, size_t count, weft_tensor** results,
                           size_t room, size_t* result_count) {
  return guarded([&] {
    required(result_count, "the place for the number of results");
    const std::vector<Tensor> tensors = call(op, arguments, count);
    if (tensors.size() > room) fail("{}: it has {} results, but there is room for {}", op, tensors.size(), room);
    hand_over(tensors, results);
    *result_count = tensors.size();
  });
}

weft_status weft_getitem(const weft_tensor* tensor, const char* index, const weft_value* arguments, size_t count,
                         weft_tensor** result) {
  return guarded([&] { hand_over({read_selection(select("getitem", tensor, index, arguments, count))}, result); });
}

weft_status weft_setitem(weft_tensor* tensor, const char* index, const weft_value* arguments, size_t count,
                         const weft_value* value) {
  return guarded([&] {
    const Value source = value_from(*required(value, "the value"));
    const std::optional<Operand> operand = operand_of(source);
    if (!operand) fail("setitem: the value must be a tensor or a number, but is {}", describe(source));
    write_selection(select("setitem", tensor, index, arguments, count), *operand);
  });
}
