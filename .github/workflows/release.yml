# Builds a release when a version is tagged. docs/guide/install.md says which platforms have been run.
name: release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    container: debian:12
    strategy:
      matrix:
        processor: [x86_64, aarch64]
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends git make bzip2 ca-certificates
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: make release PROCESSORS=${{ matrix.processor }}
      - uses: actions/upload-artifact@v4
        with:
          name: linux-${{ matrix.processor }}
          path: dist/

  # These build from conda-forge's shared libraries, so they give nothing to publish yet.
  other-systems:
    runs-on: ${{ matrix.system }}
    continue-on-error: true
    strategy:
      matrix:
        system: [macos-latest, windows-latest]
    defaults:
      run:
        shell: bash -el {0}
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: scripts/install-from-conda "$PWD/.conda"
      - run: |
          micromamba activate "$PWD/.conda"
          export CC=clang CXX=clang++ CMAKE_GENERATOR=Ninja
          pip install . onnx
          cd "$RUNNER_TEMP"
          model=$(python -c "import onnx; print(onnx.__path__[0])")/backend/test/data/light/light_squeezenet.onnx
          lathe convert "$model" -o model.tflite --verify

  publish:
    if: github.ref_type == 'tag'
    needs: linux
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --draft --repo "$GITHUB_REPOSITORY" dist/*
        env:
          GH_TOKEN: ${{ github.token }}
