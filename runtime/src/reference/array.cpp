#include "reference/array.h"

#include <engine/check.h>
#include <engine/ops.h>
#include <runtime/backend.h>

#include <algorithm>
#include <array>
#include <type_traits>

namespace weft::runtime::reference {
namespace {

/// Calls `use` with a zero of the type that holds an element. Half precision and bool are held as their bits.
template <class Use>
void with_element_type(DType dtype, Use use) {
  switch (dtype) {
    case DType::Bool:
    case DType::UInt8:
      return use(std::uint8_t{});
    case DType::Int8:
      return use(std::int8_t{});
    case DType::Int16:
      return use(std::int16_t{});
    case DType::Int32:
      return use(std::int32_t{});
    case DType::Int64:
      return use(std::int64_t{});
    case DType::Float16:
    case DType::BFloat16:
      return use(std::uint16_t{});
    case DType::Float32:
      return use(float{});
    case DType::Float64:
      return use(double{});
    default:
      throw_internal_error("the engine has no complex elements");
  }
}

template <class Element, class Wide>
Wide widen(Element element, DType dtype) {
  if constexpr (std::is_same_v<Element, std::uint16_t>) {
    return static_cast<Wide>(engine::double_from_bits(element, dtype));
  } else {
    return static_cast<Wide>(element);
  }
}

template <class Element>
Element narrow(double value, DType dtype) {
  if constexpr (std::is_floating_point_v<Element>) return static_cast<Element>(value);
  return static_cast<Element>(engine::bits_from_double(value, dtype));
}

template <class Element>
Element narrow(std::int64_t value, DType dtype) {
  if constexpr (std::is_same_v<Element, std::uint16_t>) {
    return static_cast<Element>(engine::bits_from_integer(value, dtype));
  } else {
    return static_cast<Element>(value);
  }
}

template <class Wide>
void load_as(const Run run, Wide* values) {
  with_element_type(run.dtype, [&]<class Element>(Element) {
    for (std::int64_t i = 0; i < run.count; ++i) values[i] = widen<Element, Wide>(run.at<Element>(i), run.dtype);
  });
}

template <class Wide>
void store_from(const Wide* values, const Run run) {
  if (run.dtype == DType::Bool) {
    for (std::int64_t i = 0; i < run.count; ++i) run.at<std::uint8_t>(i) = values[i] != 0;
    return;
  }
  with_element_type(run.dtype, [&]<class Element>(Element) {
    for (std::int64_t i = 0; i < run.count; ++i) run.at<Element>(i) = narrow<Element>(values[i], run.dtype);
  });
}

template <class Wide>
void convert_through(const Run& from, const Run& to) {
  std::array<Wide, Run::kMaxCount> values;
  load(from, values.data());
  store(values.data(), to);
}

/// An axis that all arrays of a walk share, with each array's stride.
struct Axis {
  std::int64_t size = 1;
  Strides strides;
};

/// Innermost first. Axes that every array walks as one are merged, so that runs are long.
std::vector<Axis> merged_axes(const std::vector<Array>& arrays) {
  const Shape& shape = arrays[0].shape;
  std::vector<Axis> axes;
  for (std::size_t d = shape.size(); d-- > 0;) {
    if (shape[d] == 1) continue;
    Axis axis{shape[d], {}};
    bool continues = !axes.empty();
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      axis.strides.push_back(arrays[i].strides[d]);
      continues = continues && axis.strides[i] == axes.back().strides[i] * axes.back().size;
    }
    if (continues) {
      axes.back().size *= axis.size;
    } else {
      axes.push_back(std::move(axis));
    }
  }
  if (axes.empty()) axes.push_back({1, Strides(arrays.size(), 1)});
  return axes;
}

}  // namespace

Array Array::allocate(DType dtype, const Shape& shape) {
  std::shared_ptr<void> memory = allocate_host(checked_mul(element_count(shape), size_of(dtype)));
  auto* first = static_cast<std::byte*>(memory.get());
  return {dtype, shape, row_major_strides(shape), first, std::move(memory)};
}

Array Array::restrided(Shape new_shape, Strides new_strides, std::int64_t offset) const {
  return {dtype, std::move(new_shape), std::move(new_strides), first + offset * size_of(dtype), owner};
}

void for_each_run(const std::vector<Array>& arrays, const std::function<void(std::span<const Run>)>& visit) {
  if (arrays[0].count() == 0) return;
  const std::vector<Axis> axes = merged_axes(arrays);
  std::vector<std::int64_t> position(axes.size(), 0);
  std::vector<Run> runs(arrays.size());
  while (position.back() < axes.back().size) {
    const std::int64_t count = std::min<std::int64_t>(axes[0].size - position[0], Run::kMaxCount);
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      std::int64_t offset = 0;
      for (std::size_t d = 0; d < axes.size(); ++d) offset += position[d] * axes[d].strides[i];
      runs[i] = {arrays[i].dtype, arrays[i].first + offset * size_of(arrays[i].dtype), axes[0].strides[i], count};
    }
    visit(runs);
    position[0] += count;
    for (std::size_t d = 0; d + 1 < axes.size() && position[d] == axes[d].size; ++d) {
      position[d] = 0;
      ++position[d + 1];
    }
  }
}

void load(const Run& run, double* values) { load_as(run, values); }
void load(const Run& run, std::int64_t* values) { load_as(run, values); }
void store(const double* values, const Run& run) { store_from(values, run); }
void store(const std::int64_t* values, const Run& run) { store_from(values, run); }

void copy(const Run& from, const Run& to) {
  if (from.dtype == to.dtype) {
    with_element_type(to.dtype, [from, to]<class Element>(Element) {
      for (std::int64_t i = 0; i < to.count; ++i) to.at<Element>(i) = from.at<Element>(i);
    });
  } else if (is_floating(from.dtype)) {
    convert_through<double>(from, to);
  } else {
    convert_through<std::int64_t>(from, to);
  }
}

void copy(const Array& from, const Array& to) {
  for_each_run({from, to}, [](std::span<const Run> runs) { copy(runs[0], runs[1]); });
}

Array dense(const Array& array, DType dtype) {
  if (array.dtype == dtype && is_row_major(array.shape, array.strides)) return array;
  Array result = Array::allocate(dtype, array.shape);
  copy(array, result);
  return result;
}

}  // namespace weft::runtime::reference
