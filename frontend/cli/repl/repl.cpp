// The loop of the prompt: gathers lines into one input, runs it, and reports its errors.
#include <engine/check.h>

#include <algorithm>
#include <iostream>
#include <utility>

#include "commands.h"
#include "repl/help.h"
#include "repl/prompt_commands.h"

namespace weft::cli {
namespace {

const std::string kFirstPrompt = ">>> ";
const std::string kNextPrompt = "... ";

class Repl {
 public:
  explicit Repl(Device device)
      : prompt_{Session(device)},
        reader_(open_line_reader([this](std::string_view line) { return complete(line, prompt_.session); })) {}

  /// False if a script had an error.
  bool run() {
    if (reader_->is_terminal()) {
      std::cout << "Weft " WEFT_VERSION " on " << prompt_.session.device()
                << ". Paste PyTorch lines, or type %tour or %help.\n";
    }
    bool is_clean = true;
    while (!prompt_.has_quit) {
      const std::size_t begin = prompt_.source.size();
      if (try_input(begin)) continue;
      is_clean = false;
      if (!reader_->is_terminal()) continue;
      if (was_offered_) prompt_.tour.offer_again(std::string_view(prompt_.source).substr(begin));
    }
    return is_clean || reader_->is_terminal();
  }

 private:
  bool try_input(std::size_t begin) {
    try {
      if (!read_input()) {
        prompt_.has_quit = true;
        if (reader_->is_terminal()) std::cout << '\n';
      } else if (!run_command(prompt_, begin)) {
        prompt_.session.run(prompt_.source, begin);
      }
      std::cout.flush();
      return true;
    } catch (const Interrupted&) {
      std::cout << (prompt_.tour.is_running() ? "\nleft the tour; %tour starts it again\n" : "\ncancelled\n");
      prompt_.tour.leave();
      held_line_.reset();
      return true;
    } catch (const SourceError& error) {
      report(error.what(), error.position);
    } catch (const frontend::StatementError& error) {
      report(error.cause + (error.rounds.empty() ? "" : " (with " + error.rounds + ")"), error.origin);
    } catch (const std::bad_alloc&) {
      report("out of memory", std::nullopt, begin);
    } catch (const std::exception& error) {
      report(error.what(), std::nullopt, begin);
    }
    return false;
  }

  std::optional<std::string> next_line(const std::string& prompt) {
    if (held_line_) return std::exchange(held_line_, std::nullopt);
    const std::optional<std::string> offered = prompt_.tour.next_line();
    was_offered_ = offered.has_value();
    std::optional<std::string> line = offered ? reader_->offer(prompt, *offered) : reader_->read(prompt);
    // Lines that were copied from a Python session bring its prompts along.
    if (line && (line->starts_with(kFirstPrompt) || line->starts_with(prompt) || *line + " " == prompt)) {
      line->erase(0, prompt.size());
    }
    return line;
  }

  /// Adds a line to the source, and then lines until its brackets close.
  Progress add_logical_line(const std::string& first) {
    const std::size_t begin = prompt_.source.size();
    for (std::optional<std::string> line = first; line; line = next_line(kNextPrompt)) {
      prompt_.source += *line + '\n';
      const Progress progress = progress_of(std::string_view(prompt_.source).substr(begin));
      if (progress != Progress::Unfinished) return progress;
    }
    return Progress::Complete;
  }

  /// Adds one statement, with its block, to the source. False at the end of the input.
  bool read_input() {
    const std::optional<std::string> first = next_line(kFirstPrompt);
    if (!first) return false;
    if (add_logical_line(*first) != Progress::OpensBlock) return true;
    while (std::optional<std::string> line = next_line(kNextPrompt)) {
      const std::size_t text = line->find_first_not_of(" \t");
      if (text != std::string::npos && (*line)[text] != '#' && indent_of(*line) <= indent_of(*first)) {
        held_line_ = std::move(line);
        break;
      }
      add_logical_line(*line);
      // Code from a file may have empty lines inside a block.
      if (text == std::string::npos && (was_offered_ || reader_->waits_for_person())) break;
    }
    return true;
  }

  /// Shows the line with a mark under the position, if there is one.
  void report(const std::string& message, std::optional<std::size_t> position, std::size_t begin = 0) const {
    const std::string_view source = prompt_.source;
    const std::string_view before = source.substr(0, std::min(position.value_or(begin), source.size() - 1));
    const std::size_t line_start = before.rfind('\n') + 1;
    std::string margin;
    for (const char c : before.substr(line_start)) {
      if ((c & 0xC0) != 0x80) margin += c == '\t' ? '\t' : ' ';  // One for each character of UTF-8.
    }
    std::string text;
    if (position)
      text = fmt::format("    {}\n    {}^\n", source.substr(line_start, source.find('\n', line_start) - line_start),
                         margin);
    text += "error: ";
    if (!reader_->is_terminal()) {
      text += fmt::format("line {}", std::ranges::count(before, '\n') + 1);
      text += position ? fmt::format(", column {}: ", margin.size() + 1) : ": ";
    }
    std::cerr << text << message << '\n';
  }

  Prompt prompt_;
  std::unique_ptr<LineReader> reader_;
  /// The line that ended a block by its indent, and starts the next input.
  std::optional<std::string> held_line_;
  bool was_offered_ = false;
};

}  // namespace

bool repl(const Options& options) {
  const Device device = Device::named(options.device);
  synchronize(device);  // A missing GPU is reported now, and not at the first tensor.
  return Repl(device).run();
}

}  // namespace weft::cli
