#include "support/catch.h"
#include "support/random_loop.h"
#include "support/seeds.h"

namespace weft::testing {
namespace {

void check_seeds(std::uint64_t count, Device device) {
  for (const std::uint64_t seed : seeds(count)) {
    INFO("seed " << seed);
    const std::string fault = rolled_disagreement(seed, device);
    INFO(fault);
    CHECK(fault.empty());
  }
}

}  // namespace

TEST_CASE("Random loops are rolled into graphs that mean the same", "[meaning]") {
  check_seeds(300, Device::reference());
}

TEST_CASE("Random loops give the same bits rolled, unrolled and as a scan", "[bits]") {
  check_seeds(40, Device::cpu());
}

}  // namespace weft::testing
