// The ops whose results alias their subject, written as in op_list.h.

// clang-format off
WEFT_VIEW(Ref, slice, (std::int64_t dim = 0, std::optional<std::int64_t> start = {}, std::optional<std::int64_t> end = {}, std::int64_t step = 1), (dim, start, end, step))
WEFT_VIEW(Ref, narrow, (std::int64_t dim, std::int64_t start, std::int64_t length), (dim, start, length))
WEFT_VIEW(Ref, select, (std::int64_t dim, std::int64_t index), (dim, index))
WEFT_VIEW(Ref, view, (const Shape& size), (size))
WEFT_VIEW(Ref, view, (DType dtype), (dtype))
WEFT_VIEW(Ref, reshape, (const Shape& shape), (shape))
WEFT_VIEW(Ref, flatten, (std::int64_t start_dim = 0, std::int64_t end_dim = -1), (start_dim, end_dim))
WEFT_VIEW(Ref, squeeze, (), ())
WEFT_VIEW(Ref, squeeze, (const Dims& dim), (dim))
WEFT_VIEW(Ref, unsqueeze, (std::int64_t dim), (dim))
WEFT_VIEW(Ref, expand, (const Shape& size), (size))
WEFT_VIEW(Ref, permute, (const Dims& dims), (dims))
WEFT_VIEW(Ref, transpose, (std::int64_t dim0, std::int64_t dim1), (dim0, dim1))
WEFT_VIEW(Ref, t, (), ())
WEFT_VIEW(Ref, unfold, (std::int64_t dimension, std::int64_t size, std::int64_t step), (dimension, size, step))
WEFT_VIEW(Refs, unbind, (std::int64_t dim = 0), (dim))
WEFT_VIEW(Refs, split, (std::int64_t split_size, std::int64_t dim = 0), (split_size, dim))
WEFT_VIEW(Refs, split, (const Shape& sections, std::int64_t dim = 0), (sections, dim))
WEFT_VIEW(Refs, chunk, (std::int64_t chunks, std::int64_t dim = 0), (chunks, dim))
WEFT_VIEW(Ref, real, (), ())
WEFT_VIEW(Ref, imag, (), ())
WEFT_VIEW(Ref, view_as_real, (), ())
WEFT_VIEW(Ref, view_as_complex, (), ())
// clang-format on

#undef WEFT_VIEW
