name: Release
on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, target: x86_64-unknown-linux-musl}
          - {runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl}
          - {runner: macos-15, target: aarch64-apple-darwin}
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y musl-tools
      - run: |
          rustup update stable
          rustup target add "$TARGET"
          cargo build --locked --release --target "$TARGET"
      - run: |
          mkdir dist
          cp "target/$TARGET/release/rollcheck" LICENSE dist/
          dist/rollcheck man >dist/rollcheck.1
          tar -C dist -czf "rollcheck-$TARGET.tar.gz" .
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: rollcheck-*.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: |
          sha256sum rollcheck-*.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes rollcheck-*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}

  image:
    needs: publish
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    env:
      REGISTRY: ghcr.io
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Try the image
        run: |
          docker buildx create --use
          docker buildx build --load --tag candidate --file Dockerfile dist
          docker run --rm candidate sh -ec 'rollcheck --version; kustomize version; helm version; test "$(id -u)" != 0'
      - name: Publish it, with a record of how it was built
        run: |
          printenv TOKEN | docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin
          docker buildx build --push --platform linux/amd64,linux/arm64 --provenance mode=max \
            --tag "$REGISTRY/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" \
            --file Dockerfile dist
        env:
          TOKEN: ${{ github.token }}
