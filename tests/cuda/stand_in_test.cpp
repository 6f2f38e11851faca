// What only the stand-in can show: counts from within kernels, and machines of other kinds.
#include <cstdlib>

#include "cases.h"
#include "cuda/driver.h"
#include "support/catch.h"

namespace weft::testing {

using namespace engine;

TEST_CASE("The zeros of a mask cost a product or a linear scan no further exchange between threads", "[stand-in]") {
  const auto meetings_so_far = runtime::cuda::driver().library.function<long()>("stand_in_meetings");
  const auto meetings_with = [&](double rare) {
    const long before = meetings_so_far();
    check_against_reference({"scans", [&](Inputs& in) -> Nodes {
                               const NodePtr x = in.repeating(DType::Float32, {3, 2000}, {1, 1, 1, 1, 1, rare, 1});
                               return {scan(Combiner::Product, {x}, 1), scan(Combiner::Linear, {x, x}, 1),
                                       reduce(Combiner::Product, x, {1})};
                             }});
    return meetings_so_far() - before;
  };
  const long usual = meetings_with(1);
  CHECK(usual > 0);
  CHECK(meetings_with(0) == usual);
}

TEST_CASE("The libraries of CUDA 13 are left out for a driver or a card that does not take them", "[stand-in]") {
  const auto first_name = [] { return std::string(runtime::cuda::usable_names("13", "12").front()); };
  CHECK(first_name() == "13");
  for (const auto& [name, value] : {std::pair{"STAND_IN_DRIVER", "12080"}, {"STAND_IN_CAPABILITY", "70"}}) {
    setenv(name, value, 1);
    CHECK(first_name() == "12");
    unsetenv(name);
  }
}

}  // namespace weft::testing
