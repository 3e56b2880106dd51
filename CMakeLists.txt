cmake_minimum_required(VERSION 3.19)
project(molace C CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set_property(GLOBAL PROPERTY TARGET_MESSAGES OFF)

# The addon, llama.cpp's libraries and its back ends lie side by side, where node-gyp-build looks.
# The generator expression keeps multi-configuration generators from adding a folder.
set(MOLACE_OUTPUT $<1:${PROJECT_SOURCE_DIR}/build/Release>)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)
set(CMAKE_PLATFORM_NO_VERSIONED_SONAME ON)

set(BUILD_SHARED_LIBS ON CACHE BOOL "")
set(GGML_BACKEND_DL ON CACHE BOOL "")
set(GGML_OPENMP OFF CACHE BOOL "")
set(LLAMA_BUILD_COMMON ON CACHE BOOL "")
set(LLAMA_OPENSSL OFF CACHE BOOL "")
set(LLAMA_SUBPROCESS OFF CACHE BOOL "")
set(LLAMA_ALL_WARNINGS OFF CACHE BOOL "")

# ggml refuses GGML_NATIVE for an x86 module, so the host's instruction set is asked of the compiler instead.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  set(GGML_NATIVE OFF CACHE BOOL "")
  if(NOT MSVC)
    set(MOLACE_HOST_FLAGS -march=native)
    foreach(feature SSE42 AVX AVX2 BMI2 FMA F16C)
      set(GGML_${feature} OFF CACHE BOOL "")
    endforeach()
  endif()
endif()

set(LLAMA_DIR ${PROJECT_SOURCE_DIR}/vendor/llama.cpp)
add_subdirectory(${LLAMA_DIR} EXCLUDE_FROM_ALL)

# Our kernels are compiled into ggml's CPU module, so they get its threads and its instruction set.
file(GLOB KERNEL_SOURCES CONFIGURE_DEPENDS native/kernels/*.cpp)
target_sources(ggml-cpu PRIVATE ${KERNEL_SOURCES})
target_include_directories(ggml-cpu PRIVATE native/kernels)
target_compile_options(ggml-cpu PRIVATE ${MOLACE_HOST_FLAGS})

file(GLOB ADDON_SOURCES CONFIGURE_DEPENDS native/*.cpp)
add_library(molace MODULE ${ADDON_SOURCES} ${CMAKE_JS_SRC})
set_target_properties(molace PROPERTIES PREFIX "" SUFFIX ".node" CXX_VISIBILITY_PRESET hidden)
target_include_directories(molace SYSTEM PRIVATE ${CMAKE_JS_INC})
target_link_libraries(molace PRIVATE llama-common ${CMAKE_JS_LIB})
target_compile_options(molace PRIVATE $<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-Wall -Wextra -Wno-unused-function>)
target_compile_definitions(molace PRIVATE
  NAPI_VERSION=8
  NODE_ADDON_API_CPP_EXCEPTIONS_ALL
  NODE_API_NO_EXTERNAL_BUFFERS_ALLOWED     # Electron forbids them
  NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS) # a worker may be terminated while a call is in flight
if(APPLE)
  target_link_options(molace PRIVATE -undefined dynamic_lookup)
endif()
if(MSVC AND CMAKE_JS_NODELIB_DEF)
  execute_process(COMMAND ${CMAKE_AR} /def:${CMAKE_JS_NODELIB_DEF} /out:${CMAKE_JS_NODELIB_TARGET} ${CMAKE_STATIC_LINKER_FLAGS})
endif()

set_target_properties(molace llama-common llama ggml ggml-base ${GGML_AVAILABLE_BACKENDS} PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${MOLACE_OUTPUT}
  RUNTIME_OUTPUT_DIRECTORY ${MOLACE_OUTPUT})

add_subdirectory(test/native EXCLUDE_FROM_ALL)
