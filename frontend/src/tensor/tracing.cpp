#include "tensor/tracing.h"

#include <engine/check.h>
#include <runtime/evaluate.h>

#include <utility>

#include "tensor/impl.h"

namespace weft::frontend {
namespace {

thread_local Tracing* innermost = nullptr;

}  // namespace

Tracing::Tracing() : random_start(runtime::placeholder(DType::Int64, {})), outer_(std::exchange(innermost, this)) {}
Tracing::~Tracing() { innermost = outer_; }
Tracing* Tracing::current() { return innermost; }

void check_writable_when_traced(const char* op, const Base& base) {
  if (innermost == nullptr || base.birth > innermost->random_start->birth) return;
  fail(
      "{}: the function writes to a tensor from outside it, but it is called only once; make such state an input and "
      "an output, or write to a clone",
      op);
}

}  // namespace weft::frontend
