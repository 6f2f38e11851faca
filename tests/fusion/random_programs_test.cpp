#include <frontend/op_table.h>

#include "support/catch.h"
#include "support/random_graph.h"
#include "support/random_program.h"
#include "support/seeds.h"

namespace weft::testing {

TEST_CASE("Random programs of views, writes, joins and scans agree with the reference evaluator", "[random]") {
  for (const std::uint64_t seed : seeds(200)) {
    const std::string fault = disagreement(random_program(seed, Repertoire::Fusion), Device::cpu());
    INFO("seed " << seed << ": " << fault);
    CHECK(fault.empty());
  }
}

TEST_CASE("Random programs of every op family and dtype agree with the reference evaluator", "[random]") {
  std::set<std::string> ops;
  std::set<DType> dtypes;
  for (const std::uint64_t seed : seeds(300)) {
    RandomProgram program = random_program(seed, Repertoire::Everything);
    const std::string fault = disagreement(program, Device::cpu());
    INFO("seed " << seed << ": " << fault);
    CHECK(fault.empty());
    ops.merge(program.ops);
    dtypes.merge(program.dtypes);
  }
  std::set<std::string_view> families;
  std::set<std::string_view> families_met;
  for (const frontend::OpInfo& op : frontend::all_ops()) {
    families.insert(op.family);
    if (ops.contains(std::string(op.name))) families_met.insert(op.family);
  }
  CHECK(families_met == families);
  CHECK(dtypes.size() == 12);
}

TEST_CASE("Random graphs of primitives, large enough for many tiles, agree with the reference evaluator", "[random]") {
  for (const std::uint64_t seed : seeds(120)) {
    INFO("seed " << seed);
    const RandomGraph graph = random_graph(seed, 300'000);
    CHECK((run_on(graph, Device::cpu()) == run_on(graph, Device::reference())));
  }
}

}  // namespace weft::testing
