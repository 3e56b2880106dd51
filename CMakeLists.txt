cmake_minimum_required(VERSION 3.19)
project(molace C CXX)

set(MOLACE_OUTPUT ${PROJECT_SOURCE_DIR}/build/Release CACHE PATH "Where the addon and its libraries go")
set(MOLACE_CPU_VARIANTS "" CACHE STRING "ggml's CPU levels to build a module for; none for the host's alone")

set(MOLACE_SANITIZERS "" CACHE STRING "For -fsanitize, on our own code")

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set_property(GLOBAL PROPERTY TARGET_MESSAGES OFF)

# cmake-js asks for a static C runtime, but llama.cpp's libraries hand each other open files.
set(CMAKE_MSVC_RUNTIME_LIBRARY MultiThreadedDLL)
if(MSVC)
  # Without this, the first lock crashes where the Visual C++ Redistributable is older than the compiler.
  add_compile_definitions(_DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR)
  # MSBuild would compile each target's files one after another.
  list(APPEND CMAKE_VS_GLOBALS UseMultiToolTask=true EnforceProcessCountAcrossBuilds=true)
endif()

# The addon, llama.cpp's libraries and its back ends lie side by side.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)
set(CMAKE_PLATFORM_NO_VERSIONED_SONAME ON)

set(BUILD_SHARED_LIBS ON CACHE BOOL "")
set(GGML_BACKEND_DL ON CACHE BOOL "")
set(GGML_BLAS OFF CACHE BOOL "")
set(GGML_CUDA_NCCL OFF CACHE BOOL "") # users lack it, and a split by layers never calls it
set(GGML_OPENMP OFF CACHE BOOL "")
set(GGML_RPC ON CACHE BOOL "")
set(GGML_RPC_RDMA OFF CACHE BOOL "")
set(LLAMA_BUILD_COMMON ON CACHE BOOL "")
set(LLAMA_OPENSSL OFF CACHE BOOL "")
set(LLAMA_SUBPROCESS OFF CACHE BOOL "")
set(LLAMA_ALL_WARNINGS OFF CACHE BOOL "")
if(NODE_ARCH STREQUAL x64)
  set(GGML_METAL OFF CACHE BOOL "") # an Intel Mac gets it only by asking
endif()

string(REGEX MATCH "x86_64|AMD64|amd64" X86 ${CMAKE_SYSTEM_PROCESSOR})
if(MOLACE_CPU_VARIANTS)
  set(GGML_NATIVE OFF CACHE BOOL "" FORCE)
  set(GGML_CPU_ALL_VARIANTS ON CACHE BOOL "" FORCE)
elseif(X86)
  # ggml refuses GGML_NATIVE for an x86 module, so the host's instruction set is asked of the compiler instead.
  set(GGML_NATIVE OFF CACHE BOOL "")
  if(NOT MSVC)
    set(MOLACE_HOST_FLAGS -march=native -mno-sse4a) # which Clang would mix into our AVX, at a third of the speed
    foreach(feature SSE42 AVX AVX2 BMI2 FMA F16C)
      set(GGML_${feature} OFF CACHE BOOL "")
    endforeach()
  endif()
endif()

# Left to itself, ggml would compile for seven generations of GPU. A build for this machine needs one.
if(GGML_CUDA AND NOT MOLACE_CPU_VARIANTS AND CMAKE_VERSION VERSION_GREATER_EQUAL 3.24)
  set(CMAKE_CUDA_ARCHITECTURES native CACHE STRING "")
endif()

set(LLAMA_DIR ${PROJECT_SOURCE_DIR}/vendor/llama.cpp)
unset(GGML_AVAILABLE_BACKENDS CACHE) # which would keep those of an earlier configuration
add_subdirectory(${LLAMA_DIR} EXCLUDE_FROM_ALL)

