#include "ops/contraction_order.h"

#include <engine/float_mode.h>

#include <algorithm>
#include <bit>
#include <tuple>

namespace weft::frontend {
namespace {

/// Branch and bound, depth first.
class Search {
 public:
  Search(AxisSet result, const Shape& sizes) : result_(result), sizes_(sizes) {}

  void descend(const std::vector<AxisSet>& operands, double cost) {
    if (operands.size() == 1) {
      best_ = path_;
      best_cost_ = cost;
      return;
    }
    for (const Choice& choice : choices(operands)) {
      if (!best_.empty() && (pairs_tried_ > kMaxPairs || cost + choice.cost >= best_cost_)) continue;
      const auto& [first, second, summed] = choice.step;
      std::vector<AxisSet> rest = operands;
      rest.push_back((operands[first] | operands[second]) & ~summed);
      for (const std::size_t used : {second, first}) rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(used));
      path_.push_back(choice.step);
      descend(rest, cost + choice.cost);
      path_.pop_back();
    }
  }

  [[nodiscard]] const std::vector<Contraction>& best() const { return best_; }

 private:
  /// Enough to try every order of six operands.
  static constexpr std::size_t kMaxPairs = 7000;

  struct Choice {
    Contraction step;
    /// The products that it takes, and the elements that it writes.
    double cost;
    bool shares_no_axis;
    double growth;
  };

  [[nodiscard]] double elements(AxisSet axes) const {
    double count = 1;
    for (; axes != 0; axes &= axes - 1)
      count *= static_cast<double>(sizes_[static_cast<std::size_t>(std::countr_zero(axes))]);
    return count;
  }

  /// The most promising first.
  std::vector<Choice> choices(const std::vector<AxisSet>& operands) {
    AxisSet once = 0;
    AxisSet twice = 0;
    AxisSet thrice = 0;
    for (const AxisSet axes : operands) {
      thrice |= twice & axes;
      twice |= once & axes;
      once |= axes;
    }
    std::vector<Choice> all;
    for (std::size_t second = 1; second < operands.size(); ++second) {
      for (std::size_t first = 0; first < second; ++first) {
        const AxisSet a = operands[first];
        const AxisSet b = operands[second];
        const AxisSet summed = ((a & b & ~thrice) | ((a ^ b) & ~twice)) & ~result_;
        const double written = elements((a | b) & ~summed);
        // An axis that only one of them has is summed before they are multiplied.
        const double products = elements((a | b) & ~(summed & (a ^ b)));
        all.push_back({{first, second, summed}, products + written, (a & b) == 0, written - elements(a) - elements(b)});
      }
    }
    pairs_tried_ += all.size();
    std::ranges::sort(all, {}, [](const Choice& x) {
      return std::tuple(x.shares_no_axis, x.growth, x.cost, x.step.second, x.step.first);
    });
    return all;
  }

  AxisSet result_;
  const Shape& sizes_;
  std::vector<Contraction> path_;
  std::vector<Contraction> best_;
  double best_cost_ = 0;
  std::size_t pairs_tried_ = 0;
};

}  // namespace

std::vector<Contraction> contraction_order(const std::vector<AxisSet>& operands, AxisSet result, const Shape& sizes) {
  const DefaultFloatMode mode;
  Search search(result, sizes);
  search.descend(operands, 0);
  return search.best();
}

}  // namespace weft::frontend
