# Unpatched llama.cpp with its own defaults, which compile for the host, under a program that times it.
cmake_minimum_required(VERSION 3.19)
project(stock C CXX)
set(CMAKE_CXX_STANDARD 17)
# Shared and unversioned, so that it can load our GPU modules, which the patch does not touch.
set(BUILD_SHARED_LIBS ON CACHE BOOL "")
set(CMAKE_PLATFORM_NO_VERSIONED_SONAME ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY $<1:${CMAKE_BINARY_DIR}>)
add_subdirectory(${LLAMA_DIR} llama.cpp EXCLUDE_FROM_ALL)
add_executable(stock stock.cpp)
target_link_libraries(stock PRIVATE llama)
set_target_properties(stock PROPERTIES RUNTIME_OUTPUT_DIRECTORY $<1:${CMAKE_BINARY_DIR}>)