# Our kernels are compiled into each of ggml's CPU modules, so they get its threads and its instruction set.
file(GLOB KERNEL_SOURCES CONFIGURE_DEPENDS native/kernels/*.cpp)
file(CONFIGURE OUTPUT empty.c CONTENT "")
set(MODULES ${GGML_AVAILABLE_BACKENDS})
foreach(module ${GGML_AVAILABLE_BACKENDS})
  if(module MATCHES "^ggml-cpu-(.+)" AND NOT CMAKE_MATCH_1 IN_LIST MOLACE_CPU_VARIANTS)
    # ggml builds all of its levels or none, so those that aren't wanted are emptied.
    set_target_properties(${module} PROPERTIES SOURCES ${CMAKE_BINARY_DIR}/empty.c LINK_LIBRARIES "" COMPILE_OPTIONS "")
    list(REMOVE_ITEM MODULES ${module})
  elseif(module MATCHES "^ggml-cpu")
    target_sources(${module} PRIVATE ${KERNEL_SOURCES})
    target_include_directories(${module} PRIVATE native/kernels)
    target_compile_options(${module} PRIVATE ${MOLACE_HOST_FLAGS})
  endif()
endforeach()

# The addon uses half of llama.cpp's common library. Linked from an archive, the other half is left out.
find_package(Threads REQUIRED)
add_library(common-archive STATIC $<TARGET_OBJECTS:llama-common>)
set_target_properties(common-archive PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(common-archive PUBLIC $<TARGET_PROPERTY:llama-common,LINK_LIBRARIES>)
if(NOT MSVC)
  target_compile_options(llama-common PRIVATE -O2 -ffunction-sections -fdata-sections)
endif()

file(GLOB ADDON_SOURCES CONFIGURE_DEPENDS native/*.cpp)
add_library(molace MODULE ${ADDON_SOURCES} ${CMAKE_JS_SRC})
set_target_properties(molace PROPERTIES PREFIX "" SUFFIX ".node" CXX_VISIBILITY_PRESET hidden)
target_include_directories(molace SYSTEM PRIVATE ${CMAKE_JS_INC} ${LLAMA_DIR}/ggml/src)
target_link_libraries(molace PRIVATE common-archive ${CMAKE_JS_LIB})
target_compile_options(molace PRIVATE "$<IF:$<CXX_COMPILER_ID:MSVC>,/utf-8,-Wall;-Wextra;-Wno-unused-function>")
target_compile_definitions(molace PRIVATE
  NAPI_VERSION=8
  NODE_ADDON_API_CPP_EXCEPTIONS_ALL
  NODE_API_NO_EXTERNAL_BUFFERS_ALLOWED     # Electron forbids them
  NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS) # a worker may be terminated while a call is in flight
if(MOLACE_SANITIZERS)
  set(flags -g -fsanitize=${MOLACE_SANITIZERS} -fno-sanitize=vptr -fno-sanitize-recover=all)
  set_source_files_properties(${ADDON_SOURCES} ${KERNEL_SOURCES} TARGET_DIRECTORY molace ggml-cpu PROPERTIES COMPILE_OPTIONS "${flags}")
  # Optimised as well as instrumented, its unrolled loops would take many minutes to compile.
  set_property(SOURCE native/kernels/product.cpp TARGET_DIRECTORY ggml-cpu APPEND PROPERTY COMPILE_OPTIONS -Og)
  target_link_options(molace PRIVATE ${flags})
  target_link_options(ggml-cpu PRIVATE ${flags})
endif()
if(APPLE)
  target_link_options(molace PRIVATE -undefined dynamic_lookup LINKER:-dead_strip)
elseif(UNIX)
  # Node unloads a worker's addons when it ends, but ggml keeps pointers into ours.
  target_link_options(molace PRIVATE LINKER:--gc-sections,--exclude-libs,ALL,-z,nodelete)
  # As on Windows, llama exports only its functions. The names of its classes would take 0.6 MB.
  file(CONFIGURE OUTPUT llama.map CONTENT "{ global: llama_*; _Z[0-9]*llama_*; local: *; };")
  target_link_options(llama PRIVATE LINKER:--gc-sections,--version-script=${CMAKE_BINARY_DIR}/llama.map)
endif()
if(MSVC)
  # Electron's program has another name. cmake-js sets this flag for shared libraries, but not for modules.
  target_link_options(molace PRIVATE /DELAYLOAD:NODE.EXE)
  target_link_libraries(molace PRIVATE delayimp)
endif()
if(MSVC AND CMAKE_JS_NODELIB_DEF)
  execute_process(COMMAND ${CMAKE_AR} /def:${CMAKE_JS_NODELIB_DEF} /out:${CMAKE_JS_NODELIB_TARGET} ${CMAKE_STATIC_LINKER_FLAGS})
endif()

set(BINARIES molace llama ggml ggml-base ${MODULES})
# The generator expression keeps multi-configuration generators from adding a folder.
set_target_properties(${BINARIES} PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY $<1:${MOLACE_OUTPUT}>
  RUNTIME_OUTPUT_DIRECTORY $<1:${MOLACE_OUTPUT}>)

# scripts/native.mjs removes every other binary from that folder.
list(TRANSFORM BINARIES REPLACE "(.+)" "$<TARGET_FILE:\\1>")
file(GENERATE OUTPUT molace-binaries CONTENT "${BINARIES}")

if(EXISTS ${PROJECT_SOURCE_DIR}/test/native)
  add_subdirectory(test/native EXCLUDE_FROM_ALL)
  set_target_properties(oracle PROPERTIES LINK_LIBRARIES common-archive)
endif()
