#include <engine/check.h>
#include <engine/region.h>

#include <algorithm>
#include <map>
#include <numeric>

namespace weft::engine {
namespace {

constexpr std::int64_t kMaxBytes = std::int64_t{1} << 57;
constexpr int kMaxSearchSteps = 1 << 16;

/// Finds whether a number is a sum of multiples of some steps, each step taken a bounded number of times.
class BoundedSum {
 public:
  explicit BoundedSum(const std::map<std::int64_t, std::int64_t>& times_by_step) {
    Term smaller;
    for (const auto& [step, times] : times_by_step) {
      smaller = {step, times, smaller.reach + step * times, std::gcd(smaller.divisor, step)};
      terms_.push_back(smaller);
    }
  }

  bool may_reach(std::int64_t total) { return search(terms_.size(), total); }

 private:
  struct Term {
    std::int64_t step = 0;
    std::int64_t times = 0;
    /// The largest sum of this term and the smaller ones, and what divides every such sum.
    std::int64_t reach = 0;
    std::int64_t divisor = 0;
  };

  /// Goes one level deep for each distinct stride.
  bool search(std::size_t count, std::int64_t total) {
    if (count == 0) return total == 0;
    const Term& term = terms_[count - 1];
    if (total % term.divisor != 0) return false;
    const std::int64_t rest = term.reach - term.step * term.times;
    const std::int64_t most = std::min(term.times, floor_div(total, term.step));
    for (std::int64_t times = std::max<std::int64_t>(0, ceil_div(total - rest, term.step)); times <= most; ++times) {
      if (--budget_ < 0 || search(count - 1, total - times * term.step)) return true;
    }
    return false;
  }

  std::vector<Term> terms_;
  int budget_ = kMaxSearchSteps;
};

}  // namespace

Interval byte_range(std::int64_t element_bytes, const Shape& shape, const Strides& strides) {
  const std::int64_t count = element_count(shape);
  if (count == 0) return {};
  Interval elements{0, strides.empty() ? count : 1};
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    std::int64_t& end = strides[axis] < 0 ? elements.begin : elements.end;
    end = checked_add(end, checked_mul(strides[axis], shape[axis] - 1));
  }
  if (elements.begin < -kMaxBytes / element_bytes || elements.end > kMaxBytes / element_bytes) {
    fail("shape {} with strides {} spans more than 2^57 bytes", to_string(shape), to_string(strides));
  }
  return {elements.begin * element_bytes, elements.end * element_bytes};
}

bool overlap(const Region& a, const Region& b) {
  const Interval first = byte_range(a.element_bytes, a.shape, a.strides);
  const Interval second = byte_range(b.element_bytes, b.shape, b.strides);
  if (first.empty() || second.empty()) return false;
  // Walking up from the lowest byte of a and down from the highest of b, the two must cover the distance between.
  std::map<std::int64_t, std::int64_t> times_by_step;
  for (const Region* region : {&a, &b}) {
    times_by_step[1] += region->element_bytes - 1;
    for (std::size_t axis = 0; axis < region->shape.size(); ++axis) {
      if (region->shape[axis] == 1 || region->strides[axis] == 0) continue;
      times_by_step[std::abs(region->strides[axis]) * region->element_bytes] += region->shape[axis] - 1;
    }
  }
  return BoundedSum(times_by_step).may_reach((b.address + second.end - 1) - (a.address + first.begin));
}

bool same_strides(const Shape& shape, const Strides& a, const Strides& b) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && a[axis] != b[axis]) return false;
  }
  return true;
}

}  // namespace weft::engine
