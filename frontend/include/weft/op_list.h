// The ops that have a subject. Each line gives both `x.NAME(...)` and `weft::NAME(x, ...)`: its parameters after the
// subject, and then their names. tensor.h includes this file once for each kind of declaration.
//
//   WEFT_OP           returns what the line says.
//   WEFT_DIM_OP       takes options, and may take their `dim` first.
//   WEFT_ELEMENTWISE  returns a tensor, and also has the in-place form NAME_.
//   WEFT_BINARY       is elementwise, and the free function's subject may be a number.

// clang-format off

// create
WEFT_OP(Tensor, zeros_like, (const CreateOptions& options = {}), (options))
WEFT_OP(Tensor, ones_like, (const CreateOptions& options = {}), (options))
WEFT_OP(Tensor, empty_like, (const CreateOptions& options = {}), (options))
WEFT_OP(Tensor, full_like, (Number fill_value, const CreateOptions& options = {}), (fill_value, options))

// assemble
WEFT_OP(std::vector<Tensor>, split_nd, (const Shape& num_splits, const Shape& paddings = {}), (num_splits, paddings))
WEFT_OP(Tensor, pad, (const Shape& pad, const PadOptions& options = {}), (pad, options))
WEFT_OP(Tensor, flip, (const Dims& dims), (dims))
WEFT_OP(Tensor, roll, (const Dims& shifts, const Dims& dims = {}), (shifts, dims))
WEFT_OP(Tensor, repeat, (const Shape& repeats), (repeats))
WEFT_OP(Tensor, repeat_interleave, (const Operand& repeats, const RepeatInterleaveOptions& options = {}), (repeats, options))
WEFT_OP(Tensor, repeat_interleave, (const Operand& repeats, std::int64_t dim), (repeats, dim))
WEFT_ELEMENTWISE(tril, (const TriangleOptions& options = {}), (options))
WEFT_ELEMENTWISE(triu, (const TriangleOptions& options = {}), (options))
WEFT_ELEMENTWISE(tril, (std::int64_t diagonal), (diagonal))
WEFT_ELEMENTWISE(triu, (std::int64_t diagonal), (diagonal))
WEFT_OP(Tensor, clone, (), ())
WEFT_OP(Tensor, contiguous, (), ())
WEFT_OP(Tensor, to, (const ToOptions& options), (options))
WEFT_OP(Tensor, to, (DType dtype), (dtype))
WEFT_OP(Tensor, to, (Device device), (device))
WEFT_OP(Tensor, to, (const Tensor& other), (other))
WEFT_OP(Tensor, copy_, (const Operand& src), (src))
WEFT_OP(Tensor, fill_, (const Operand& value), (value))

// arithmetic
WEFT_BINARY(add, (const Operand& other, const AddOptions& options = {}), (other, options))
WEFT_BINARY(sub, (const Operand& other, const AddOptions& options = {}), (other, options))
WEFT_BINARY(mul, (const Operand& other), (other))
WEFT_BINARY(div, (const Operand& other, const DivOptions& options = {}), (other, options))
WEFT_BINARY(floor_divide, (const Operand& other), (other))
WEFT_BINARY(remainder, (const Operand& other), (other))
WEFT_BINARY(pow, (const Operand& exponent), (exponent))
WEFT_ELEMENTWISE(neg, (), ())
WEFT_ELEMENTWISE(abs, (), ())
WEFT_ELEMENTWISE(sign, (), ())
WEFT_ELEMENTWISE(square, (), ())
WEFT_ELEMENTWISE(sqrt, (), ())
WEFT_ELEMENTWISE(rsqrt, (), ())
WEFT_ELEMENTWISE(reciprocal, (), ())
WEFT_ELEMENTWISE(floor, (), ())
WEFT_ELEMENTWISE(ceil, (), ())
WEFT_ELEMENTWISE(round, (const RoundOptions& options = {}), (options))
WEFT_ELEMENTWISE(clamp, (const ClampOptions& options), (options))
WEFT_ELEMENTWISE(clamp, (const Operand& min, const Operand& max), (min, max))
WEFT_ELEMENTWISE(minimum, (const Tensor& other), (other))
WEFT_ELEMENTWISE(maximum, (const Tensor& other), (other))
WEFT_ELEMENTWISE(lerp, (const Tensor& end, const Operand& weight), (end, weight))
WEFT_ELEMENTWISE(masked_fill, (const Tensor& mask, const Operand& value), (mask, value))

// functions
WEFT_ELEMENTWISE(exp, (), ())
WEFT_ELEMENTWISE(expm1, (), ())
WEFT_ELEMENTWISE(log, (), ())
WEFT_ELEMENTWISE(log1p, (), ())
WEFT_ELEMENTWISE(sin, (), ())
WEFT_ELEMENTWISE(cos, (), ())
WEFT_ELEMENTWISE(tanh, (), ())
WEFT_ELEMENTWISE(atan2, (const Tensor& other), (other))
WEFT_ELEMENTWISE(erf, (), ())
WEFT_ELEMENTWISE(sigmoid, (), ())
WEFT_ELEMENTWISE(relu, (), ())
WEFT_ELEMENTWISE(softplus, (const SoftplusOptions& options = {}), (options))
WEFT_ELEMENTWISE(gelu, (const GeluOptions& options = {}), (options))
WEFT_ELEMENTWISE(silu, (), ())

