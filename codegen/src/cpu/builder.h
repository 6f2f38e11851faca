// LLVM's IRBuilder, with lanes and structured control flow.
#pragma once

#include <codegen/cpu.h>
#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/IR/IRBuilder.h>

namespace weft::codegen::cpu {

using llvm::ArrayRef;
using llvm::function_ref;
using llvm::Type;
using llvm::Value;
using Values = llvm::SmallVector<Value*, 4>;

struct Range {
  Value* begin = nullptr;
  Value* end = nullptr;
};

constexpr unsigned register_bytes_of(Isa isa) { return 16U << static_cast<unsigned>(isa); }

/// A value is a scalar if it is the same in all lanes, and else a vector. A null mask stands for all lanes.
class Builder : public llvm::IRBuilder<> {
 public:
  Builder(llvm::Module& module, const Source& source);

  llvm::Module& module;
  const Isa isa;
  const unsigned lanes;
  const unsigned register_bytes;
  /// Holds any position on the last axis.
  llvm::IntegerType* const position_type;

  /// Defines a function and moves into it.
  llvm::Function* begin_function(llvm::StringRef name, Type* result, ArrayRef<Type*> parameters);

  /// Bool is i1, and half precision is the i16 of its bits.
  Type* type_of(DType dtype);
  Type* stored_type_of(DType dtype);
  Type* vector_of(Type* element) const { return llvm::FixedVectorType::get(element, lanes); }
  llvm::Constant* constant(DType dtype, engine::Bits bits);
  Value* int64(std::int64_t number) { return llvm::ConstantInt::getSigned(getInt64Ty(), number); }
  /// The number, with the type of `other`.
  static Value* like(Value* other, double number);
  /// The same bits as integers.
  Value* bits_of(Value* real);
  Value* to_stored(Value* value);
  Value* from_stored(Value* value, DType dtype);

  Value* widen(Value* value);
  /// 0, 1, 2, ...
  Value* lane_numbers(Type* element);
  /// The lanes of the vector at `index` whose positions are below `bound`, which is a position or a vector of them.
  Value* lanes_before(Value* bound, Value* index);
  /// Lane k of the result is lane `source(k)` of `a` followed by `b`, or of zeros if there is no `b`.
  Value* shuffle(Value* a, Value* b, unsigned count, function_ref<unsigned(unsigned)> source);
  Value* slice(Value* vector, unsigned begin, unsigned count);
  Values split(Value* vector, unsigned count);
  Value* concatenate(ArrayRef<Value*> vectors);
  Value* both(Value* mask, Value* other_mask);
  Value* any(Value* mask);
  Value* all(Value* mask);
  Value* abs(Value* real) { return CreateUnaryIntrinsic(llvm::Intrinsic::fabs, real); }
  Value* is_nan(Value* real) { return CreateFCmpUNO(real, real); }

  Value* byte_offset(Value* address, Value* bytes) { return CreateGEP(getInt8Ty(), address, bytes); }
  Value* byte_offset(Value* address, std::int64_t bytes) { return byte_offset(address, int64(bytes)); }
  /// Into the L2 cache.
  void prefetch(Value* address);

  /// A variable lives in a register once the function is finished, unless its address is used.
  llvm::AllocaInst* variable(Type* type);
  llvm::AllocaInst* variable(Value* initial);
  Value* get(llvm::AllocaInst* variable) { return CreateLoad(variable->getAllocatedType(), variable); }
  void set(llvm::AllocaInst* variable, Value* value) { CreateStore(value, variable); }

  void when(Value* condition, function_ref<void()> body, function_ref<void()> otherwise = nullptr);
  void rarely(Value* condition, function_ref<void()> body);
  Value* replace_rarely(Value* usual, Value* condition, function_ref<Value*()> replacement);
  /// Runs the body until it gives false.
  void repeat(function_ref<Value*()> body);
  /// For a range that is not empty.
  void loop(Value* begin, Value* end, std::int64_t step, function_ref<void(Value*)> body);
  void loop_if_any(Range range, std::int64_t step, function_ref<void(Value*)> body);
  /// Where the range has fewer than `size` positions left, if they are taken that many at a time.
  Value* end_of_groups(Range range, std::int64_t size);
  /// Calls a function that the module has once for each name and types: for what LLVM would expand lane by lane.
  Value* outlined(llvm::StringRef name, Type* result, ArrayRef<Value*> arguments,
                  function_ref<Value*(ArrayRef<Value*>)> body);

 private:
  llvm::BasicBlock* new_block();
  void branch(Value* condition, llvm::MDNode* weights, function_ref<void()> body, function_ref<void()> otherwise);
};

inline bool is_vector(const Value* value) { return value->getType()->isVectorTy(); }
inline bool is_real(const Value* value) { return value->getType()->isFPOrFPVectorTy(); }
inline unsigned width_of(const Value* value) { return value->getType()->getScalarSizeInBits(); }
inline unsigned length_of(const Value* vector) {
  return llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements();
}

}  // namespace weft::codegen::cpu
