#include "record/script.h"

#include <engine/shape.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace weft::frontend {
namespace {

Expression index_of(const std::vector<std::string>& items) {
  return Expression(items.empty() ? "..." : fmt::to_string(fmt::join(items, ", ")));
}

}  // namespace

Script::Script(const std::vector<std::string>& taken_names) {
  const auto has_prefix = [&](const std::string& name) { return name.starts_with(prefix_); };
  while (std::ranges::any_of(taken_names, has_prefix)) prefix_ += '_';
}

std::string Script::new_name() { return prefix_ + std::to_string(names_++); }

Id Script::call(std::string_view op, Arguments arguments, KeywordArguments keywords) {
  statements.push_back({std::string(op), {new_name()}, false, std::move(arguments), std::move(keywords)});
  return {"%" + statements.back().ids[0]};
}

void Script::rebind(const Id& id, std::string_view op, Arguments arguments) {
  statements.push_back({std::string(op), {id.text.substr(1)}, false, std::move(arguments)});
}

void Script::repeat(Arguments range, const std::function<void(const Id&)>& add_body) {
  Statement loop{"for", {new_name()}, false, std::move(range)};
  std::vector<Statement> around = std::exchange(statements, {});
  add_body({"%" + loop.ids[0]});
  loop.body = std::exchange(statements, std::move(around));
  statements.push_back(std::move(loop));
}

std::pair<Id, Id> Script::call_for_pair(std::string_view op, Arguments arguments, KeywordArguments keywords) {
  Id first = call(op, std::move(arguments), std::move(keywords));
  statements.back().unpacks = true;
  return {std::move(first), Id{"%" + statements.back().ids.emplace_back(new_name())}};
}

Id Script::getitem(const Id& x, const std::vector<std::string>& items) {
  if (std::ranges::count(items, ":") == std::ssize(items)) return x;
  return call("getitem", {x, index_of(items)});
}

void Script::setitem(const Id& x, const std::vector<std::string>& items, const Id& value) {
  statements.push_back({.op = "setitem", .arguments = {x, index_of(items), value}});
}

Id Script::reshape(const Id& x, const Shape& shape) { return call("reshape", {x, integers(shape)}); }

Id Script::as_complex(const Id& x, const Shape& shape) {
  return call("view_as_complex", {reshape(call("clone", {reshape(x, {element_count(shape)})}), shape)});
}

std::string slice_text(std::int64_t start, std::int64_t count, std::int64_t step) {
  const std::string bounds = fmt::format("{}:{}", start, start + step * (count - 1) + 1);
  return step == 1 ? bounds : fmt::format("{}:{}", bounds, step);
}

}  // namespace weft::frontend
