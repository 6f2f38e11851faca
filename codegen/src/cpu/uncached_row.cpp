#include "cpu/uncached_row.h"

#include <llvm/IR/IntrinsicsX86.h>

namespace weft::codegen::cpu {
namespace {

constexpr unsigned kWordBytes = 4;

unsigned words_per_store(const Builder& b, unsigned vector_bytes) {
  return std::min(vector_bytes, b.register_bytes) / kWordBytes;
}

Values split_into_stores(Builder& b, Value* vector, unsigned words) {
  const unsigned count = length_of(vector) * width_of(vector) / (8 * kWordBytes);
  return b.split(b.CreateBitCast(vector, llvm::FixedVectorType::get(b.getInt32Ty(), count)), words);
}

Value* skew_of(Builder& b, Value* address, unsigned words) {
  return b.CreateAnd(b.CreatePtrToInt(address, b.getInt64Ty()), words * kWordBytes - 1);
}

void store_uncached(Builder& b, Value* words, Value* address) {
  b.CreateAlignedStore(words, address, llvm::Align(length_of(words) * std::uint64_t{kWordBytes}))
      ->setMetadata(llvm::LLVMContext::MD_nontemporal,
                    llvm::MDNode::get(b.getContext(), llvm::ConstantAsMetadata::get(b.getInt32(1))));
}

}  // namespace

UncachedRow::UncachedRow(Builder& builder, Value* start, unsigned vector_bytes)
    : b(builder), words_(words_per_store(b, vector_bytes)) {
  Value* skew = skew_of(b, start, words_);
  Value* is_possible = b.CreateIsNull(can_realign() ? b.CreateAnd(skew, kWordBytes - 1) : skew);
  skew_ = b.CreateSelect(is_possible, skew, b.int64(0));
  cached_end_ = b.CreateSelect(is_possible, b.byte_offset(start, skew), b.CreateIntToPtr(b.int64(-1), b.getPtrTy()));

  Value* skew_words =
      b.CreateVectorSplat(words_, b.CreateTrunc(b.CreateUDiv(skew_, b.int64(kWordBytes)), b.getInt32Ty()));
  Value* numbers = b.CreateStepVector(skew_words->getType());
  from_later_ = b.CreateICmpSGE(numbers, skew_words);
  sources_ = b.CreateSub(b.CreateAdd(numbers, b.like(numbers, words_)), skew_words);
  previous_ = b.variable(b.like(numbers, 0));
}

Value* UncachedRow::realign(Value* earlier, Value* later) {
  if (!can_realign()) return later;
  if (b.isa == Isa::Avx512) {
    const auto permute =
        words_ == 16 ? llvm::Intrinsic::x86_avx512_vpermi2var_d_512 : llvm::Intrinsic::x86_avx512_vpermi2var_d_256;
    return b.CreateIntrinsic(later->getType(), permute, {earlier, sources_, later});
  }
  return b.CreateIntrinsic(later->getType(), llvm::Intrinsic::x86_avx2_permd,
                           {b.CreateSelect(b.CreateVectorReverse(from_later_), later, earlier), sources_});
}

void UncachedRow::write(Value* address, Value* vector) {
  for (Value* words : split_into_stores(b, vector, words_)) {
    // Even the masked stores are aligned: one that reaches into a line, however masked, pulls it into the cache.
    Value* aligned = b.byte_offset(address, b.CreateNeg(skew_));
    Value* moved = realign(b.get(previous_), words);
    const auto store_cached = [&] {
      if (can_realign()) {
        b.CreateMaskedStore(moved, aligned, llvm::Align(1), from_later_);
      } else {
        b.CreateAlignedStore(moved, aligned, llvm::Align(1));
      }
    };
    b.when(b.CreateICmpUGE(address, cached_end_), [&] { store_uncached(b, moved, aligned); }, store_cached);
    b.set(previous_, words);
    address = b.byte_offset(address, std::int64_t{words_} * kWordBytes);
  }
}

void UncachedRow::finish(Value* end) {
  if (!can_realign()) return;
  b.when(b.CreateIsNotNull(skew_), [&] {
    Value* last = b.get(previous_);
    b.CreateMaskedStore(realign(last, last), b.byte_offset(end, b.CreateNeg(skew_)), llvm::Align(1),
                        b.CreateNot(from_later_));
  });
}

void write_uncached_if_whole(Builder& b, Value* address, Value* vector, Value* mask, unsigned vector_bytes,
                             function_ref<void()> otherwise) {
  const unsigned words = words_per_store(b, vector_bytes);
  const auto store_all = [&] {
    for (const auto [k, part] : llvm::enumerate(split_into_stores(b, vector, words))) {
      store_uncached(b, part, b.byte_offset(address, b.getInt64(k * words * kWordBytes)));
    }
  };
  Value* is_aligned = b.CreateIsNull(skew_of(b, address, words));
  b.when(mask != nullptr ? b.CreateAnd(b.all(mask), is_aligned) : is_aligned, store_all, otherwise);
}

}  // namespace weft::codegen::cpu
