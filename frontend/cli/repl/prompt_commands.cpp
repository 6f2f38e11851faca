#include "repl/prompt_commands.h"

#include <fmt/format.h>
#include <frontend/suggest.h>
#include <frontend/tensor_access.h>
#include <frontend/tensor_files.h>
#include <weft/plan.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <iomanip>
#include <iostream>
#include <sstream>

#include "forms.h"
#include "repl/emitter.h"
#include "repl/export.h"
#include "repl/help.h"

namespace weft::cli {
namespace {

using Words = std::vector<std::string>;

/// Double quotes keep the spaces in a path, and a comma after a name is dropped.
Words words_of(const Prompt& prompt, std::size_t begin) {
  std::istringstream stream(prompt.source.substr(begin));
  Words words;
  for (std::string word; stream >> std::quoted(word) && !word.starts_with('#');) {
    if (word.ends_with(',')) word.pop_back();
    if (!word.empty()) words.push_back(word);
  }
  return words;
}

void show(const Prompt& prompt, std::size_t begin, Device device, std::string_view form) {
  const Builder build = prompt.session.recipe(prompt.source, begin)(prompt.session.device());
  std::cout << weft::explain(build(), form, device);
}

void explain(Prompt& prompt, std::size_t begin) { show(prompt, begin, prompt.session.device(), "plan"); }

void code(Prompt& prompt, std::size_t begin) {
  const Words words = words_of(prompt, begin);
  const bool on_gpu = prompt.session.device().is_cuda();
  std::string form = on_gpu ? "cuda" : "llvm";
  if (words.size() > 1 && std::ranges::count(form_names(), words[0]) > 0) {
    form = words[0];
    begin = prompt.source.find(form, begin) + form.size();
  }
  const bool for_gpu = form == "cuda" || form == "ptx" || (on_gpu && form != "llvm" && form != "asm");
  show(prompt, begin, for_gpu ? Device::cuda(prompt.session.device().index) : Device::cpu(), form);
}

void time(Prompt& prompt, std::size_t begin) {
  const auto recipe = prompt.session.recipe(prompt.source, begin);
  const auto measure = [&](std::string_view label, Device device) {
    const Builder build = recipe(device);
    const std::int64_t kernels = counted_run(build, frontend::eval_row_major).counts.stats.kernels;
    throw_if_interrupted();
    const double median = median_milliseconds(build, device);
    throw_if_interrupted();
    std::cout << fmt::format("{:<8}{:>10.3f} ms  {} kernel{}", label, median, kernels, kernels == 1 ? "" : "s");
    return median;
  };
  const double fused = measure("fused", prompt.session.device());
  std::cout << '\n' << std::flush;
  const double unfused = measure("unfused", Device::reference());
  std::cout << fmt::format(" of the reference evaluator, on one core: {:.1f} times as long\n", unfused / fused);
}

/// Such as layer_0_weight for layer.0.weight.
std::string as_identifier(std::string name) {
  std::ranges::replace_if(name, [](char c) { return !frontend::is_identifier(std::string{'_', c}); }, '_');
  return frontend::is_identifier(name) && !is_temporary(name) ? name : "t" + name;
}

std::string type_text(const Tensor& tensor) {
  return fmt::format("{} [{}]", name_of(tensor.dtype()), fmt::join(tensor.shape(), ", "));
}

void load(Prompt& prompt, std::size_t begin) {
  const Words words = words_of(prompt, begin);
  if (words.empty() || words.size() > 2) fail("write %load FILE, or %load FILE NAME");
  const frontend::TensorFile file(words[0]);
  NamedTensors tensors;
  const auto add = [&](const std::string& name, const std::string& stored) {
    if (tensors.contains(as_identifier(name)))
      fail("two tensors would be named '{}'; load them one by one", as_identifier(name));
    tensors.emplace(as_identifier(name), file.read(stored, prompt.session.device()));
  };
  if (words.size() == 2) {
    add(words[1], file.named_or_only(words[1]));
  } else {
    for (const auto& stored : file.names())
      add(stored.empty() ? std::filesystem::path(words[0]).stem().string() : stored, stored);
  }
  prompt.session.load(tensors);
  for (const auto& [name, tensor] : tensors) std::cout << fmt::format("{}: {}\n", name, type_text(tensor));
}

void save(Prompt& prompt, std::size_t begin) {
  const Words words = words_of(prompt, begin);
  const bool is_npy = words.size() == 2 && words[0].ends_with(".npy");
  if (!is_npy && (words.size() < 2 || !words[0].ends_with(".safetensors"))) {
    fail("write %save FILE.npy NAME, or %save FILE.safetensors NAME...; for a graph file, use %export");
  }
  NamedTensors tensors;
  for (const std::string& name : std::span(words).subspan(1)) tensors.emplace(name, prompt.session.tensor(name));
  is_npy ? save_npy(words[0], tensors.begin()->second) : save_safetensors(words[0], tensors);
}

void export_graph(Prompt& prompt, std::size_t begin) {
  const Words words = words_of(prompt, begin);
  if (words.size() < 2 || words.back() == "->" || !words[0].ends_with(".json")) {
    fail("write %export FILE.json OUTPUT..., or %export FILE.json INPUT... -> OUTPUT...");
  }
  const auto arrow = std::ranges::find(words, "->");
  const std::set<std::string> inputs(words.begin() + 1, arrow == words.end() ? words.begin() + 1 : arrow);
  Words outputs;
  for (const std::string& name : std::span(arrow == words.end() ? words.begin() + 1 : arrow + 1, words.end())) {
    (void)prompt.session.tensor(name);
    if (std::ranges::count(outputs, name) == 0) outputs.push_back(name);
  }
  const frontend::GraphProgram program = program_of(prompt.session.history(), inputs, outputs, prompt.session.device());
  frontend::write_file(words[0], {frontend::write_graph(program)});
  std::cout << "wrote " << words[0] << '\n';
  for (const auto& input : program.inputs) std::cout << fmt::format("  input  {}: {}\n", input.name, input.type_text());
  for (const std::string& name : outputs) std::cout << fmt::format("  output {}\n", name);
}

void list_variables(Prompt& prompt, std::size_t) {
  const auto& all = prompt.session.variables();
  for (const auto& [name, value] : std::map(all.begin(), all.end())) {
    const auto* tensor = std::get_if<Tensor>(&value);
    const bool is_plain = frontend::tensors_in(value).empty();
    std::cout << fmt::format("{}: {:.70}\n", name,
                             tensor != nullptr ? type_text(*tensor)
                             : is_plain        ? repr(value)
                                               : "a list of tensors");
  }
}

void tour(Prompt& prompt, std::size_t begin) {
  const Words words = words_of(prompt, begin);
  std::size_t chapter = words.empty() ? 1 : 0;
  if (!words.empty()) std::from_chars(words[0].data(), words[0].data() + words[0].size(), chapter);
  prompt.tour.start(chapter);
}

void help(Prompt& prompt, std::size_t begin) {
  const Words words = words_of(prompt, begin);
  std::cout << help_text(words.empty() ? "" : words[0]);
}

std::string_view trimmed(std::string_view text, std::string_view margin) {
  text.remove_prefix(std::min(text.find_first_not_of(margin), text.size()));
  return text.substr(0, text.find_last_not_of(margin) + 1);
}

/// The spellings that Python's own prompts have.
bool run_python_habit(Prompt& prompt, std::string_view line) {
  const auto is_free = [&](std::string_view word) {
    return line == word && !prompt.session.variables().contains(std::string(word));
  };
  if (is_free("quit") || is_free("exit") || line == "quit()" || line == "exit()") {
    prompt.has_quit = true;
  } else if (is_free("help") || line.starts_with("help(")) {
    std::cout << help_text(trimmed(line.substr(4), "()'\" "));
  } else if (line.ends_with('?') && line.find_first_of("# ") == std::string_view::npos) {
    std::cout << help_text(trimmed(line, "?"));
  } else {
    return false;
  }
  return true;
}

}  // namespace

std::span<const Command> commands() {
  static constexpr auto kCommands = std::to_array<Command>({
      {"explain", "EXPR", "Show its kernels, and why fusion stopped", explain},
      {"code", "[FORM] EXPR", "Show its code: loops, llvm, asm, cuda, ptx or dot", code},
      {"time", "EXPR", "Time it, fused and unfused", time},
      {"load", "FILE [NAME]", "Read tensors from .npy or .safetensors", load},
      {"save", "FILE NAME...", "Write tensors to .npy or .safetensors", save},
      {"export", "FILE [IN ->] OUT", "Write the lines that lead to OUT as a graph file", export_graph},
      {"vars", "", "List the variables", list_variables},
      {"reset", "", "Forget all variables and functions",
       [](Prompt& prompt, std::size_t) { prompt.session = Session(prompt.session.device()); }},
      {"tour", "[PART]", "Take the guided tour", tour},
      {"next", "", "Go on to the tour's next part", [](Prompt& prompt, std::size_t) { prompt.tour.start_next(); }},
      {"help", "[OP | ops]", "Show this, an op's arguments, or all ops", help},
      {"quit", "", "Leave", [](Prompt& prompt, std::size_t) { prompt.has_quit = true; }},
  });
  return kCommands;
}

bool run_command(Prompt& prompt, std::size_t begin) {
  const std::string_view line = trimmed(std::string_view(prompt.source).substr(begin), " \t\n");
  if (!line.starts_with('%')) return run_python_habit(prompt, line);
  const std::string_view name = line.substr(1, line.find_first_of(" \t") - 1);
  const auto start = static_cast<std::size_t>(name.data() - prompt.source.data());
  const auto command = std::ranges::find(commands(), name, &Command::name);
  if (command == commands().end()) {
    std::vector<std::string_view> names;
    for (const Command& known : commands()) names.push_back(known.name);
    const std::string nearest = frontend::suggestion(name, names);
    throw SourceError(start,
                      fmt::format("unknown command '{}'{}", name, nearest.empty() ? "; %help lists them" : nearest));
  }
  command->run(prompt, start + name.size());
  return true;
}

}  // namespace weft::cli
