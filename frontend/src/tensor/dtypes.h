// PyTorch's promotion, and conversions of numbers and nodes to any dtype.
#pragma once

#include <engine/node.h>
#include <weft/tensor.h>

#include <span>

namespace weft::frontend {

DType promote(DType a, DType b);
/// Tensors of rank 0 count only where they are of a higher kind than the others, and numbers likewise after them.
DType result_type(std::span<const Operand> operands);
/// The dtype that a number gives a new tensor.
DType default_dtype(const Number& number);
/// Whether a result may be stored without dropping to a lower kind, such as from float to integer.
bool can_cast(DType from, DType to);
DType complex_dtype(DType part);
/// For a dtype of floats.
double largest_finite(DType dtype);

constexpr bool is_integral(DType dtype) { return dtype <= DType::Int64; }
constexpr DType float_if_integral(DType dtype) { return is_integral(dtype) ? DType::Float32 : dtype; }
/// What a composite op computes in.
constexpr DType widened(DType dtype) { return is_half(dtype) ? DType::Float32 : dtype; }

std::string to_text(const Number& number);
/// Returns the number, or throws if the dtype cannot hold it.
Number fitting(const char* op, const Number& number, DType dtype);

/// The node of a tensor that holds one number. It converts as a cast does.
engine::NodePtr filled(const Number& number, DType dtype, const Shape& shape);
/// Casts a tensor's node.
engine::NodePtr convert(engine::NodePtr node, DType from, DType to);
engine::NodePtr node_as(const Tensor& tensor, DType dtype);

}  // namespace weft::frontend
