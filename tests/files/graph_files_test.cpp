#include <frontend/file_io.h>
#include <frontend/op_reference.h>
#include <frontend/program.h>
#include <weft/weft.h>

#include <cstdlib>

#include "support/catch.h"

namespace weft {
namespace {

using Integers = std::vector<std::int64_t>;

constexpr Device kDevice = Device::reference();

/// The input x has the size n, and the output is y.
std::string graph(const std::string& nodes) {
  return R"({"weft": 1, "inputs": {"x": {"dtype": "int64", "shape": ["n"]}}, "nodes": [)" + nodes +
         R"(], "outputs": {"y": "%y"}})";
}

Tensor one_two_three() { return tensor({1, 2, 3}, {.device = kDevice}); }

Integers run(const std::string& json) {
  return GraphFile::parse(json).run({{"x", one_two_three()}}, kDevice).at("y").to_vector<std::int64_t>();
}

const std::string kLoop = graph(R"(
    {"id": "y", "op": "zeros", "args": [["%n + 1"]], "kwargs": {"dtype": "int64"}, "doc": "any text"},
    {"op": "for", "var": "t", "range": ["%n - 1", -1, -1], "body": [
      {"id": "item", "op": "getitem", "args": ["%x", "%t"]},
      {"op": "for", "var": "u", "range": ["%t + 1"], "body": [
        {"id": "tail", "op": "getitem", "args": ["%y", "%u + 1:"]},
        {"op": "add_", "args": ["%tail", "%item"]}]}]})");

TEST_CASE("loops nest, run backwards, and write through views") { CHECK(run(kLoop) == Integers{0, 6, 11, 14}); }

TEST_CASE("a written graph reads back as the same graph") {
  const std::string written = frontend::write_graph(frontend::read_graph(kLoop));
  CHECK(run(written) == run(kLoop));
  const std::string literals = R"([1, 2.0, 1e-300, "-inf", "nan", true, null, "bfloat16", "text", ["%n", []]])";
  const std::string source = graph(R"({"id": ["y"], "op": "py.value", "args": )" + literals + "}");
  CHECK_THAT(frontend::write_graph(frontend::read_graph(source)),
             ContainsSubstring(R"({"id": ["y"], "op": "py.value", "args": )" + literals + "}"));
}

TEST_CASE("a run leaves its inputs as they were, even one that is given twice") {
  const Tensor x = one_two_three();
  const GraphFile file = GraphFile::parse(R"({"weft": 1,
    "inputs": {"a": {"dtype": "int64", "shape": [3]}, "b": {"dtype": "int64", "shape": [3]}},
    "nodes": [{"op": "mul_", "args": ["%a", 2]}], "outputs": {"z": "%a", "again": "%a", "b": "%b"}})");
  const NamedTensors outputs = file.run({{"a", x}, {"b", x}, {"unused", x}}, kDevice);
  CHECK(file.output_names() == std::vector<std::string>{"z", "again", "b"});
  CHECK(outputs.at("again").to_vector<std::int64_t>() == Integers{2, 4, 6});
  CHECK(outputs.at("b").to_vector<std::int64_t>() == Integers{1, 2, 3});
  CHECK(x.to_vector<std::int64_t>() == Integers{1, 2, 3});
}

TEST_CASE("JSON as people save it") {
  CHECK(run("\xEF\xBB\xBF// größe\r\n{\"outputs\": {\"y\": \"%y\"}, /* 注 */ \"doc\": \"naïve\",\r\n"
            R"("nodes": [{"kwargs": {"dim": 0.0}, "args": ["%x"], "op": "cumsum", "id": "y"}],
               "inputs": {"x": {"shape": [3.0], "dtype": "int64"}}, "weft": 1.0, "$schema": "graph.schema.json"})"
            "\r\n") == Integers{1, 3, 6});
}

