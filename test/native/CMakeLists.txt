add_custom_target(test-programs)
