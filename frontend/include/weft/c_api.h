// Weft's C API. No exception leaves it. A call that fails returns a status other than WEFT_OK, and leaves its result
// arguments as they were. The caller frees each handle that it is given; freeing NULL does nothing.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t weft_status;
enum {
  WEFT_OK,
  /// A bad shape, dtype, index, file, device or pointer.
  WEFT_INVALID,
  /// A kernel met an index out of range, or an integer division by zero.
  WEFT_FAULT,
  WEFT_OUT_OF_MEMORY,
  /// A fault in Weft itself.
  WEFT_INTERNAL
};

/// The message of this thread's latest failure, valid until its next one.
const char* weft_last_error(void);

typedef int32_t weft_dtype;
enum {
  WEFT_BOOL,
  WEFT_UINT8,
  WEFT_INT8,
  WEFT_INT16,
  WEFT_INT32,
  WEFT_INT64,
  WEFT_FLOAT16,
  WEFT_BFLOAT16,
  WEFT_FLOAT32,
  WEFT_FLOAT64,
  WEFT_COMPLEX64,
  WEFT_COMPLEX128
};

/// GPU n is WEFT_CUDA + n.
typedef int32_t weft_device;
enum { WEFT_CPU, WEFT_REFERENCE, WEFT_CUDA };

/// All of a tensor but its elements. Strides count elements, and NULL stands for row-major.
typedef struct weft_spec {
  weft_dtype dtype;
  size_t rank;
  const int64_t* shape;
  const int64_t* strides;
} weft_spec;

// Tensors

typedef struct weft_tensor weft_tensor;

/// Copies row-major elements from the host.
weft_status weft_tensor_create(const void* elements, weft_dtype dtype, const int64_t* shape, size_t rank,
                               weft_device device, weft_tensor** result);
/// Reads a .npy file, or one tensor of a .npz file or a safetensors checkpoint.
/// `name` may be NULL if the file has only one.
weft_status weft_tensor_load(const char* path, const char* name, weft_device device, weft_tensor** result);
/// The shape lives as long as the handle. The strides are NULL, as weft_tensor_read gives row-major elements.
weft_status weft_tensor_spec(const weft_tensor* tensor, weft_spec* result);
weft_status weft_tensor_device(const weft_tensor* tensor, weft_device* result);
/// Computes the tensor, and copies its elements to `bytes` bytes on the host, which must be enough.
weft_status weft_tensor_read(const weft_tensor* tensor, void* elements, size_t bytes);
void weft_tensor_free(weft_tensor* tensor);

/// Computes the tensors together.
weft_status weft_eval(weft_tensor* const* tensors, size_t count);
weft_status weft_synchronize(weft_device device);

// Threads and memory, as <weft/resources.h> describes them

weft_status weft_get_num_threads(int32_t* result);
weft_status weft_set_num_threads(int32_t count);
weft_status weft_release_idle_memory(weft_device device);

// Ops by name, with the arguments that graph files give them

enum {
  WEFT_VALUE_NONE,
  WEFT_VALUE_BOOL,
  WEFT_VALUE_INT,
  WEFT_VALUE_FLOAT,
  /// An option such as "replicate", or the name of a dtype or a device.
  WEFT_VALUE_TEXT,
  WEFT_VALUE_TENSOR,
  WEFT_VALUE_LIST
};

/// An argument. It borrows what it points to for the length of one call.
typedef struct weft_value {
  int32_t kind;
  /// A bool, an integer or the length of a list.
  int64_t integer;
  double real;
  /// The text, the weft_tensor or the list's first weft_value.
  const void* pointer;
  /// NULL for an argument that goes by position.
  const char* keyword;
} weft_value;

