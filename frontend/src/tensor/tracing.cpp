#include "tensor/tracing.h"

#include <engine/check.h>
#include <runtime/evaluate.h>

#include <utility>

#include "tensor/impl.h"

namespace weft::frontend {
namespace {

thread_local Tracing* innermost = nullptr;

}  // namespace

Tracing::Tracing(WriteCheck before_write)
    : random_start(runtime::placeholder(DType::Int64, {})),
      before_write(std::move(before_write)),
      outer_(std::exchange(innermost, this)) {}
Tracing::~Tracing() { innermost = outer_; }
Tracing* Tracing::current() { return innermost; }
bool Tracing::is_from_outside(const Base& base) const { return base.birth <= random_start->birth; }

void Tracing::note_new(const std::shared_ptr<Base>& base) {
  for (const Tracing* traced = innermost; traced != nullptr; traced = traced->outer_) {
    if (traced->made_in_step != nullptr) traced->made_in_step->push_back(base);
  }
}

runtime::StoragePtr storage_of(const engine::NodePtr& placeholder) {
  return runtime::data_of(placeholder).value_or(engine::Data{}).storage;
}

void check_writable_when_traced(const char* op, const Base& base) {
  if (innermost == nullptr) return;
  if (innermost->before_write) return innermost->before_write(op, base);
  if (!innermost->is_from_outside(base)) return;
  fail(
      "{}: the function writes to a tensor from outside it, but it is called only once; make such state an input and "
      "an output, or write to a clone",
      op);
}

}  // namespace weft::frontend
