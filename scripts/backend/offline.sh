#!/bin/sh
# Compiles the addon with a back end and checks it, with no network and no Node but the one beside this file.
# It needs CMake, a C++ compiler and the back end's SDK. A second run compiles only what the first did not.
#   sh check.sh cuda|vulkan|rpc [what check-backend.mjs takes]
set -eu
cd "$(dirname "$0")"
PATH="$PWD/bin:$PATH:/usr/local/cuda/bin"
command -v ninja >/dev/null && export CMAKE_GENERATOR="${CMAKE_GENERATOR:-Ninja}"

case "${1:-}" in
  cuda) module=GGML_CUDA ;;
  vulkan) module=GGML_VULKAN ;;
  rpc) module=GGML_RPC ;;
  *) echo "Expected cuda, vulkan or rpc for the back end." >&2 && exit 1 ;;
esac

cmake -S . -B ".build/$1" --log-level=ERROR -DCMAKE_BUILD_TYPE=Release "-D$module=ON" \
  "-DCMAKE_JS_INC=$PWD/node_modules/node-api-headers/include;$PWD/node_modules/node-addon-api" >&2
cmake --build ".build/$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target molace >&2
exec node scripts/check-backend.mjs "$@"
