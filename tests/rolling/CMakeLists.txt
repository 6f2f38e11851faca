weft_add_tests(rolling)

# The other run takes the widest target. A processor that lacks one of these skips it.
foreach(target sse2 avx2)
  add_test(NAME rolling_${target} COMMAND rolling_tests [bits])
  set_tests_properties(rolling_${target} PROPERTIES SKIP_REGULAR_EXPRESSION "this processor"
                       ENVIRONMENT "WEFT_CPU_TARGET=${target};WEFT_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache")
endforeach()
