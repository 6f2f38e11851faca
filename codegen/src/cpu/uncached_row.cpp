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

UncachedRow::UncachedRow(Builder& builder, Range addresses, unsigned vector_bytes)
    : b(builder), addresses_(addresses), words_(words_per_store(b, vector_bytes)) {
  Value* skew = skew_of(b, addresses.begin, words_);
  Value* is_possible = b.CreateIsNull(can_realign() ? b.CreateAnd(skew, kWordBytes - 1) : skew);
  skew_ = b.CreateSelect(is_possible, skew, b.int64(0));
  const auto line_of = [&](Value* address) {
    return b.CreateAnd(b.CreatePtrToInt(address, b.getInt64Ty()), b.int64(-kLineBytes));
  };
  whole_lines_ = {line_of(b.byte_offset(addresses.begin, kLineBytes - 1)),
                  b.CreateSelect(is_possible, line_of(addresses.end), b.int64(0))};

  skew_words_ = b.CreateVectorSplat(words_, b.CreateTrunc(b.CreateUDiv(skew_, b.int64(kWordBytes)), b.getInt32Ty()));
  sources_ = b.CreateSub(b.CreateAdd(word_numbers(), b.like(skew_words_, words_)), skew_words_);
  previous_ = b.variable(b.like(skew_words_, 0));
}

Value* UncachedRow::realign(Value* earlier, Value* later) {
  if (!can_realign()) return later;
  if (b.isa == Isa::Avx512) {
    const auto permute =
        words_ == 16 ? llvm::Intrinsic::x86_avx512_vpermi2var_d_512 : llvm::Intrinsic::x86_avx512_vpermi2var_d_256;
    return b.CreateIntrinsic(later->getType(), permute, {earlier, sources_, later});
  }
  Value* takes_later =
      b.CreateICmpSGT(b.CreateVectorReverse(b.CreateAdd(word_numbers(), b.like(skew_words_, 1))), skew_words_);
  return b.CreateIntrinsic(later->getType(), llvm::Intrinsic::x86_avx2_permd,
                           {b.CreateSelect(takes_later, later, earlier), sources_});
}

Value* UncachedRow::lies_in_whole_lines(Value* address, std::int64_t bytes) {
  Value* begin = b.CreatePtrToInt(address, b.getInt64Ty());
  return b.CreateAnd(b.CreateICmpSGE(begin, whole_lines_.begin),
                     b.CreateICmpSLE(begin, b.CreateSub(whole_lines_.end, b.int64(bytes))));
}

void UncachedRow::write(Value* address, ArrayRef<Value*> vectors) {
  Values moved;
  for (Value* vector : vectors) {
    for (Value* words : split_into_stores(b, vector, words_)) {
      moved.push_back(realign(b.get(previous_), words));
      b.set(previous_, words);
    }
  }
  // Even the masked stores are aligned: one that reaches into a line, however masked, pulls it into the cache.
  Value* first = b.byte_offset(address, b.CreateNeg(skew_));
  const std::int64_t bytes = std::int64_t{words_} * kWordBytes;
  const auto write_all = [&](auto write_one) {
    for (const auto [k, words] : llvm::enumerate(moved))
      write_one(words, b.byte_offset(first, std::int64_t(k) * bytes));
  };
  // With a branch for each store, LLVM would sink each vector's work down to its own, and so undo their interleaving.
  b.when(
      lies_in_whole_lines(first, std::ssize(moved) * bytes),
      [&] { write_all([&](Value* words, Value* at) { store_uncached(b, words, at); }); },
      [&] { write_all([&](Value* words, Value* at) { write_near_edge(words, at); }); });
}

void UncachedRow::write_near_edge(Value* words, Value* address) {
  const auto store_cached = [&] {
    if (!can_realign()) {
      b.CreateAlignedStore(words, address, llvm::Align(1));
      return;
    }
    Value* skipped = b.CreateSelect(b.CreateICmpULT(address, addresses_.begin), skew_words_, b.like(words, 0));
    b.CreateMaskedStore(words, address, llvm::Align(1), b.CreateICmpSGE(word_numbers(), skipped));
  };
  b.when(
      lies_in_whole_lines(address, std::int64_t{words_} * kWordBytes), [&] { store_uncached(b, words, address); },
      store_cached);
}

void UncachedRow::finish() {
  if (!can_realign()) return;
  b.when(b.CreateIsNotNull(skew_), [&] {
    Value* last = b.get(previous_);
    b.CreateMaskedStore(realign(last, last), b.byte_offset(addresses_.end, b.CreateNeg(skew_)), llvm::Align(1),
                        b.CreateICmpSLT(word_numbers(), skew_words_));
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
