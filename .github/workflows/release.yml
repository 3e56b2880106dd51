# Builds and smoke-tests every package. A tag such as v0.1.0 also publishes them: see docs/platforms.md.
name: Release

on:
  push:
    tags: ['v*']
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  platform:
    strategy:
      fail-fast: false
      matrix:
        include:
          # Debian 12 sets the glibc that users need.
          - { runner: ubuntu-24.04, image: 'debian:12', checks: --qemu, main: true }
          - { runner: ubuntu-24.04-arm, image: 'debian:12' }
          - { runner: macos-15 }
          - { runner: macos-15-intel } # which GitHub offers until August 2027
          - { runner: windows-2022 }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.image }}
    steps:
      - if: matrix.image
        run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git cmake g++ ninja-build libsimde-dev qemu-user
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: lts/*
      - run: echo "NEWEST_NODE=$(node -p process.execPath)" >> "$GITHUB_ENV"
      - uses: actions/setup-node@v6
        with:
          node-version: 20
      - if: github.ref_type == 'tag'
        name: The tag names the version
        run: test "$GITHUB_REF_NAME" = "v$(node -p "require('./package.json').version")"
      - run: npm ci --ignore-scripts
      - run: npm run pack:binary && npm run pack:main
      - run: node scripts/check-install.mjs --node "$NEWEST_NODE" ${{ matrix.checks }}
      # One copy of the main package is enough.
      - if: ${{ !matrix.main }}
        run: rm .build/tarballs/molace-cpp-[0-9]*.tgz
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.runner }}
          path: .build/tarballs/*.tgz
          include-hidden-files: true

  linux-gpu:
    strategy:
      fail-fast: false
      matrix:
        include:
          - backend: cuda
            image: nvidia/cuda:12.8.1-devel-ubuntu22.04
          - backend: vulkan
            image: debian:12
            packages: glslc libvulkan-dev spirv-headers
            flags: -D Vulkan_INCLUDE_DIR="$PWD/.build/vulkan/include"
    runs-on: ubuntu-24.04
    container: ${{ matrix.image }}
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git cmake g++ ninja-build ${{ matrix.packages }}
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 20
      # Debian's own Vulkan headers are too old for llama.cpp.
      - if: matrix.backend == 'vulkan'
        uses: actions/checkout@v6
        with: { repository: KhronosGroup/Vulkan-Headers, ref: v1.4.341, path: .build/vulkan }
      - run: npm ci --ignore-scripts
      - run: npm run pack:binary -- --backend ${{ matrix.backend }} ${{ matrix.flags }}
      - uses: actions/upload-artifact@v7
        with:
          name: linux-${{ matrix.backend }}
          path: .build/tarballs/*.tgz
          include-hidden-files: true

  # CUDA 12.8 knows Visual Studio 2022 and no later one. The platform's package is built on the same image.
  windows-cuda:
    runs-on: windows-2022
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 20
      - uses: Jimver/cuda-toolkit@v0.2.36
        with:
          cuda: 12.8.1
          method: network
          sub-packages: '["nvcc", "cudart", "cublas", "cublas_dev", "thrust"]'
      - run: npm ci --ignore-scripts
      # Ninja runs nvcc on every core, and needs none of CUDA's extensions to Visual Studio.
      - shell: cmd
        env: { CMAKE_GENERATOR: Ninja, CC: cl, CXX: cl }
        run: |
          call "%ProgramFiles%\Microsoft Visual Studio\2022\Enterprise\VC\Auxiliary\Build\vcvars64.bat"
          npm run pack:binary -- --backend cuda
      - uses: actions/upload-artifact@v7
        with:
          name: windows-cuda
          path: .build/tarballs/*.tgz
          include-hidden-files: true

  publish:
    if: github.ref_type == 'tag'
    needs: [platform, linux-gpu, windows-cuda]
    runs-on: ubuntu-24.04
    # npm takes this job's identity in place of a token. That needs npm 11.5.1, which comes with Node 24.
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      # The binaries go first, so that the main package never names one that is missing.
      # A second run skips what the first one published.
      - run: |
          version=${GITHUB_REF_NAME#v}
          [[ $version == *-* ]] && tag=next || tag=latest
          for tarball in molace-cpp-[a-z]*.tgz molace-cpp-[0-9]*.tgz; do
            if [ -z "$(npm view "${tarball%"-$version.tgz"}@$version" version 2>/dev/null)" ]; then
              npm publish "./$tarball" --tag "$tag"
            fi
          done
