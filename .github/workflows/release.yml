# Builds and smoke-tests every package. A tag such as v0.1.0 also publishes them.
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
          - { runner: macos-15-intel }
          - { runner: windows-2022 }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.image }}
    steps:
      - if: matrix.image
        run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git cmake g++ ninja-build libsimde-dev qemu-user
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: lts/*
      - run: echo "NEWEST_NODE=$(node -p process.execPath)" >> "$GITHUB_ENV"
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - run: npm ci --ignore-scripts
      - run: npm run pack:binary && npm run pack:main
      - run: node scripts/check-install.mjs --node "$NEWEST_NODE" ${{ matrix.checks }}
      # One copy of the main package is enough.
      - if: ${{ !matrix.main }}
        run: rm .build/tarballs/molace-cpp-[0-9]*.tgz
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: .build/tarballs/*.tgz
          include-hidden-files: true

  gpu:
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
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      # Debian's own Vulkan headers are too old for llama.cpp.
      - if: matrix.backend == 'vulkan'
        uses: actions/checkout@v4
        with: { repository: KhronosGroup/Vulkan-Headers, ref: v1.4.341, path: .build/vulkan }
      - run: npm ci --ignore-scripts
      - run: npm run pack:binary -- --backend ${{ matrix.backend }} ${{ matrix.flags }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.backend }}
          path: .build/tarballs/*.tgz
          include-hidden-files: true

  publish:
    if: github.ref_type == 'tag'
    needs: [platform, gpu]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      # The binaries go first, so that the main package never names one that is missing.
      - run: |
          registry=$(npm config get registry)
          npm config set "${registry#https:}:_authToken" "$NPM_TOKEN"
          for tarball in ./molace-cpp-[a-z]*.tgz ./molace-cpp-[0-9]*.tgz; do npm publish "$tarball"; done
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
