weft_add_tests(reference)
