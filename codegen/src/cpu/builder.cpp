#include "cpu/builder.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

namespace weft::codegen::cpu {

Builder::Builder(llvm::Module& module, const Source& source)
    : IRBuilder(module.getContext()),
      module(module),
      isa(source.isa),
      lanes(static_cast<unsigned>(lanes_of(isa))),
      register_bytes(register_bytes_of(isa)),
      position_type(getIntNTy(source.has_long_rows ? 64 : 32)) {}

llvm::Function* Builder::begin_function(llvm::StringRef name, Type* result, ArrayRef<Type*> parameters) {
  auto* function = llvm::Function::Create(llvm::FunctionType::get(result, parameters, false),
                                          llvm::Function::ExternalLinkage, name, module);
  function->setDoesNotThrow();
  function->addFnAttr("prefer-vector-width", "512");
  SetInsertPoint(llvm::BasicBlock::Create(Context, "", function));
  return function;
}

Type* Builder::type_of(DType dtype) { return dtype == DType::Bool ? getInt1Ty() : stored_type_of(dtype); }

Type* Builder::stored_type_of(DType dtype) {
  if (dtype == DType::Float32) return getFloatTy();
  if (dtype == DType::Float64) return getDoubleTy();
  return getIntNTy(static_cast<unsigned>(size_of(dtype) * 8));
}

llvm::Constant* Builder::constant(DType dtype, engine::Bits bits) {
  Type* type = type_of(dtype);
  return llvm::ConstantExpr::getBitCast(getIntN(type->getScalarSizeInBits(), bits), type);
}

Value* Builder::like(Value* other, double number) {
  if (is_real(other)) return llvm::ConstantFP::get(other->getType(), number);
  return llvm::ConstantInt::getSigned(other->getType(), static_cast<std::int64_t>(number));
}

Value* Builder::bits_of(Value* real) {
  return CreateBitCast(real, real->getType()->getWithNewType(getIntNTy(width_of(real))));
}

Value* Builder::to_stored(Value* value) {
  return width_of(value) == 1 ? CreateZExt(value, value->getType()->getWithNewBitWidth(8)) : value;
}

Value* Builder::from_stored(Value* value, DType dtype) { return dtype == DType::Bool ? CreateIsNotNull(value) : value; }

Value* Builder::widen(Value* value) {
  return value == nullptr || is_vector(value) ? value : CreateVectorSplat(lanes, value);
}

Value* Builder::lane_numbers(Type* element) { return CreateStepVector(vector_of(element)); }

Value* Builder::lanes_before(Value* bound, Value* index) {
  Value* positions = CreateAdd(widen(CreateTrunc(index, position_type)), lane_numbers(position_type));
  return CreateICmpSLT(positions, is_vector(bound) ? bound : widen(CreateTrunc(bound, position_type)));
}

Value* Builder::shuffle(Value* a, Value* b, unsigned count, function_ref<unsigned(unsigned)> source) {
  llvm::SmallVector<int, 64> sources;
  for (unsigned lane = 0; lane < count; ++lane) sources.push_back(static_cast<int>(source(lane)));
  return CreateShuffleVector(a, b != nullptr ? b : like(a, 0), sources);
}

Value* Builder::slice(Value* vector, unsigned begin, unsigned count) {
  if (count == length_of(vector)) return vector;
  return shuffle(vector, nullptr, count, [&](unsigned lane) { return begin + lane; });
}

Values Builder::split(Value* vector, unsigned count) {
  Values parts;
  for (unsigned begin = 0; begin < length_of(vector); begin += count) parts.push_back(slice(vector, begin, count));
  return parts;
}

Value* Builder::concatenate(ArrayRef<Value*> vectors) {
  return vectors.size() == 1 ? vectors[0] : llvm::concatenateVectors(*this, vectors);
}

Value* Builder::both(Value* mask, Value* other_mask) {
  if (mask == nullptr || other_mask == nullptr) return mask != nullptr ? mask : other_mask;
  return is_vector(mask) || is_vector(other_mask) ? CreateAnd(widen(mask), widen(other_mask))
                                                  : CreateAnd(mask, other_mask);
}

Value* Builder::any(Value* mask) {
  return is_vector(mask) ? CreateIsNotNull(CreateBitCast(mask, getIntNTy(length_of(mask)))) : mask;
}

Value* Builder::all(Value* mask) { return CreateNot(any(CreateNot(mask))); }

void Builder::prefetch(Value* address) {
  constexpr unsigned kRead = 0, kIntoL2 = 2, kData = 1;
  CreateIntrinsic(getVoidTy(), llvm::Intrinsic::prefetch,
                  {address, getInt32(kRead), getInt32(kIntoL2), getInt32(kData)});
}

llvm::AllocaInst* Builder::variable(Type* type) {
  llvm::BasicBlock& entry = GetInsertBlock()->getParent()->getEntryBlock();
  return IRBuilder(&entry, entry.begin()).CreateAlloca(type);
}

llvm::AllocaInst* Builder::variable(Value* initial) {
  llvm::AllocaInst* result = variable(initial->getType());
  set(result, initial);
  return result;
}

llvm::BasicBlock* Builder::new_block() { return llvm::BasicBlock::Create(Context, "", GetInsertBlock()->getParent()); }

void Builder::branch(Value* condition, llvm::MDNode* weights, function_ref<void()> body,
                     function_ref<void()> otherwise) {
  if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(condition)) {
    if (const auto taken = known->isOne() ? body : otherwise) taken();
    return;
  }
  llvm::BasicBlock* yes = new_block();
  llvm::BasicBlock* after = new_block();
  llvm::BasicBlock* no = otherwise ? new_block() : after;
  CreateCondBr(condition, yes, no, weights);
  for (const auto& [block, fill] : {std::pair(yes, body), std::pair(no, otherwise)}) {
    if (!fill) continue;
    SetInsertPoint(block);
    fill();
    CreateBr(after);
  }
  after->moveAfter(GetInsertBlock());
  SetInsertPoint(after);
}

