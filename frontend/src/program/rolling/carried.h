// The names through which one round of a loop leaves values to the next.
//
// A round must leave them in the form in which it found them, one round on. Then by induction every round does. A
// tensor or a float becomes a state, an integer counts, and what is appended to a list or joined to a tensor becomes an
// output.
#pragma once

#include <frontend/interpreter.h>

#include "program/rolling/aliases.h"
#include "program/rolling/written.h"

namespace weft::frontend {

class CarriedValues {
 public:
  using Variables = Interpreter::Variables;

  CarriedValues(Round& round, const LoopNames& names, const Variables& before);

  /// What the round begins with.
  [[nodiscard]] const Variables& seen() const { return seen_; }
  /// Takes what it ended with, and whether the steps reach the loop's end. Returns how many rounds must run plainly
  /// after the steps, for names and aliases to be as they would be.
  std::int64_t leave(const Variables& after, bool ends_loop);
  /// Makes the writes of all steps, and returns the carried names' values after them.
  [[nodiscard]] Variables commit(const OpenLoop::Results& results) const;

 private:
  enum class Kind : std::uint8_t { Fixed, Tensor, Float, Integer, Appended, Grown };
  /// A carried value, or an item of one that is a list of fixed length.
  struct Leaf {
    const std::string* name = nullptr;
    const Value* first = nullptr;
    Kind kind = Kind::Fixed;
    Value seen = {};
    /// Where its tensors start in `tensors_`, or its own state.
    std::size_t first_tensor = 0;
    Round::State state = {};
    std::size_t output = 0;
    Strides item_strides = {};
  };

  Value enter(const std::string& name, const Value& first, bool is_item);
  Value enter_plain(Leaf& leaf, std::size_t slot);
  Tensor enter_tensor(const std::string& name, const Tensor& first, bool is_in_list);
  Value enter_list(Leaf& leaf, std::size_t slot);
  Value enter_grown(Leaf& leaf, std::size_t slot);

  void leave_leaf(std::size_t slot, const Value& last);
  void leave_tensor(CarriedTensor& carried, const Value& last);
  void leave_list(Leaf& leaf, const LongList& last);
  void leave_grown(Leaf& leaf, const Sliding& last);
  bool mend(std::size_t slot, const Value& last);

  [[nodiscard]] Value last_value(const Leaf& leaf, const OpenLoop::Results& results) const;

  Round& round_;
  const LoopNames& names_;
  /// The carried tensors that nothing else leads to. It is filled before anything here holds one.
  std::set<const Base*> unshared_;
  WrittenTensors written_;
  Variables seen_;
  const std::string* alias_of_written_ = nullptr;
  std::vector<Leaf> leaves_;
  std::vector<CarriedTensor> tensors_;
  std::vector<CarriedTensor> appended_;
};

}  // namespace weft::frontend
