#include <weft/ahead.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <iostream>

#include "commands.h"

namespace weft::cli {
namespace {

constexpr int kBadInput = 1;
constexpr int kBadCommandLine = 2;

void add_device(CLI::App& command, Options& options) {
  command.add_option("--device", options.device, "cpu (the default), cuda, cuda:N, or reference, which is unfused");
}

CLI::App& add_graph_command(CLI::App& app, const char* name, const char* summary, Options& options) {
  CLI::App& command = *app.add_subcommand(name, summary);
  command.add_option("graph", options.graph, "The graph file")->required()->type_name("FILE");
  command
      .add_option("-i,--input", options.inputs,
                  "NAME=FILE.npy, a .safetensors or .npz file, or a checkpoint's index or folder; may be repeated")
      ->allow_extra_args(false)
      ->type_name("INPUT");
  command
      .add_option("-w,--weights", options.weights,
                  "Inputs that stay the same from run to run; an -i of the same name wins")
      ->allow_extra_args(false)
      ->type_name("INPUT");
  add_device(command, options);
  return command;
}

int parse_and_run(int argc, char** argv) {
  Options options;
  CLI::App app("Weft fuses tensor programs into a few kernels, and runs them.", "weft");
  app.set_version_flag("--version", "weft " WEFT_VERSION);
  app.require_subcommand(0, 1);

  CLI::App& run_command = add_graph_command(app, "run", "Run a graph file, and print or save its outputs", options);
  run_command
      .add_option("-o,--output", options.output,
                  "A .safetensors, .npz or .npy file, or a directory for one .npy file an output")
      ->type_name("PATH");
  run_command.add_option("--stats", options.stats, "Write the counts of kernels and bytes as JSON")->type_name("FILE");
  run_command
      .add_option_function<std::uint64_t>(
          "--seed", [&](std::uint64_t seed) { options.seed = seed; }, "Draw the same random numbers each time")
      ->check(CLI::NonNegativeNumber);
  CLI::Option* expect =
      run_command
          .add_option("--expect", options.expected, "Compare the outputs with those in a file, given like an input")
          ->allow_extra_args(false)
          ->type_name("FILE");
  run_command
      .add_option("--rtol,--tolerance", options.tolerance.relative,
                  "The error that --expect allows, as a share of each expected element")
      ->check(CLI::Range(0.0, 1.0))
      ->needs(expect);
  run_command.add_option("--atol", options.tolerance.absolute, "The error that --expect allows on top of that")
      ->check(CLI::NonNegativeNumber)
      ->needs(expect);

  CLI::App& bench_command = add_graph_command(app, "bench", "Time a graph file", options);
  bench_command.add_flag("--json", options.json, "Print JSON");

  CLI::App& explain_command = add_graph_command(app, "explain", "Show how a graph file is fused, or its code", options);
  explain_command.add_option("--emit", options.emit, "What to show")
      ->check(CLI::IsMember({"plan", "loops", "dot", "llvm", "asm", "cuda", "ptx", "passes"}));

  for (CLI::App* command : {&run_command, &bench_command}) {
    command->add_option("--kernels", options.kernels, "A folder that `weft compile` filled")->type_name("DIR");
  }

  CLI::App& compile_command = add_graph_command(app, "compile", "Compile a graph file for ranges of sizes", options);
  compile_command.remove_option(compile_command.get_option("--input"));
  compile_command
      .add_option("--size", options.sizes, "The values of a named size, both ends included; may be repeated")
      ->allow_extra_args(false)
      ->type_name("NAME=FIRST[:LAST[:STEP]]");
  compile_command.add_option("-o,--output", options.output, "The folder for the kernels")->required()->type_name("DIR");

  CLI::App& repl_command = *app.add_subcommand("repl", "Try PyTorch lines at a Python prompt, or pipe a script to it");
  add_device(repl_command, options);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadCommandLine;
  }
  if (!options.kernels.empty()) use_kernels(options.kernels);
  if (run_command.parsed()) {
    run(options);
  } else if (bench_command.parsed()) {
    bench(options);
  } else if (explain_command.parsed()) {
    explain(options);
  } else if (compile_command.parsed()) {
    compile(options);
  } else if (repl_command.parsed()) {
    repl(options);
  } else {
    std::cerr << app.help();
    return kBadCommandLine;
  }
  if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
  return 0;
}

int report(const char* message, int status) {
  std::cerr << "weft: " << message << '\n';
  return status;
}

}  // namespace
}  // namespace weft::cli

int main(int argc, char** argv) {
  using namespace weft::cli;
  try {
    return parse_and_run(argc, argv);
  } catch (const UsageError& error) {
    return report(error.what(), kBadCommandLine);
  } catch (const std::bad_alloc&) {
    return report("out of memory", kBadInput);
  } catch (const std::exception& error) {
    return report(error.what(), kBadInput);
  }
}
