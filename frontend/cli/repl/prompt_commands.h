// The prompt's lines that start with %.
#pragma once

#include "repl/session.h"
#include "repl/tour.h"

namespace weft::cli {

struct Prompt {
  Session session;
  Tour tour = {};
  /// Every line so far. Positions in errors point into it.
  std::string source = {};
  bool has_quit = false;
};

struct Command {
  std::string_view name;
  std::string_view usage;
  std::string_view summary;
  /// Its arguments are the rest of the prompt's source, from `begin`.
  void (*run)(Prompt& prompt, std::size_t begin);
};

std::span<const Command> commands();

/// Runs the rest of the source if it is a command, which includes `help(cat)`, `cat?` and `exit()`.
bool run_command(Prompt& prompt, std::size_t begin);

}  // namespace weft::cli
