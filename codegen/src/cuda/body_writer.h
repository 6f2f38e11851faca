#pragma once

#include "cuda/schedule.h"
#include "cuda/source_writer.h"

namespace weft::codegen::cuda {

/// Writes a code's instructions, each as a short unrolled loop over the points that one thread holds: `e` runs along
/// the mapping's axis, and `w` across its width. So all of a load's accesses are in flight before the first use.
///
///   float32 v2[4]; FOR(e, 4) v2[e] = op_mul(v0[e], v1);
///
/// The surrounding function defines `cell`, the streams s0, s1, ..., the thread's first point i0, i1, ..., `left`,
/// which counts from that point to the end of the axis, and `walker`, which is Alone or a Team.
class BodyWriter {
 public:
  BodyWriter(const engine::Code& code, const Mapping& mapping, SourceWriter& out);

  void start_reductions();
  void start_scans();
  void write_instructions();
  void finish_reductions();

 private:
  using Instruction = engine::BasicInstruction<engine::Parameter>;

  /// Which of the two loops a value depends on. It is an array over those alone.
  struct Varies {
    bool along = false;
    bool across = false;
    Varies operator|(Varies other) const { return {along || other.along, across || other.across}; }
    Varies operator-(Varies other) const { return {along && !other.along, across && !other.across}; }
  };

  [[nodiscard]] Varies varies_with(std::size_t axis) const;
  [[nodiscard]] Varies varies_with(const std::vector<engine::Parameter>& factors) const;
  [[nodiscard]] Varies find_variation(const Instruction& instruction) const;

  [[nodiscard]] std::string loops(Varies varies) const;
  [[nodiscard]] std::string value(engine::ValueId id, Varies without) const;
  [[nodiscard]] std::string value(engine::ValueId id) const { return value(id, {}); }
  [[nodiscard]] std::string position(std::size_t axis, Varies moving) const;
  [[nodiscard]] std::string sum(engine::Parameter offset, const std::vector<engine::Parameter>& factors,
                                std::string_view type, Varies moving) const;
  [[nodiscard]] std::string address(const Instruction& access, Varies moving) const;
  [[nodiscard]] std::string address_of_total(const Instruction& fold, Varies moving) const;
  [[nodiscard]] std::string is_active(engine::ValueId id) const;
  [[nodiscard]] std::string computation(engine::ValueId id) const;
  [[nodiscard]] std::string state_type(const Instruction& fold) const;
  [[nodiscard]] engine::ValueId partner_of_sine(engine::ValueId id) const;

  void declare(engine::ValueId id);
  void define(engine::ValueId id, const std::string& expression);
  void start_state(engine::ValueId id);
  void write_value(engine::ValueId id);
  engine::ValueId write_steps(engine::ValueId first);
  void write_compute(engine::ValueId id);
  void write_packed(engine::ValueId id);
  void write_store(engine::ValueId id);
  void write_fold(engine::ValueId id);
  void write_single_term(engine::ValueId id);
  void write_delay(engine::ValueId id);

  const engine::Code& code_;
  const Mapping& mapping_;
  SourceWriter& out_;
  const Varies along_;
  const Varies across_;
  const bool has_reduced_axis_;
  std::vector<Varies> varies_;
  /// Whether the loop over `e` is open, and its values are declared.
  bool is_stepping_ = false;
};

}  // namespace weft::codegen::cuda
