// The reader of ops.def.
#include "declarations.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "support/catch.h"

TEST_CASE("A slip in an op's declaration is reported with its line", "[declarations]") {
  const auto [text, message] = GENERATE(table<std::string, std::string>({
      {"f(input, n: integer)\n    -- F.\n", ":2: error: there is no type 'integer'"},
      {"f(input\n    -- F.\n", ":2: error: expected ')'"},
      {"f(input) [inplace]\n    -- F.\n", ":2: error: expected in_place"},
      {"f(input) in_place\n    -- F.\n", ":2: error: expected the end of the line"},
      {"f(input, FOptions{n: int = 1}, other)\n    -- F.\n", ":2: error: expected ')'"},
      {"f(input, FOptions{n: int = 1})\nf(input, FOptions{m})\n    -- F.\n", ":3: error: FOptions has no member 'm'"},
      {"f(input)\ng(input)\n    -- G.\n", ":3: error: 'f' has no summary"},
      {"f(input)\n    -- F.\ng(input)\n    -- G.\nf(input, other)\n",
       ":6: error: the signatures of 'f' must stand together"},
  }));
  const auto path = std::filesystem::temp_directory_path() / ("weft-ops-" + std::to_string(getpid()) + ".def");
  std::ofstream(path) << "family test\n" << text;
  CHECK_THROWS_WITH(weft::op_generator::read_declarations(path), ContainsSubstring(message));
  std::filesystem::remove(path);
}
