weft_add_tests(files)
