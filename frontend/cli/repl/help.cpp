#include "repl/help.h"

#include <engine/check.h>
#include <frontend/op_reference.h>
#include <frontend/python_ops.h>
#include <frontend/suggest.h>

#include <algorithm>
#include <filesystem>

#include "repl/prompt_commands.h"
#include "repl/torch_names.h"

namespace weft::cli {
namespace {

std::string overview() {
  std::string text =
      "Type or paste PyTorch lines: assignments, indexing, operators, calls, for loops\n"
      "and def. An empty line ends a block. Tab completes, Ctrl-C cancels, Ctrl-D quits.\n\n";
  for (const Command& command : commands()) {
    text += fmt::format("  {:<27} {}\n", fmt::format("%{} {}", command.name, command.usage), command.summary);
  }
  return text;
}

std::string op_list() {
  std::vector<std::pair<std::string_view, std::vector<std::string>>> families;
  for (const frontend::OpInfo& op : frontend::all_ops()) {
    auto family = std::ranges::find_if(families, [&](const auto& other) { return other.first == op.family; });
    if (family == families.end()) family = families.insert(family, {op.family, {}});
    if (!op.is_in_place_form) family->second.emplace_back(op.name);
  }
  constexpr std::size_t kIndent = 12;
  std::string text;
  for (const auto& [family, names] : families)
    text += fmt::format("{:<{}}{}\n", family, kIndent, wrapped(names, kIndent));
  return text + "Elementwise ops also have an in-place form, such as add_.\n";
}

std::vector<std::string> file_names(std::string_view typed) {
  const std::string folder(typed.substr(0, typed.rfind('/') + 1));
  std::vector<std::string> names;
  std::error_code error;
  for (const auto& file : std::filesystem::directory_iterator(folder.empty() ? "." : folder, error)) {
    names.push_back(folder + file.path().filename().string() + (file.is_directory(error) ? "/" : ""));
  }
  return names;
}

/// The letters, digits and underscores that end the text.
std::string_view last_word(std::string_view text) {
  std::size_t start = text.size();
  while (start > 0 && (std::isalnum(static_cast<unsigned char>(text[start - 1])) != 0 || text[start - 1] == '_'))
    --start;
  return text.substr(start);
}

std::vector<std::string> names_after(std::string_view before, const Session& session) {
  std::vector<std::string> names;
  if (before == "%") {
    for (const Command& command : commands()) names.emplace_back(command.name);
    return names;
  }
  const bool is_member = before.ends_with('.');
  const std::string_view owner = is_member ? last_word(before.substr(0, before.size() - 1)) : "";
  for (const std::string_view name : known_names(owner)) names.emplace_back(name);
  if (is_member && !is_module(owner)) names.insert(names.end(), {"shape", "dtype", "device", "ndim"});
  if (is_member) return names;
  names.insert(names.end(), {"torch", "math", "range", "print", "len", "help"});
  for (const auto& [name, value] : session.variables()) names.push_back(name);
  for (const auto& [name, function] : session.functions()) names.push_back(name);
  return names;
}

}  // namespace

std::string help_text(std::string_view topic) {
  if (topic.empty()) return overview();
  if (topic == "ops") return op_list();
  const std::string_view name = op_called(topic.substr(topic.rfind('.') + 1));
  const auto python_ops = frontend::python_ops();
  auto python_op = std::ranges::find(python_ops, topic, &frontend::PythonOp::name);
  if (python_op == python_ops.end()) python_op = std::ranges::find(python_ops, name, &frontend::PythonOp::name);
  if (python_op != python_ops.end()) return fmt::format("{}\n    As in Python.\n", python_op->usage);

  const auto ops = frontend::all_ops();
  const auto op = std::ranges::find(ops, name, &frontend::OpInfo::name);
  if (op == ops.end()) fail("Weft has no op '{}'{}", name, frontend::suggestion(name, frontend::program_op_names()));
  std::string text;
  for (const frontend::OpForm& form : op->forms) text += frontend::signature_text(op->name, form) + '\n';
  return text + fmt::format("    {}\n", op->summary);
}

Completion complete(std::string_view line, const Session& session) {
  const bool wants_file = (line.starts_with("%load ") || line.starts_with("%save ") || line.starts_with("%export ")) &&
                          std::ranges::count(line, ' ') == 1;
  const std::string_view typed = wants_file ? line.substr(line.find(' ') + 1) : last_word(line);
  std::set<std::string> matches;
  for (std::string& name :
       wants_file ? file_names(typed) : names_after(line.substr(0, line.size() - typed.size()), session)) {
    if (name.starts_with(typed)) matches.insert(std::move(name));
  }
  return {typed.size(), {matches.begin(), matches.end()}};
}

}  // namespace weft::cli
