weft_add_tests(engine)
