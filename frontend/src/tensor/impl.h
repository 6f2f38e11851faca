// What a Tensor is: a base that all its aliases share, and the view steps that lead from the base's value to its own.
#pragma once

#include <frontend/tensor_access.h>
#include <runtime/variable.h>

#include <exception>
#include <functional>
#include <mutex>

namespace weft::engine {
struct Origin;
}

namespace weft::frontend {

struct Lineage;

/// A write gives the variable a new node. Pending readers keep the old one, so they see what they would have eagerly.
struct Base {
  Base(engine::NodePtr node, Device device) : value(std::move(node), device) {}

  /// How many nodes had been built when it was made.
  const std::uint64_t birth = engine::Node::births.load(std::memory_order_relaxed);
  std::mutex mutex;
  runtime::Variable value;
  /// The last view that was evaluated alone, with its node, so that reading it again costs nothing.
  std::weak_ptr<TensorImpl> view_of_part;
  engine::NodePtr part;

  /// Whether any alias has had to do with gradients. gradient/lineage.h explains the rest.
  std::atomic<bool> has_history = false;
  std::shared_ptr<engine::Origin> origin;
  std::atomic<long> detached_aliases = 0;
};

/// In terms of nodes, so a complex tensor's last axis of two is spelt out.
struct ViewStep {
  enum class Kind : std::uint8_t { Map, Reshape, Reinterpret };
  Kind kind = Kind::Map;
  DType dtype = DType::Float32;
  Shape shape;
  engine::IndexMap map = {};
  bool operator==(const ViewStep&) const = default;
};
using ViewSteps = SmallVector<ViewStep, 1>;

/// What PyTorch would say of a tensor.
struct Geometry {
  DType dtype = DType::Float32;
  Shape shape;
  Strides strides;
  std::int64_t offset = 0;
};

struct TensorImpl {
  ~TensorImpl() {
    if (base && base->has_history) leave_family();
  }
  void leave_family() noexcept;

  Geometry geometry;
  Device device;
  std::shared_ptr<Base> base;
  ViewSteps steps = {};
  mutable std::shared_ptr<Lineage> lineage = {};

  /// The shape of x[mask] takes an evaluation, which `x[mask] = 0` must not pay for. So the first use fills in the
  /// fields above.
  struct Deferred {
    std::mutex mutex;
    std::function<Tensor()> make;
    std::exception_ptr fault;
  };
  std::unique_ptr<Deferred> deferred = {};
  /// It has rank 0, and stands for a number that changes from step to step. So it promotes as a number does.
  bool is_number = false;
};

/// The library's way past the private parts of the public classes.
struct Access {
  static const std::shared_ptr<TensorImpl>& handle(const Tensor& tensor) { return tensor.impl_; }
  /// Null for a number. Unlike Operand::tensor(), it counts no reference.
  static const TensorImpl* impl(const Operand& operand) { return operand.tensor_.get(); }
  static Tensor wrap(std::shared_ptr<TensorImpl> impl) {
    Tensor tensor;
    tensor.impl_ = std::move(impl);
    return tensor;
  }
  static Ref ref(Tensor view) { return Ref(std::move(view)); }
  static Ref selected(Tensor copy, std::shared_ptr<const Selection> selection) {
    Ref result(std::move(copy));
    result.selection_ = std::move(selection);
    return result;
  }
  static Ref cut_off(Tensor copy) {
    Ref result(std::move(copy));
    result.cut_off_ = true;
    return result;
  }
  static Refs refs(std::vector<Tensor> views) {
    Refs result;
    result.parts_ = std::move(views);
    return result;
  }
};

const TensorImpl& resolved_impl(const Tensor& tensor);
inline const TensorImpl& impl_of(const Tensor& tensor) {
  const TensorImpl* const impl = Access::handle(tensor).get();
  return impl != nullptr && !impl->deferred ? *impl : resolved_impl(tensor);
}
engine::NodePtr node_of(const TensorImpl& impl);
inline const Strides& strides_of(const Tensor& tensor) { return impl_of(tensor).geometry.strides; }

/// The last step of an op that takes these options.
inline Tensor created(Tensor tensor, const CreateOptions& options) {
  return options.requires_grad ? tensor.requires_grad_() : std::move(tensor);
}

Tensor deferred_tensor(std::function<Tensor()> make);
/// Makes a deferred tensor now. If that fails, its first use does.
void try_to_resolve(const Tensor& tensor) noexcept;
/// Makes the tensor, and every copy of its handle, stand for `value`, whatever its shape.
void rebind(const Tensor& tensor, const Tensor& value);

/// The tensor's node, copied to `device` if it lives elsewhere.
engine::NodePtr node_on(const TensorImpl& impl, Device device);
inline engine::NodePtr node_on(const Tensor& tensor, Device device) { return node_on(impl_of(tensor), device); }
/// Row-major elements on the host.
std::shared_ptr<void> host_elements(const Tensor& tensor);
Number load(const void* element, DType dtype);

}  // namespace weft::frontend
