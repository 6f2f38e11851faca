weft_add_tests(rolling)
