# Copy this file to .github/workflows/. It expects that:
# - your suites are in suites/;
# - `cargo build --release` builds the libraries that they name;
# - the repository variable SCRUTINEER_GIT holds Scrutineer's git URL.
name: Conformance
on: [push, pull_request]
permissions:
  contents: read
env:
  SCRUTINEER_GIT: ${{ vars.SCRUTINEER_GIT }}

jobs:
  cpu:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v4
      - run: cargo install --locked --git "$SCRUTINEER_GIT" scrutineer
      - run: pip install nvidia-cuda-nvrtc # for `kernel.compiles` and the emulator
      - run: cargo build --release
      - run: scrutineer test suites --shard ${{ matrix.shard }}/3 --output cpu-${{ matrix.shard }}.json
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: { name: "part-cpu-${{ matrix.shard }}", path: "cpu-*.json" }

  gpu:
    # Code from a fork must not run on your own machine.
    if: github.event_name == 'push'
    runs-on: [self-hosted, gpu] # with Rust, a driver and NVRTC
    steps:
      - uses: actions/checkout@v4
      - run: cargo install --locked --git "$SCRUTINEER_GIT" scrutineer
      - run: cargo build --release
      # With `--device cuda`, a missing GPU is an error and not a skip.
      - run: scrutineer test suites --device cuda --output gpu.json
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: { name: part-gpu, path: gpu.json }

  report:
    needs: [cpu, gpu]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - run: cargo install --locked --git "$SCRUTINEER_GIT" scrutineer
      - uses: actions/download-artifact@v4
        with: { pattern: "part-*", path: parts, merge-multiple: true }
      - run: scrutineer merge parts --output report.html --output report.xml --output summary.md
      - run: cat summary.md >> "$GITHUB_STEP_SUMMARY"
        if: ${{ !cancelled() }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: { name: report, path: "report.*" }
      # The merge may not notice a job that died before it wrote a report, so fail here.
      - run: exit 1
        if: contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled')
