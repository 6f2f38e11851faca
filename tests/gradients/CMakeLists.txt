find_package(Threads REQUIRED)
weft_add_tests(gradients)
target_link_libraries(gradients_tests PRIVATE Threads::Threads)
