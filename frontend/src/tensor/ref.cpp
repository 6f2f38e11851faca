// Indexing from C++, and assignment to what it returns.
#include <engine/check.h>

#include <algorithm>

#include "tensor/impl.h"
#include "tensor/index_program.h"

namespace weft {
namespace {

using frontend::Access;
using frontend::Selection;

/// What `x[mask]` selects. If its Ref ends without a write, the copy is made, so that it keeps x's value alive no
/// longer.
struct MaskedSelection : Selection {
  MaskedSelection(Selection selection, const Tensor& copy)
      : Selection(std::move(selection)), copy(Access::handle(copy)) {}
  MaskedSelection(const MaskedSelection&) = delete;
  MaskedSelection& operator=(const MaskedSelection&) = delete;
  ~MaskedSelection() {
    if (auto impl = copy.lock(); impl && !was_written) frontend::try_to_resolve(Access::wrap(std::move(impl)));
  }

  std::weak_ptr<frontend::TensorImpl> copy;
};

Ref ref_to(Selection selection) {
  if (selection.pickers.empty()) return Access::ref(std::move(selection.view));
  if (selection.pickers.size() > 1 || selection.pickers[0].index.dtype() != DType::Bool) {
    const auto shared = std::make_shared<const Selection>(std::move(selection));
    return Access::selected(read_selection(*shared), shared);
  }
  const Selection snapshot{selection.view.clone(), selection.pickers};
  const Tensor copy = frontend::deferred_tensor([snapshot] { return read_selection(snapshot); });
  return Access::selected(copy, std::make_shared<const MaskedSelection>(std::move(selection), copy));
}

void refuse_if(bool cut_off) {
  if (!cut_off) return;
  fail(
      "this assignment would be lost, because its target is part of a temporary copy, such as an op's result, an index "
      "with lists, tensors or masks, or a reshape that cannot be a view");
}

}  // namespace

Ref Tensor::index_by_text(std::string_view text, std::initializer_list<Operand> arguments) const {
  using Kind = detail::IndexStep::Kind;
  const frontend::IndexSteps steps = frontend::parse_index(text);
  if (std::ranges::count(steps, Kind::Placeholder, &detail::IndexStep::kind) != std::ssize(arguments)) {
    detail::malformed_index(text, 0, "each {} needs exactly one argument");
  }
  const Operand* next = arguments.begin();
  const auto resolve = [&](const detail::IndexStep& step) {
    if (step.kind == Kind::Name) detail::malformed_index(text, step.position, "use {} in C++");
    const Operand& argument = *next++;
    return argument.is_tensor() ? argument.tensor() : frontend::value_of(argument.number());
  };
  return ref_to(select_items("index", *this, frontend::items_of({text, steps, std::ref(resolve)}, device())));
}

Ref Tensor::operator[](IndexText<0> index) const& { return index_by_text(index.text, {}); }

Ref Tensor::operator[](const Subscript& index) const& { return index_by_text("{}", {index}); }

Ref Tensor::operator[](IndexText<0> index) && { return std::move(*this)(index); }

Ref Tensor::operator[](const Subscript& index) && { return std::move(*this)("{}", index); }

bool Tensor::is_unshared() const { return frontend::impl_of(*this).base.use_count() == 1 && impl_.use_count() == 1; }

void Ref::assign(const Operand& value) const {
  refuse_if(cut_off_);
  if (selection_) selection_->was_written = true;
  write_selection(selection_ ? *selection_ : Selection{*this, {}}, value);
}

void Ref::write_back() const {
  refuse_if(cut_off_);
  if (selection_) write_selection(*selection_, *this);
}

Ref Refs::operator[](std::size_t position) const& {
  if (position >= parts_.size()) fail("there is no part {} among {} parts", position, parts_.size());
  return Access::ref(parts_[position]);
}

Ref Refs::operator[](std::size_t position) && {
  Ref part = (*this)[position];
  return cut_off_ ? Access::cut_off(std::move(part)) : part;
}

}  // namespace weft
