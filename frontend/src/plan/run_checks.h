// What a plan makes sure of before it writes anything. All these throw weft::Error.
#pragma once

#include <engine/affine.h>
#include <engine/shape.h>
#include <weft/plan.h>

namespace weft::frontend {

/// `role` and `position` name the tensor in messages, such as "input 0".
void check_strides(const char* role, std::size_t position, const TensorSpec& spec, const Strides& strides);
void check_writable(std::size_t position, const TensorSpec& spec, const Strides& strides);

/// The buffers of one run, each found to fit its spec.
class CheckedBuffers {
 public:
  CheckedBuffers(const std::vector<ConstBuffer>& inputs, const std::vector<TensorSpec>& input_specs,
                 const std::vector<Buffer>& outputs, const std::vector<TensorSpec>& output_specs, Device device);

  /// The outputs that start where an input does, by output and then by input. Refuses any other overlap with an output.
  [[nodiscard]] std::vector<InPlace> shared() const;
  /// The first `needed` bytes must be there, and apart from every buffer.
  void check_workspace(Workspace workspace, std::size_t needed) const;

 private:
  struct Entry {
    const ConstBuffer* buffer;
    const char* role;
    std::size_t position;
    engine::Interval addresses;
  };

  void add(const char* role, std::size_t position, const ConstBuffer& buffer, const TensorSpec& spec, Device device);

  /// The inputs first.
  std::vector<Entry> entries_;
  std::size_t input_count_;
};

}  // namespace weft::frontend
