weft_add_tests(fusion)
# A cache on disk would hide the compiles that these tests count.
set_property(TEST fusion PROPERTY ENVIRONMENT WEFT_CACHE_DIR=/dev/null)
