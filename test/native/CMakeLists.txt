# Programs that the jest suite runs. They lie in .build/test and load the libraries of build/Release.
add_custom_target(test-programs)

function(add_test_program name source library)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${library})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/native/kernels ${LLAMA_DIR}/ggml/src)
  target_compile_definitions(${name} PRIVATE BACKENDS="${MOLACE_OUTPUT}")
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY $<1:${MOLACE_OUTPUT}/../../.build/test>
    INSTALL_RPATH ${MOLACE_OUTPUT})
  add_dependencies(test-programs ${name})
endfunction()

add_test_program(oracle oracle.cpp llama-common)
add_test_program(check-graphs check-graphs.cpp ggml)

# SIMDe runs the AVX-512 row loop on a CPU that has only AVX2.
find_path(SIMDE_DIR simde/x86/avx512.h)
if(X86 AND NOT MSVC AND SIMDE_DIR)
  add_test_program(check-row-loop check-row-loop.cpp ggml)
  target_include_directories(check-row-loop SYSTEM PRIVATE ${SIMDE_DIR})
  target_compile_options(check-row-loop PRIVATE -Og -mavx2 -mfma -mf16c -Wno-psabi)
endif()