TEST_CASE("numbers and lists follow Python") {
  const auto computes = [](const std::string& op, const std::string& arguments) {
    return run(graph(R"({"id": "v", "op": ")" + op + R"(", "args": )" + arguments +
                     R"(}, {"id": "y", "op": "tensor", "args": ["%v"]})"));
  };
  CHECK(computes("floor_divide", "[-7, 2]") == Integers{-4});
  CHECK(computes("floor_divide", "[7.5, -2]") == Integers{-4});
  CHECK(computes("remainder", "[-7, 3]") == Integers{2});
  CHECK(computes("pow", R"([2, "%n"])") == Integers{8});
  CHECK(computes("math.ceil", "[-2.5]") == Integers{-2});
  CHECK(computes("py.max", "[[1, 5, 2]]") == Integers{5});
  CHECK(computes("size", R"(["%x"])") == Integers{3});
  CHECK(computes("add", R"([[1], ["%n"]])") == Integers{1, 3});
  CHECK(computes("getitem", R"([[1, 2, 3, 4], "-9:-1"])") == Integers{1, 2, 3});
  CHECK(computes("getitem", R"([[1, 2, 3, 4], "::-2"])") == Integers{4, 2});
  CHECK_THROWS_WITH(computes("pow", "[2, 64]"), ContainsSubstring("64"));
}

TEST_CASE("a bad node is named, with the rule and the values") {
  const auto [nodes, message] = GENERATE(table<std::string, std::string>({
      {R"({"id": "y", "op": "cumsun"})", "nodes[0] (id 'y', op cumsun): unknown op 'cumsun'; did you mean 'cumsum'?"},
      {R"({"id": "y", "op": "neg", "arg": []})", "unknown key 'arg'; did you mean 'args'?"},
      {R"({"id": "y", "op": "sum", "args": ["%x"], "kwargs": {"dims": 0}})", "did you mean 'dim'?"},
      {R"({"id": "y", "op": "neg", "op": "abs"})", "nodes[0]: the key 'op' appears twice"},
      {R"({"id": "y", "op": "neg", "args": ["%X"]})", "'%X' is not an input, a size or the id of an earlier node; did"},
      {R"({"id": "y", "op": "neg", "args": ["%y"]})", "'%y' is not an input"},
      {R"({"id": "a-b", "op": "neg", "args": ["%x"]})", "'a-b' is not a name"},
      {R"({"id": "y", "op": "getitem", "args": ["%x", "1:2:3:4"]})", "column 6"},
      {R"({"id": "y", "op": "getitem", "args": ["%x", 0]})", "the index must be a string"},
      {R"({"id": ["y", "z"], "op": "unbind", "args": ["%x"]})", "there are 2 names, but 3 results"},
      {R"({"id": "y", "op": "unbind", "args": ["%x"]})", "output 'y' must be a tensor, but is a list of 3"},
      {R"({"id": "y", "op": "full", "args": [[1], -Infinity]})", R"(write the strings "inf")"},
      {R"({"id": "y", "op": "full", "args": [[1], 9223372036854775808]})", "nodes[0].args[1]: the integer"},
      {R"({"id": "z", "op": "neg", "args": ["%x"]})", "output 'y': '%y' is not"},
      {R"({"op": "for", "var": "y", "range": [0, 1, 0], "body": []})", "nodes[0] (op for): the step"},
      {R"({"op": "for", "var": "t", "range": [9], "body": [{"id": "y", "op": "select", "args": ["%x", 0, "%t"]}]})",
       "nodes[0].body[0] (id 'y', op select, t = 3): "},
      // These two fault only when a kernel runs.
      {R"({"id": "i", "op": "index_select", "args": ["%x", 0, "%x"]}, {"id": "y", "op": "neg", "args": ["%i"]})",
       "nodes[0] (id 'i', op index_select): index 3 is out of range"},
      {R"({"id": "z", "op": "sub", "args": ["%x", 1]}, {"id": "q", "op": "floor_divide", "args": [1, "%z"]},
          {"id": "y", "op": "nonzero", "args": ["%q"]})",
       "nodes[1] (id 'q', op floor_divide): integer division by zero"},
  }));
  CHECK_THROWS_WITH(run(graph(nodes)), ContainsSubstring(message));
}

