#pragma once

#include <engine/affine.h>
#include <engine/loop_ir.h>

#include <optional>

namespace weft::engine {

using Instruction = BasicInstruction<std::int64_t>;

/// Replaces each value that the instruction refers to.
void renumber(Instruction& instruction, const std::vector<ValueId>& new_ids);

/// For a comparison of indices and integers: the affine function that is positive where the comparison holds.
std::optional<Affine> margin_of(const Instruction& comparison, const Body& body);

/// Appends instructions to a body that will run on the points of a box, and folds the conditions that the box decides.
class BodyBuilder {
 public:
  BodyBuilder(Body& body, Box box) : body_(body), box_(std::move(box)) {}

  /// Returns the value, which may be an earlier one.
  ValueId add(Instruction instruction);

  ValueId scalar(DType dtype, Bits bits);
  ValueId index(const Affine& value);
  ValueId within(std::size_t axis, Interval range);
  ValueId both(ValueId a, ValueId b) { return compute(Op::And, {a, b}); }
  ValueId where(ValueId condition, ValueId yes, ValueId no) { return compute(Op::Where, {condition, yes, no}); }
  ValueId cast(ValueId value, DType dtype);
  /// Takes half precision through float32.
  ValueId compute(Op op, std::vector<ValueId> operands, ValueId guard = kNoGuard);

  [[nodiscard]] const Box& box() const { return box_; }
  [[nodiscard]] DType dtype(ValueId value) const { return body_.instructions[value].dtype; }

 private:
  [[nodiscard]] std::optional<bool> truth(ValueId value) const;
  ValueId as_term_of_sum(ValueId value);
  std::optional<ValueId> fold(Instruction& instruction);

  Body& body_;
  Box box_;
};

/// The body as it is on a part of its box: without the choices that are settled there, and what only they needed.
Body specialised(const Body& body, const Box& box);

}  // namespace weft::engine
