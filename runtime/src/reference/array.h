// The values of the reference evaluator, and the ways to walk them.
#pragma once

#include <engine/shape.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <span>

namespace weft::runtime::reference {

/// Strided elements in host memory.
struct Array {
  DType dtype = DType::Float32;
  Shape shape;
  Strides strides;
  std::byte* first = nullptr;
  /// Null where the memory is the caller's.
  std::shared_ptr<void> owner;

  /// Row-major and uninitialised.
  static Array allocate(DType dtype, const Shape& shape);

  /// The same memory under another layout. The offset counts elements.
  [[nodiscard]] Array restrided(Shape new_shape, Strides new_strides, std::int64_t offset = 0) const;
  [[nodiscard]] std::int64_t count() const { return element_count(shape); }
  template <class Element>
  [[nodiscard]] Element* elements() const {
    return reinterpret_cast<Element*>(first);
  }
};

/// Evenly spaced elements of an array.
struct Run {
  static constexpr std::size_t kMaxCount = 512;

  DType dtype = DType::Float32;
  std::byte* first = nullptr;
  std::int64_t step = 0;
  std::int64_t count = 0;

  template <class Element>
  [[nodiscard]] Element& at(std::int64_t i) const {
    return reinterpret_cast<Element*>(first)[i * step];
  }
  /// Element i alone, displaced by `offset` elements of memory.
  [[nodiscard]] Run one(std::int64_t i, std::int64_t offset = 0) const {
    return {dtype, first + (i * step + offset) * size_of(dtype), 1, 1};
  }
};

/// Walks arrays of one shape side by side, in row-major order. Each visit gets one run of each.
void for_each_run(const std::vector<Array>& arrays, const std::function<void(std::span<const Run>)>& visit);

/// Floats load as double, and integers and bools as int64. Both are exact.
void load(const Run& run, double* values);
void load(const Run& run, std::int64_t* values);
/// Converts as Op::Cast does.
void store(const double* values, const Run& run);
void store(const std::int64_t* values, const Run& run);

/// Converts as Op::Cast does, and keeps the bits where the dtypes agree.
void copy(const Run& from, const Run& to);
void copy(const Array& from, const Array& to);

/// The array in row-major order and in `dtype`. Copies only if it must.
Array dense(const Array& array, DType dtype);

}  // namespace weft::runtime::reference