TEST_CASE("inputs must be as declared") {
  const GraphFile file = GraphFile::parse(R"({"weft": 1, "nodes": [], "outputs": {},
    "inputs": {"a": {"dtype": "int64", "shape": ["n"]}, "b": {"dtype": "int64", "shape": ["n"]}}})");
  const Tensor x = one_two_three();
  CHECK_THROWS_WITH(file.run({{"a", x}}), "input 'b' (int64 [n]) is missing");
  CHECK_THROWS_WITH(file.run({{"a", x.to(DType::Float64)}}),
                    "input 'a' is float64 [3], but the graph declares int64 [n]");
  CHECK_THROWS_WITH(file.run({{"a", x}, {"b", x["1:"]}}),
                    ContainsSubstring("int64 [2]") && ContainsSubstring("'a' has n = 3"));
  CHECK_THROWS_WITH(GraphFile::parse(R"({"weft": 2, "new": 0})"), ContainsSubstring("version ('weft') is 2"));
  CHECK_THROWS_WITH(GraphFile::load("no/such.json"), ContainsSubstring("no/such.json: cannot open"));
}

TEST_CASE("limits are refused before any node runs") {
  CHECK_THROWS_WITH(GraphFile::parse(std::string(100'000, '[')), ContainsSubstring("limit of 256"));
  // `out` keeps both loops unrolled. Were the first node of the body run, its error would come first.
  const auto loops = [](const std::string& outer, const std::string& inner) {
    return graph(R"({"op": "for", "var": "t", "range": )" + outer + R"(, "body": [{"id": "y", "op": "neg"},
                    {"op": "for", "var": "u", "range": )" +
                 inner + R"(, "body": [{"op": "cat", "args": [["%x"]], "kwargs": {"out": "%x"}}]}]})");
  };
  const auto too_many = ContainsSubstring("limit of 10000000 nodes");
  CHECK_THROWS_WITH(run(loops("[-9223372036854775808, 9223372036854775807]", "[1]")), ContainsSubstring("2^56"));
  CHECK_THROWS_WITH(run(loops("[10000]", "[10000]")), too_many);
  CHECK_THROWS_WITH(run(loops("[10000]", R"(["%t * %n"])")), too_many);
  CHECK_THROWS_WITH(run(loops("[1000]", "[1000]")), ContainsSubstring("op neg"));
  CHECK_THROWS_WITH(run(graph(R"({"id": "y", "op": "py.value", "args": [1]},
    {"op": "for", "var": "t", "range": [1000], "body": [{"id": "y", "op": "py.value", "args": [["%y"]]}]})")),
                    ContainsSubstring("limit of 256"));
}

TEST_CASE("an assertion stops the run with its message") {
  const auto needing = [](const std::string& condition) {
    return graph(R"({"op": "py.assert", "args": [")" + condition + R"(", "n is", "%n"]},
      {"id": "y", "op": "neg", "args": ["%x"]})");
  };
  CHECK(run(needing("%n")) == Integers{-1, -2, -3});
  CHECK_THROWS_WITH(run(needing("%n - 3")), ContainsSubstring("does not hold: n is 3"));
}

TEST_CASE("a long graph needs no stack") {
  std::string nodes = R"({"id": "y", "op": "neg", "args": ["%x"]})";
  for (int i = 0; i < 50'000; ++i) nodes += R"(, {"id": "y", "op": "add", "args": ["%y", "%x"]})";
  CHECK(run(graph(nodes)) == Integers{49'999, 99'998, 149'997});
}

TEST_CASE("the op reference and the schema are those of the op table") {
  for (const auto& [path, text] : {std::pair("docs/ops.md", frontend::op_reference()),
                                   std::pair("docs/graph.schema.json", frontend::graph_schema())}) {
    if (std::getenv("WEFT_UPDATE_DOCS") != nullptr) frontend::write_file(path, {text});
    INFO(path << " is stale; run WEFT_UPDATE_DOCS=1 ./dev test -R files");
    const bool is_current = frontend::read_text(path, 1 << 20) == text;
    CHECK(is_current);
  }
}

}  // namespace
}  // namespace weft
