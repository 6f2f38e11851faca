weft_add_tests(fusion)
