#include "program/rolling/aliases.h"

#include <engine/check.h>

#include <algorithm>

namespace weft::frontend {
namespace {

using Role = Round::Role;

const Base* base_of(const Tensor& x) { return impl_of(x).base.get(); }

class AliasCheck {
 public:
  AliasCheck(const Round& round, const std::vector<CarriedTensor>& states, const std::vector<CarriedTensor>& appended)
      : round_(round), states_(states), appended_(appended) {
    for (const CarriedTensor& state : states) {
      by_stand_in_[base_of(state.state.stand_in)] = &state;
      if (!state.is_in_list) note_holder(state);
    }
    for (const CarriedTensor& item : appended) note_holder(item);
    for (const CarriedTensor& state : states) {
      if (!round.was_written(state.state.stand_in)) continue;
      for (const CarriedTensor* each = &state; each != nullptr && written_.insert(each).second;) each = origin(*each);
    }
  }

  /// A tensor that some round writes to must have one name at a time.
  void check_writes_in_loop() const {
    for (const CarriedTensor& state : states_) {
      if (!written_.contains(&state)) continue;
      if (state.starts_unshared && is_unshared(state) && round_.role_of(state.next) != Role::Shared) continue;
      fail("it writes to '{}', which it also binds again, and which has aliases", *state.name);
    }
  }

  [[nodiscard]] std::int64_t rounds_for_later_writes(const std::set<std::string>& read_later,
                                                     bool leaves_locals) const {
    std::set<const Base*> items;
    for (const CarriedTensor& item : appended_) {
      if (round_.role_of(item.next) == Role::Fresh && items.insert(base_of(item.next)).second) continue;
      fail("it appends to '{}' a tensor that has aliases, and a write follows the loop", *item.name);
    }
    std::int64_t rounds = 0;
    for (const CarriedTensor& state : states_) {
      if (state.is_in_list || written_.contains(&state) || !(leaves_locals || read_later.contains(*state.name)))
        continue;
      if (round_.role_of(state.next) != Role::Fresh || !is_unshared(state)) rounds = std::max(rounds, age_of(state));
    }
    // A local of the last round may hold any state that the round began with.
    return rounds + (leaves_locals ? 1 : 0);
  }

 private:
  void note_holder(const CarriedTensor& held) {
    if (round_.role_of(held.next) == Role::InPlace) {
      fail("it keeps in '{}' a view of a tensor that it writes to; clone the view", *held.name);
    }
    ++holders_[base_of(held.next)];
  }

  [[nodiscard]] bool is_unshared(const CarriedTensor& state) const { return holders_.at(base_of(state.next)) == 1; }

  /// The state that held its next tensor when the round began, if one did.
  [[nodiscard]] const CarriedTensor* origin(const CarriedTensor& state) const {
    const auto found = by_stand_in_.find(base_of(state.next));
    return found != by_stand_in_.end() ? found->second : nullptr;
  }

  /// How many rounds have seen the tensor that a round leaves in it.
  [[nodiscard]] std::int64_t age_of(const CarriedTensor& state) const {
    std::int64_t age = 0;
    for (const CarriedTensor* each = &state; each != nullptr; each = origin(*each)) {
      if (++age > std::ssize(states_)) fail("it swaps '{}' with another name, and a write follows it", *state.name);
    }
    return age;
  }

  const Round& round_;
  const std::vector<CarriedTensor>& states_;
  const std::vector<CarriedTensor>& appended_;
  std::unordered_map<const Base*, const CarriedTensor*> by_stand_in_;
  std::unordered_map<const Base*, int> holders_;
  /// The states whose tensors are written to, in this round or a later one.
  std::set<const CarriedTensor*> written_;
};

}  // namespace

std::int64_t check_aliases(const Round& round, const LoopNames& names, const std::vector<CarriedTensor>& states,
                           const std::vector<CarriedTensor>& appended, bool leaves_locals) {
  const AliasCheck check(round, states, appended);
  check.check_writes_in_loop();
  if (names.is_followed_by_writes) return check.rounds_for_later_writes(names.read_later, leaves_locals);
  return leaves_locals ? 1 : 0;
}

}  // namespace weft::frontend
