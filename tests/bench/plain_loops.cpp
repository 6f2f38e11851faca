// Times recurrences that are built anew through a plain for loop at each call, and prints JSON, in milliseconds.
// Arguments pick some of them by name.
#include <fmt/format.h>

#include "support/recurrences.h"
#include "timing.h"

int main(int count, char** arguments) {
  using namespace weft::testing;
  const std::vector<std::string> names(arguments + 1, arguments + count);
  std::vector<Recurrence> all = recurrences();
  all.push_back({"biquad, 100,000 steps", all[1].function, [] {
                   return Tensors{weft::randn({32, 100'000}).eval(), weft::tensor({0.2, 0.4, 0.2, -0.6, 0.3}).eval()};
                 }});
  std::vector<std::string> rows;
  for (const Recurrence& recurrence : all) {
    if (!names.empty() && std::ranges::count(names, recurrence.name) == 0) continue;
    const Tensors inputs = recurrence.inputs();
    const auto call = [&] { recurrence.function(inputs).eval(); };
    const double first = microseconds(call);
    const double later = median_microseconds(first > 1e6 ? 5 : 21, call);
    rows.push_back(
        fmt::format(R"("{}": {{"first": {:.3f}, "later": {:.3f}}})", recurrence.name, first / 1e3, later / 1e3));
  }
  fmt::print("{{{}}}\n", fmt::join(rows, ",\n "));
}