// logic
WEFT_BINARY(eq, (const Operand& other), (other))
WEFT_BINARY(ne, (const Operand& other), (other))
WEFT_BINARY(lt, (const Operand& other), (other))
WEFT_BINARY(le, (const Operand& other), (other))
WEFT_BINARY(gt, (const Operand& other), (other))
WEFT_BINARY(ge, (const Operand& other), (other))
WEFT_OP(Tensor, isnan, (), ())
WEFT_OP(Tensor, isinf, (), ())
WEFT_ELEMENTWISE(logical_and, (const Tensor& other), (other))
WEFT_ELEMENTWISE(logical_or, (const Tensor& other), (other))
WEFT_ELEMENTWISE(logical_not, (), ())
WEFT_BINARY(bitwise_and, (const Operand& other), (other))
WEFT_BINARY(bitwise_or, (const Operand& other), (other))
WEFT_BINARY(bitwise_xor, (const Operand& other), (other))
WEFT_ELEMENTWISE(bitwise_not, (), ())
WEFT_BINARY(bitwise_left_shift, (const Operand& other), (other))
WEFT_BINARY(bitwise_right_shift, (const Operand& other), (other))

// scan
WEFT_OP(Tensor, diff, (const DiffOptions& options = {}), (options))
WEFT_DIM_OP(Tensor, cumsum, AlongOptions)
WEFT_DIM_OP(Tensor, cumprod, AlongOptions)
WEFT_OP(ValuesIndices, cummax, (std::int64_t dim), (dim))
WEFT_OP(ValuesIndices, cummin, (std::int64_t dim), (dim))
WEFT_OP(Tensor, logcumsumexp, (std::int64_t dim), (dim))
WEFT_OP(Tensor, linear_scan, (const Tensor& b, std::int64_t dim, const LinearScanOptions& options = {}), (b, dim, options))

// reduce
WEFT_DIM_OP(Tensor, sum, SumOptions)
WEFT_DIM_OP(Tensor, prod, SumOptions)
WEFT_DIM_OP(Tensor, mean, SumOptions)
WEFT_DIM_OP(Tensor, var, VarOptions)
WEFT_DIM_OP(Tensor, std, VarOptions)
WEFT_DIM_OP(Tensor, amax, ReduceOptions)
WEFT_DIM_OP(Tensor, amin, ReduceOptions)
WEFT_OP(Tensor, max, (), ())
WEFT_OP(Tensor, min, (), ())
WEFT_OP(Tensor, max, (const Tensor& other), (other))
WEFT_OP(Tensor, min, (const Tensor& other), (other))
WEFT_OP(ValuesIndices, max, (const OneDimOptions& options), (options))
WEFT_OP(ValuesIndices, min, (const OneDimOptions& options), (options))
WEFT_OP(ValuesIndices, max, (std::int64_t dim, const OneDimOptions& options = {}), (dim, options))
WEFT_OP(ValuesIndices, min, (std::int64_t dim, const OneDimOptions& options = {}), (dim, options))
WEFT_DIM_OP(Tensor, argmax, OneDimOptions)
WEFT_DIM_OP(Tensor, argmin, OneDimOptions)
WEFT_DIM_OP(Tensor, any, ReduceOptions)
WEFT_DIM_OP(Tensor, all, ReduceOptions)
WEFT_OP(Tensor, norm, (const NormOptions& options = {}), (options))
WEFT_OP(Tensor, nuclear_norm, (const SumOptions& options = {}), (options))
WEFT_DIM_OP(Tensor, logsumexp, ReduceOptions)
WEFT_DIM_OP(Tensor, softmax, AlongOptions)
WEFT_DIM_OP(Tensor, log_softmax, AlongOptions)
WEFT_OP(Tensor, layer_norm, (const Shape& normalized_shape, const LayerNormOptions& options = {}), (normalized_shape, options))

// select
WEFT_OP(Tensor, gather, (std::int64_t dim, const Tensor& index), (dim, index))
WEFT_ELEMENTWISE(scatter, (std::int64_t dim, const Tensor& index, const Operand& src, const ScatterOptions& options = {}), (dim, index, src, options))
WEFT_ELEMENTWISE(scatter_add, (std::int64_t dim, const Tensor& index, const Tensor& src), (dim, index, src))
WEFT_OP(Tensor, index_select, (std::int64_t dim, const Tensor& index), (dim, index))
WEFT_OP(Tensor, nonzero, (), ())
WEFT_OP(std::vector<Tensor>, nonzero_tuple, (), ())
WEFT_OP(Tensor, searchsorted, (const Operand& values, const SearchOptions& options = {}), (values, options))
WEFT_DIM_OP(ValuesIndices, sort, SortOptions)
WEFT_OP(ValuesIndices, topk, (std::int64_t k, const TopkOptions& options = {}), (k, options))
WEFT_OP(ValuesIndices, topk, (std::int64_t k, std::int64_t dim, const TopkOptions& options = {}), (k, dim, options))

// linear
WEFT_OP(Tensor, matmul, (const Tensor& other), (other))
WEFT_OP(Tensor, dot, (const Tensor& other), (other))
WEFT_OP(Tensor, linear, (const Tensor& weight, const LinearOptions& options = {}), (weight, options))
WEFT_OP(Tensor, linear, (const Tensor& weight, const Tensor& bias), (weight, bias))

// clang-format on

#undef WEFT_OP
#undef WEFT_DIM_OP
#undef WEFT_ELEMENTWISE
#undef WEFT_BINARY
