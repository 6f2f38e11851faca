#include "cpu/frame_reader.h"

namespace weft::codegen::cpu {

Value* FrameReader::number(const engine::Parameter& parameter) {
  if (!parameter.is_argument) return b.int64(parameter.value);
  return element(offsetof(Frame, arguments), b.getInt64Ty(), static_cast<std::size_t>(parameter.value));
}

Value* FrameReader::times(const engine::Parameter& factor, Value* value) {
  if (factor.is(0)) return b.like(value, 0);
  if (factor.is(1)) return value;
  return b.CreateMul(value, is_vector(value) ? b.widen(number(factor)) : number(factor));
}

std::vector<Range> FrameReader::box(std::size_t axes) {
  const auto bound = [&](std::size_t k) { return element(offsetof(Frame, box), b.getInt64Ty(), k); };
  std::vector<Range> ranges(axes);
  for (std::size_t axis = 0; axis < axes; ++axis) ranges[axis] = {bound(2 * axis), bound(2 * axis + 1)};
  return ranges;
}

Value* FrameReader::lane_bound(const engine::Parameter& parameter) {
  const Builder::InsertPointGuard guard(b);
  move_to_start();
  Value* bound = b.CreateBinaryIntrinsic(llvm::Intrinsic::smax, number(parameter), b.int64(0));
  bound = b.CreateBinaryIntrinsic(llvm::Intrinsic::smin, bound, b.int64(llvm::maxIntN(b.position_type->getBitWidth())));
  return b.widen(b.CreateTrunc(bound, b.position_type));
}

void FrameReader::move_to_start() {
  llvm::BasicBlock& entry = b.GetInsertBlock()->getParent()->getEntryBlock();
  if (entry.getTerminator() != nullptr) b.SetInsertPoint(entry.getTerminator());
}

Value* FrameReader::read(Value* base, Type* type, std::size_t offset) {
  const Builder::InsertPointGuard guard(b);
  move_to_start();
  auto* value = b.CreateLoad(type, b.byte_offset(base, b.getInt64(offset)));
  value->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(b.getContext(), {}));
  return value;
}

Value* FrameReader::element(std::size_t field, Type* type, std::size_t position) {
  return read(read(frame_, b.getPtrTy(), field), type, position * sizeof(std::int64_t));
}

}  // namespace weft::codegen::cpu