// NOLINTBEGIN(modernize-use-nullptr)
static inline weft_value weft_make_value(int32_t kind, int64_t integer, double real, const void* pointer) {
  const weft_value value = {kind, integer, real, pointer, NULL};
  return value;
}
static inline weft_value weft_none(void) { return weft_make_value(WEFT_VALUE_NONE, 0, 0, NULL); }
static inline weft_value weft_bool(int truth) { return weft_make_value(WEFT_VALUE_BOOL, truth, 0, NULL); }
static inline weft_value weft_int(int64_t number) { return weft_make_value(WEFT_VALUE_INT, number, 0, NULL); }
static inline weft_value weft_float(double number) { return weft_make_value(WEFT_VALUE_FLOAT, 0, number, NULL); }
// NOLINTEND(modernize-use-nullptr)
static inline weft_value weft_text(const char* text) { return weft_make_value(WEFT_VALUE_TEXT, 0, 0, text); }
static inline weft_value weft_arg(const weft_tensor* x) { return weft_make_value(WEFT_VALUE_TENSOR, 0, 0, x); }
static inline weft_value weft_list(const weft_value* items, size_t count) {
  return weft_make_value(WEFT_VALUE_LIST, (int64_t)count, 0, items);
}
static inline weft_value weft_keyword(const char* keyword, weft_value value) {
  value.keyword = keyword;
  return value;
}

/// For an op with one result. `result` may be NULL, as is handy for an op that writes in place. The bool of
/// equal and allclose comes as a tensor of rank 0.
weft_status weft_call(const char* op, const weft_value* arguments, size_t count, weft_tensor** result);
/// For an op with any number of results, such as sort or split. There must be room for all of them.
weft_status weft_call_many(const char* op, const weft_value* arguments, size_t count, weft_tensor** results,
                           size_t room, size_t* result_count);

/// tensor[index], in Python's syntax. Each {} in the index stands for the next argument.
weft_status weft_getitem(const weft_tensor* tensor, const char* index, const weft_value* arguments, size_t count,
                         weft_tensor** result);
/// tensor[index] = value, for a tensor or a number.
weft_status weft_setitem(weft_tensor* tensor, const char* index, const weft_value* arguments, size_t count,
                         const weft_value* value);

// Loops, as <weft/scan.h> describes them

/// Borrows the inputs, and sets each output to a new handle, which Weft frees. It frees the other handles that it
/// makes.
typedef weft_status (*weft_function)(void* context, weft_tensor* const* inputs, weft_tensor** outputs);

/// All zeros, or NULL in its place, gives the defaults.
typedef struct weft_scan_options {
  int64_t dim;
  int32_t reverse;
  /// The number of steps. Where there are sequences, 0 leaves it to them.
  int64_t length;
} weft_scan_options;

/// The body's inputs are the states and then the slices. Its outputs are the next states and then `output_count` more.
/// `results` gets the last states, and then those further outputs, stacked.
weft_status weft_scan(weft_function body, void* context, weft_tensor* const* initial, size_t state_count,
                      weft_tensor* const* sequences, size_t sequence_count, size_t output_count,
                      const weft_scan_options* options, weft_tensor** results);

// Gradients. requires_grad_, detach and grad are ops. Of an input that is unused, grad gives NULL.

weft_status weft_tensor_requires_grad(const weft_tensor* tensor, int32_t* result);
/// Tensor::backward. `gradient` may be NULL for a tensor of one element. `create_graph` also retains the graph.
weft_status weft_backward(const weft_tensor* tensor, const weft_tensor* gradient, int32_t retain_graph,
                          int32_t create_graph);
/// What weft_backward has summed for a parameter, or NULL.
weft_status weft_tensor_grad(const weft_tensor* tensor, weft_tensor** result);
weft_status weft_zero_grad(weft_tensor* tensor);
/// With 0, this thread is as under weft::NoGrad. Returns the setting that it had.
int32_t weft_set_grad_enabled(int32_t enabled);

// Graph files. Lists of inputs and outputs go in the order that weft_graph_bind was given. Without that, dtypes and
// shapes must tell which is which, and a call is refused where they do not.

typedef struct weft_graph weft_graph;

weft_status weft_graph_load(const char* path, weft_graph** result);
weft_status weft_graph_parse(const char* json, weft_graph** result);
/// GraphFile::bind. Outputs that are left out are not computed, and an empty list changes nothing.
weft_status weft_graph_bind(const weft_graph* graph, const char* const* input_names, size_t input_count,
                            const char* const* output_names, size_t output_count, weft_graph** result);