void Builder::when(Value* condition, function_ref<void()> body, function_ref<void()> otherwise) {
  branch(condition != nullptr ? condition : getTrue(), nullptr, body, otherwise);
}

void Builder::rarely(Value* condition, function_ref<void()> body) {
  branch(condition, llvm::MDBuilder(Context).createUnlikelyBranchWeights(), body, nullptr);
}

Value* Builder::replace_rarely(Value* usual, Value* condition, function_ref<Value*()> replacement) {
  llvm::AllocaInst* result = variable(usual);
  rarely(condition, [&] { set(result, replacement()); });
  return get(result);
}

void Builder::repeat(function_ref<Value*()> body) {
  llvm::BasicBlock* start = new_block();
  CreateBr(start);
  SetInsertPoint(start);
  Value* again = body();
  llvm::BasicBlock* after = new_block();
  CreateCondBr(again, start, after);
  SetInsertPoint(after);
}

void Builder::loop(Value* begin, Value* end, std::int64_t step, function_ref<void(Value*)> body) {
  llvm::AllocaInst* counter = variable(begin);
  repeat([&] {
    Value* index = get(counter);
    body(index);
    Value* next = CreateNSWAdd(index, int64(step));
    set(counter, next);
    return CreateICmpSLT(next, end);
  });
}

void Builder::loop_if_any(Range range, std::int64_t step, function_ref<void(Value*)> body) {
  when(CreateICmpSLT(range.begin, range.end), [&] { loop(range.begin, range.end, step, body); });
}

Value* Builder::end_of_groups(Range range, std::int64_t size) {
  return CreateSub(range.end, CreateURem(CreateSub(range.end, range.begin), int64(size)));
}

Value* Builder::outlined(llvm::StringRef name, Type* result, ArrayRef<Value*> arguments,
                         function_ref<Value*(ArrayRef<Value*>)> body) {
  llvm::SmallVector<Type*> parameters;
  for (Value* argument : arguments) parameters.push_back(argument->getType());
  const auto* type = llvm::FunctionType::get(result, parameters, false);
  const auto found = llvm::find_if(module, [&](const llvm::Function& other) {
    return other.getFunctionType() == type && other.getName().split('.').first == name;
  });
  if (found != module.end()) return CreateCall(&*found, arguments);

  const InsertPoint caller = saveIP();
  llvm::Function* function = begin_function(name, result, parameters);
  function->setLinkage(llvm::Function::InternalLinkage);
  Value* returned = body(Values(llvm::make_pointer_range(function->args())));
  CreateRet(result->isVoidTy() ? nullptr : returned);
  restoreIP(caller);
  return CreateCall(function, arguments);
}

}  // namespace weft::codegen::cpu
