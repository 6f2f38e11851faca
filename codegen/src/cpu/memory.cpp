#include "cpu/memory.h"

namespace weft::codegen::cpu {
namespace {

/// 0 if the lanes have to move one by one.
std::int64_t shuffled_stride(const Access& access) {
  const auto* known = llvm::dyn_cast<llvm::ConstantInt>(access.stride);
  if (known == nullptr || access.offsets != nullptr) return 0;
  const std::int64_t stride = known->getSExtValue();
  return std::abs(stride) <= engine::kShortAxis ? stride : 0;
}

llvm::Align alignment(Type* element) { return llvm::Align(element->getScalarSizeInBits() / 8); }

bool has_masked_moves(const Builder& b, Type* element) {
  return b.isa == Isa::Avx512 || (b.isa == Isa::Avx2 && element->getScalarSizeInBits() >= 32);
}

bool has_gathers(const Builder& b, Type* element) { return b.isa != Isa::Sse2 && element->getScalarSizeInBits() >= 32; }

using Emitter = function_ref<Value*(ArrayRef<Value*>)>;

/// Where the target lacks an instruction, LLVM branches for each lane, which is too much code to repeat.
Value* inline_if(Builder& b, bool is_short, llvm::StringRef name, Type* result, ArrayRef<Value*> arguments,
                 Emitter emit) {
  return is_short ? emit(arguments) : b.outlined(name, result, arguments, emit);
}

Value* load_vector(Builder& b, Type* element, Value* address, Value* mask) {
  Type* type = b.vector_of(element);
  if (mask == nullptr) return b.CreateAlignedLoad(type, address, alignment(element));
  return inline_if(b, has_masked_moves(b, element), "masked_load", type, {address, mask}, [&](auto in) {
    return b.CreateMaskedLoad(type, in[0], alignment(element), in[1], llvm::Constant::getNullValue(type));
  });
}

void store_vector(Builder& b, Value* vector, Value* address, Value* mask) {
  Type* element = vector->getType()->getScalarType();
  if (mask == nullptr) {
    b.CreateAlignedStore(vector, address, alignment(element));
    return;
  }
  inline_if(b, has_masked_moves(b, element), "masked_store", b.getVoidTy(), {vector, address, mask},
            [&](auto in) { return b.CreateMaskedStore(in[0], in[1], alignment(element), in[2]); });
}

Value* element_address(Builder& b, const Access& access, std::int64_t index) {
  return b.CreateGEP(access.element, access.address, b.int64(index));
}

Value* lane_address(Builder& b, const Access& access, unsigned lane) {
  return b.CreateGEP(access.element, access.address, b.CreateMul(access.stride, b.int64(lane)));
}

Value* lane_addresses(Builder& b, const Access& access) {
  Value* offsets = b.CreateMul(b.lane_numbers(b.getInt64Ty()), b.widen(access.stride));
  return b.CreateGEP(access.element, access.address,
                     access.offsets == nullptr ? offsets : b.CreateAdd(offsets, access.offsets));
}

Value* reverse(Builder& b, Value* vector) { return vector == nullptr ? nullptr : b.CreateVectorReverse(vector); }

/// The mask for the vector of elements from `first`, when each lane owns the first `used` of `stride` elements.
Value* spread_mask(Builder& b, Value* mask, unsigned first, unsigned stride, unsigned used) {
  if (mask == nullptr || stride == 1) return mask;
  return b.shuffle(mask, nullptr, b.lanes,
                   [&](unsigned k) { return (first + k) % stride < used ? (first + k) / stride : b.lanes; });
}

Value* load_scalar(Builder& b, const Access& access) {
  Value* address = access.address;
  if (access.mask != nullptr) {
    address = b.CreateSelect(b.any(access.mask), address, b.variable(llvm::Constant::getNullValue(access.element)));
  }
  return b.CreateLoad(access.element, address);
}

Value* load_shuffled(Builder& b, const Access& access, unsigned stride) {
  // The last vector is drawn back, to end at the last lane's element.
  const unsigned last_part = (stride - 1) * b.lanes;
  const unsigned overlap = stride - 1;
  Values parts;
  for (unsigned position = 0; position <= last_part; position += b.lanes) {
    const unsigned first = position == last_part ? position - overlap : position;
    parts.push_back(load_vector(b, access.element, element_address(b, access, first),
                                spread_mask(b, access.mask, first, stride, 1)));
  }
  if (stride == 1) return parts[0];
  return b.shuffle(b.concatenate(parts), nullptr, b.lanes,
                   [&](unsigned lane) { return lane * stride + (lane * stride >= last_part ? overlap : 0); });
}

Value* gather(Builder& b, const Access& access) {
  Type* type = b.vector_of(access.element);
  Value* zeros = llvm::Constant::getNullValue(type);
  // Plain loads beat the gather instructions for 64-bit offsets.
  if (access.mask == nullptr) {
    Value* result = zeros;
    for (unsigned lane = 0; lane < b.lanes; ++lane) {
      Value* address = lane_address(b, access, lane);
      if (access.offsets != nullptr)
        address = b.CreateGEP(access.element, address, b.CreateExtractElement(access.offsets, lane));
      result = b.CreateInsertElement(result, b.CreateLoad(access.element, address), lane);
    }
    return result;
  }
  return inline_if(b, has_gathers(b, access.element), "gather", type, {lane_addresses(b, access), access.mask},
                   [&](auto in) { return b.CreateMaskedGather(type, in[0], alignment(access.element), in[1], zeros); });
}

void scatter(Builder& b, const Access& access, ArrayRef<Value*> vectors) {
  if (access.mask == nullptr) {
    const auto count = static_cast<unsigned>(vectors.size());
    Value* elements = interleave(b, vectors);
    for (unsigned lane = 0; lane < b.lanes; ++lane) {
      Value* run = count == 1 ? b.CreateExtractElement(elements, lane) : b.slice(elements, lane * count, count);
      b.CreateAlignedStore(run, lane_address(b, access, lane), alignment(access.element));
    }
    return;
  }
  for (const auto [k, vector] : llvm::enumerate(vectors)) {
    inline_if(b, b.isa == Isa::Avx512 && has_gathers(b, access.element), "scatter", b.getVoidTy(),
              {vector, b.CreateConstGEP1_64(access.element, lane_addresses(b, access), k), access.mask},
              [&](auto in) { return b.CreateMaskedScatter(in[0], in[1], alignment(access.element), in[2]); });
  }
}

void store_shuffled(Builder& b, const Access& access, ArrayRef<Value*> vectors, unsigned stride) {
  const auto used = static_cast<unsigned>(vectors.size());
  Value* mask = access.mask == nullptr && used < stride ? b.widen(b.getTrue()) : access.mask;
  Value* elements = interleave(b, used == stride ? Values(vectors) : Values(stride, vectors[0]));
  for (unsigned first = 0; first < stride * b.lanes; first += b.lanes) {
    store_vector(b, b.slice(elements, first, b.lanes), element_address(b, access, first),
                 spread_mask(b, mask, first, stride, used));
  }
}

Access with_vector_mask(Builder& b, Access access) {
  access.mask = b.widen(access.mask);
  return access;
}

}  // namespace

Value* interleave(Builder& b, ArrayRef<Value*> vectors) {
  const auto count = static_cast<unsigned>(vectors.size());
  if (count == 1) return vectors[0];
  return b.shuffle(b.concatenate(vectors), nullptr, count * b.lanes,
                   [&](unsigned k) { return k % count * b.lanes + k / count; });
}

Value* load(Builder& b, const Access& access) {
  if (access.stride == b.int64(0) && access.offsets == nullptr) return load_scalar(b, access);
  const Access wide = with_vector_mask(b, access);
  const std::int64_t stride = shuffled_stride(wide);
  if (stride > 0) return load_shuffled(b, wide, static_cast<unsigned>(stride));
  if (stride == 0) return gather(b, wide);
  Value* lowest = element_address(b, wide, stride * (b.lanes - 1));
  return reverse(b, load_shuffled(b, {wide.element, lowest, nullptr, nullptr, reverse(b, wide.mask)},
                                  static_cast<unsigned>(-stride)));
}

Value* load_from_runs(Builder& b, const Access& access, unsigned length, unsigned wanted) {
  if (shuffled_stride(access) == length) {
    Values parts;
    for (unsigned first = 0; first < length * b.lanes; first += b.lanes) {
      parts.push_back(load_vector(b, access.element, element_address(b, access, first),
                                  spread_mask(b, b.widen(access.mask), first, length, length)));
    }
    return b.shuffle(b.concatenate(parts), nullptr, b.lanes, [&](unsigned lane) { return lane * length + wanted; });
  }
  static_assert(engine::kLongestRun == 4);
  Values runs;
  for (unsigned lane = 0; lane < b.lanes; ++lane) {
    Value* run = b.CreateAlignedLoad(llvm::FixedVectorType::get(access.element, length), lane_address(b, access, lane),
                                     alignment(access.element));
    runs.push_back(b.shuffle(run, nullptr, 4, [&](unsigned k) { return std::min(k, length); }));
  }
  // Each group of four lanes is a square, with one row in each of four registers.
  Values rows;
  for (unsigned row = 0; row < 4; ++row) {
    Values parts;
    for (unsigned lane = row; lane < b.lanes; lane += 4) parts.push_back(runs[lane]);
    rows.push_back(b.concatenate(parts));
  }
  const auto pairs = [&](Value* x, Value* y) {
    return b.shuffle(x, y, b.lanes,
                     [&](unsigned k) { return k % 2 * b.lanes + k / 4 * 4 + (wanted & 2U) + k / 2 % 2; });
  };
  Value* low = pairs(rows[0], rows[1]);
  return b.shuffle(low, pairs(rows[2], rows[3]), b.lanes,
                   [&](unsigned k) { return k / 2 % 2 * b.lanes + k / 4 * 4 + wanted % 2 * 2 + k % 2; });
}

void store(Builder& b, const Access& access, ArrayRef<Value*> vectors) {
  if (access.stride == b.int64(0)) {
    return b.when(access.mask != nullptr ? b.any(access.mask) : nullptr, [&] {
      for (const auto [k, vector] : llvm::enumerate(vectors)) {
        b.CreateStore(b.CreateExtractElement(vector, b.int64(0)),
                      element_address(b, access, static_cast<std::int64_t>(k)));
      }
    });
  }
  const Access wide = with_vector_mask(b, access);
  const std::int64_t stride = shuffled_stride(wide);
  if (stride == std::ssize(vectors) || (stride > 0 && b.isa == Isa::Avx512)) {
    store_shuffled(b, wide, vectors, static_cast<unsigned>(stride));
  } else if (stride == -1) {
    store_vector(b, reverse(b, vectors[0]), element_address(b, wide, 1 - std::int64_t{b.lanes}), reverse(b, wide.mask));
  } else {
    scatter(b, wide, vectors);
  }
}

}  // namespace weft::codegen::cpu
