weft_add_tests(fusion)
# A cache on disk would hide the compiles that these tests count.
set_property(TEST fusion PROPERTY ENVIRONMENT WEFT_CACHE_DIR=/dev/null)

# The other runs take the widest target. A processor that lacks one of these skips it.
foreach(target sse2 avx2)
  add_test(NAME one_value_${target} COMMAND fusion_tests [one-value])
  set_tests_properties(one_value_${target} PROPERTIES SKIP_REGULAR_EXPRESSION "this processor"
                       ENVIRONMENT "WEFT_CPU_TARGET=${target};WEFT_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache")
endforeach()
