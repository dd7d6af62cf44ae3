# For a tag: binaries and wheels for Linux, macOS and Windows, the manual pages and the playground, in a draft release.
name: release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read

jobs:
  binaries:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-latest, target: aarch64-apple-darwin }
          - { os: macos-latest, target: x86_64-apple-darwin }
          - { os: windows-latest, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --release --out wheels
      - name: Pack the binary that is in the wheel
        env:
          TARGET: ${{ matrix.target }}
        run: |
          mkdir dist
          cp wheels/*.whl dist
          python -m zipfile -e wheels/*.whl unpacked
          cp README.md LICENSE unpacked/*.data/scripts
          chmod +x unpacked/*.data/scripts/tipover*
          tar -czf "dist/tipover-$TARGET.tar.gz" -C unpacked/*.data/scripts .
      - name: Run it, and write the manual pages
        if: matrix.target == 'x86_64-unknown-linux-gnu'
        run: |
          binary=$(echo unpacked/*.data/scripts/tipover)
          "$binary" check models/checkout-fixed.ron
          "$binary" man man1
          tar -czf dist/tipover-man.tar.gz man1
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  playground:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: EVERY_MODEL=1 CHROMIUM=$(command -v google-chrome) web/run test
      - run: tar -czf tipover-playground.tar.gz -C web/dist .
      - uses: actions/upload-artifact@v4
        with:
          name: playground
          path: tipover-playground.tar.gz

  installs:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: .ci/install

  release:
    if: startsWith(github.ref, 'refs/tags/')
    needs: [binaries, playground, installs]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --repo "$GITHUB_REPOSITORY" --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
