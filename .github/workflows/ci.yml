name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

# Warnings are errors, and each release of Rust has new ones, so every toolchain is pinned.
jobs:
  check:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.os || 'ubuntu-latest' }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: Linux, os: ubuntu-latest, run: .ci/run }
          - { name: Linux on Arm, os: ubuntu-24.04-arm, run: .ci/run }
          - { name: macOS, os: macos-latest, run: .ci/run }
          - { name: Windows, os: windows-latest, run: .ci/run }
          - { name: Mutants, run: cd loom-tests && cargo run --release --bin mutate -- --quick }
          - { name: Other targets, run: .ci/cross }
          - { name: wasm32, run: .ci/wasm }
          - { name: qemu, run: .ci/qemu, apt: qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross }
          - { name: Packaging, run: .ci/package }
          - { name: AddressSanitizer, run: .ci/asan }
          - { name: Miri, run: .ci/miri, toolchain: nightly-2026-11-25, components: "miri,rust-src" }
          # Keep this in step with rust-version in Cargo.toml.
          - { name: Oldest Rust and dependencies, run: .ci/minimal, toolchain: 1.100.0 }
    env:
      RUSTUP_TOOLCHAIN: ${{ matrix.toolchain || '1.100.1' }}
    steps:
      - name: Keep the scripts' line endings
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install Rust
        run: >-
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --no-self-update --profile minimal
          --component ${{ matrix.components || 'clippy,rustfmt' }}
      - uses: actions/setup-node@v4
        if: matrix.name == 'wasm32'
        with:
          node-version: 26
      - name: Install system packages
        if: matrix.apt
        run: sudo apt-get update && sudo apt-get install --yes ${{ matrix.apt }}
      - run: ${{ matrix.run }}

  # A shared runner's times are too noisy to fail on, so this fails only on a wrong answer or a hang.
  scaling:
    name: Scaling on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm]
    env:
      RUSTUP_TOOLCHAIN: 1.100.1
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --no-self-update --profile minimal
      - name: Sweep the thread count
        working-directory: benches
        run: >-
          cargo run --release --locked --features forkunion,micropool
          -- --threads all | tee scaling.md "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with:
          name: scaling-${{ matrix.os }}
          path: benches/scaling.*
