#include <filesystem>
#include <fstream>
#include <iostream>

#include "writers.h"

int main(int argc, char** argv) try {
  using namespace weft::op_generator;
  if (argc != 3) throw std::runtime_error("usage: weft_op_generator OPS.DEF FOLDER");
  const Declarations declarations = read_declarations(argv[1]);
  Files files;
  write_cpp_api(declarations, files);
  write_table(declarations, files);
  for (const auto& [name, text] : files) {
    const std::filesystem::path path = std::filesystem::path(argv[2]) / name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream file(path);
    file << "// Generated from Weft's frontend/ops.def.\n" << text << std::flush;
    if (!file) throw std::runtime_error(path.string() + " cannot be written");
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