/// These give NULL past the last name. A name lives as long as the handle.
const char* weft_graph_input_name(const weft_graph* graph, size_t position);
const char* weft_graph_output_name(const weft_graph* graph, size_t position);
/// Nothing tells the places in `outputs` apart, so several different outputs must have been bound.
weft_status weft_graph_run(const weft_graph* graph, weft_tensor* const* inputs, size_t input_count, weft_device device,
                           weft_tensor** outputs, size_t output_count);
void weft_graph_free(weft_graph* graph);

// Plans, as <weft/plan.h> describes them

typedef struct weft_plan weft_plan;

typedef struct weft_in_place {
  size_t input;
  size_t output;
} weft_in_place;

/// All zeros, or NULL in its place, gives the defaults.
typedef struct weft_plan_options {
  weft_device device;
  /// None, or one for each output. Only the rank and the strides count.
  const weft_spec* output_layouts;
  size_t output_layout_count;
  const weft_in_place* in_place;
  size_t in_place_count;
} weft_plan_options;

weft_status weft_plan_function(weft_function function, void* context, const weft_spec* inputs, size_t input_count,
                               size_t output_count, const weft_plan_options* options, weft_plan** result);
/// `weights` is NULL, or has an entry for each input of the graph: a tensor for the plan to keep, or NULL.
/// `inputs` describes the others, and may be empty if the file fixes their sizes.
weft_status weft_plan_graph(const weft_graph* graph, weft_tensor* const* weights, const weft_spec* inputs,
                            size_t input_count, const weft_plan_options* options, weft_plan** result);
void weft_plan_free(weft_plan* plan);

/// A copy of the present value of a weight that the graph writes to.
weft_status weft_plan_state(const weft_plan* plan, const char* name, weft_tensor** result);
/// The same code with a state of its own, which starts as these tensors and, for the rest, as the plan's is now.
weft_status weft_plan_with_state(const weft_plan* plan, const char* const* names, weft_tensor* const* tensors,
                                 size_t count, weft_plan** result);

/// The lists live as long as the plan.
typedef struct weft_plan_info {
  const weft_spec* inputs;
  size_t input_count;
  const weft_spec* outputs;
  size_t output_count;
  size_t workspace_bytes;
} weft_plan_info;

weft_status weft_plan_describe(const weft_plan* plan, weft_plan_info* result);

typedef struct weft_buffer {
  void* data;
  weft_spec spec;
  weft_device device;
} weft_buffer;

/// Takes the address of a DLTensor. The buffer borrows its shape and its strides.
weft_status weft_buffer_from_dlpack(const void* tensor, weft_buffer* result);

/// The workspace that these buffers need, however they are laid out or shared.
weft_status weft_plan_workspace_bytes(const weft_plan* plan, const weft_buffer* inputs, size_t input_count,
                                      const weft_buffer* outputs, size_t output_count, size_t* result);
/// `stream` is a cudaStream_t, or NULL.
weft_status weft_plan_run(const weft_plan* plan, const weft_buffer* inputs, size_t input_count,
                          const weft_buffer* outputs, size_t output_count, void* workspace, size_t workspace_bytes,
                          void* stream);

// Compiling ahead, as <weft/ahead.h> describes it

typedef struct weft_size_range {
  const char* name;
  int64_t first;
  int64_t last;
  /// 0 stands for 1.
  int64_t step;
} weft_size_range;

/// Gets one size for each range, in their order.
typedef weft_status (*weft_sized_work)(void* context, const int64_t* sizes);

weft_status weft_compile_ahead(const char* folder, const weft_size_range* ranges, size_t range_count,
                               weft_sized_work work, void* context);
/// `weights` and `options` are those of weft_plan_graph.
weft_status weft_compile_graph_ahead(const char* folder, const weft_size_range* ranges, size_t range_count,
                                     const weft_graph* graph, weft_tensor* const* weights,
                                     const weft_plan_options* options);
weft_status weft_use_kernels(const char* folder);

#ifdef __cplusplus
}
#endif
