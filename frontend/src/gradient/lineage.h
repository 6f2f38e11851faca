// The history of tensors. Values are shared by all aliases, but histories are not: x.detach() shows x's elements and
// has none. So the aliases of a base fall into families, each of a root and its views. The first has its origin in the
// Base, and detach() and requires_grad_() start others. All of this is looked at only where Base::has_history is set.
#pragma once

#include <engine/history.h>
#include <weft/gradients.h>

#include "tensor/impl.h"

namespace weft::frontend {

/// A tensor that started a family. The base's mutex guards the origins and the flag.
struct Root {
  explicit Root(const TensorImpl& impl)
      : base(impl.base), steps(impl.steps), dtype(impl.geometry.dtype), device(impl.device) {}

  const std::weak_ptr<Base> base;
  const ViewSteps steps;
  const DType dtype;
  const Device device;
  /// Null while it needs no gradient.
  engine::OriginPtr origin;
  /// Its origin whenever it is a parameter. It stays, so that a parameter may be frozen for a while.
  engine::OriginPtr leaf;
  /// A view of a tensor with a history, made under NoGrad. A recorded write to it would be missing from that history.
  bool was_cut_off = false;

  std::mutex grad_mutex;
  Tensor grad;
};

/// One tensor's place in its family. The base's mutex guards it.
struct Lineage {
  Lineage(Base& base, std::shared_ptr<Root> root);
  Lineage(const Lineage&) = delete;
  Lineage& operator=(const Lineage&) = delete;
  ~Lineage();

  Base& base;
  /// Null in the first family.
  const std::shared_ptr<Root> root;
  /// From that root.
  ViewSteps steps;
  /// A view has an origin of its own, so that its gradient can be asked for. It holds until the family's changes.
  engine::OriginPtr origin;
  const engine::Origin* family_origin = nullptr;
};

/// While one exists, its thread records tensor ops or does not, whatever it did before.
class GradMode {
 public:
  explicit GradMode(bool records) { set_grad_enabled(records); }

 private:
  NoGrad restores_;
};

/// Whatever NoGrad says. Null if it needs no gradient.
engine::OriginPtr origin_of(const TensorImpl& impl);
/// Null unless the tensor itself started a family.
std::shared_ptr<Root> root_of(const TensorImpl& impl);

/// For a base that no other thread knows yet.
void begin_history(Base& base, const engine::NodePtr& value);
/// For a new view of `source`.
void inherit_history(TensorImpl& view, const TensorImpl& source, const ViewStep& step);
/// Whether a write to the one shows in the history of the other.
bool share_history(const TensorImpl& a, const TensorImpl& b);
/// The origin for an op that reads the tensor. Null under NoGrad.
engine::OriginPtr record_read(const TensorImpl& impl);
/// Refuses a write to a parameter, and records any other. Under NoGrad the target keeps its history. Returns the plain
/// node to write.
engine::NodePtr record_write(const char* op, const TensorImpl& target, const engine::NodePtr& value);

}  // namespace weft::frontend
