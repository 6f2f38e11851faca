// Ops by name, an index string and a plan, from C.
#include <stdio.h>
#include <stdlib.h>
#include <weft/c_api.h>

static void check(weft_status status) {
  if (status == WEFT_OK) return;
  fprintf(stderr, "%s\n", weft_last_error());
  exit(1);
}

// y = x.cumsum(dim=0); y[::2] = 0
static weft_status sums_at_odd_places(void* context, weft_tensor* const* inputs, weft_tensor** outputs) {
  (void)context;
  const weft_value arguments[] = {weft_arg(inputs[0]), weft_keyword("dim", weft_int(0))};
  const weft_status status = weft_call("cumsum", arguments, 2, &outputs[0]);
  if (status != WEFT_OK) return status;
  const weft_value zero = weft_int(0);
  return weft_setitem(outputs[0], "::2", NULL, 0, &zero);
}

int main(void) {
  float values[] = {1, 2, 3, 4};
  const int64_t shape[] = {4};

  // On tensors, which own their elements.
  weft_tensor* x = NULL;
  weft_tensor* y = NULL;
  float sums[4];
  check(weft_tensor_create(values, WEFT_FLOAT32, shape, 1, WEFT_CPU, &x));
  check(sums_at_odd_places(NULL, &x, &y));
  check(weft_tensor_read(y, sums, sizeof sums));
  weft_tensor_free(x);
  weft_tensor_free(y);

  // As a plan, on the caller's buffer, in place.
  const weft_spec spec = {WEFT_FLOAT32, 1, shape, NULL};
  const weft_buffer buffer = {values, spec, WEFT_CPU};
  weft_plan* plan = NULL;
  size_t bytes = 0;
  check(weft_plan_function(sums_at_odd_places, NULL, &spec, 1, 1, NULL, &plan));
  check(weft_plan_workspace_bytes(plan, &buffer, 1, &buffer, 1, &bytes));
  void* workspace = malloc(bytes);
  check(weft_plan_run(plan, &buffer, 1, &buffer, 1, workspace, bytes, NULL));
  free(workspace);
  weft_plan_free(plan);

  const float expected[] = {0, 3, 0, 10};
  for (int i = 0; i < 4; ++i) {
    printf("%g %g\n", sums[i], values[i]);
    if (sums[i] != expected[i] || values[i] != expected[i]) return 1;
  }
  return 0;
}
