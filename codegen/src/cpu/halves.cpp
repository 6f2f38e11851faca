#include "cpu/halves.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InstIterator.h>

namespace weft::codegen::cpu {
namespace {

/// More arithmetic would cost more in halves than the shuffles do.
constexpr int kMaxSteps = 2;

bool is_step(const Value* x) { return llvm::isa<llvm::BinaryOperator>(x) && x->hasOneUse(); }

/// How many steps give the value, if the halves of their operands take no shuffle.
std::optional<int> steps_to(Value* x) {
  // A variable is not yet in its register.
  if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(x)) {
    return llvm::isa<llvm::AllocaInst>(load->getPointerOperand()) ? std::nullopt : std::optional(0);
  }
  if (llvm::isa<llvm::FPTruncInst>(x) || llvm::getSplatValue(x) != nullptr) return 0;
  if (!is_step(x)) return std::nullopt;
  const auto* step = llvm::cast<llvm::BinaryOperator>(x);
  const auto left = steps_to(step->getOperand(0));
  const auto right = steps_to(step->getOperand(1));
  return left && right ? std::optional(*left + *right + 1) : std::nullopt;
}

/// Each part is built where the whole is, so that a load keeps its place among the stores.
Value* part_of(Value* x, unsigned first, unsigned count) {
  if (auto* known = llvm::dyn_cast<llvm::Constant>(x)) {
    return llvm::ConstantVector::getSplat(llvm::ElementCount::getFixed(count), known->getSplatValue());
  }
  auto* whole = llvm::cast<llvm::Instruction>(x);
  llvm::IRBuilder<> b(whole->getNextNode());
  Type* type = llvm::FixedVectorType::get(b.getFloatTy(), count);
  const auto slice = [&](Value* vector) {
    return b.CreateShuffleVector(vector, llvm::createSequentialMask(first, count, 0));
  };
  if (llvm::isa<llvm::FPTruncInst>(x)) return b.CreateFPTrunc(slice(whole->getOperand(0)), type);
  if (auto* load = llvm::dyn_cast<llvm::LoadInst>(x)) {
    return b.CreateAlignedLoad(type, b.CreateConstGEP1_32(b.getFloatTy(), load->getPointerOperand(), first),
                               llvm::Align(1));
  }
  if (auto* step = llvm::dyn_cast<llvm::BinaryOperator>(x)) {
    Value* left = part_of(step->getOperand(0), first, count);
    return b.CreateBinOp(step->getOpcode(), left, part_of(step->getOperand(1), first, count));
  }
  return b.CreateShuffleVector(x, llvm::createSequentialMask(0, count, 0));
}

}  // namespace

void keep_in_halves(llvm::Function& function, Isa isa) {
  const unsigned count = register_bytes_of(isa) / sizeof(double);
  for (llvm::Instruction& widening : llvm::make_early_inc_range(llvm::instructions(function))) {
    if (!llvm::isa<llvm::FPExtInst>(widening) || !is_vector(&widening) || width_of(&widening) != 64) continue;
    Value* narrow = widening.getOperand(0);
    if (length_of(narrow) != 2 * count || steps_to(narrow).value_or(kMaxSteps + 1) > kMaxSteps) continue;
    llvm::IRBuilder<> b(&widening);
    Type* type = llvm::FixedVectorType::get(b.getDoubleTy(), count);
    Values halves;
    for (const unsigned first : {0U, count}) halves.push_back(b.CreateFPExt(part_of(narrow, first, count), type));
    widening.replaceAllUsesWith(llvm::concatenateVectors(b, halves));
    widening.eraseFromParent();
  }
}

}  // namespace weft::codegen::cpu
