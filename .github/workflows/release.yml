name: Release

on:
  push:
    tags: ["release/*"]

permissions: {}

concurrency:
  group: release

env:
  IMAGE: ghcr.io/${{ github.repository }}

jobs:
  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: Check the tag, the version and the notes
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh auth setup-git
          python3 .ci/release.py check "$GITHUB_REF_NAME" >"$RUNNER_TEMP/notes.md"
      - name: Build the wheel and the sdist
        run: |
          python3 -m venv "$RUNNER_TEMP/build"
          "$RUNNER_TEMP/build/bin/pip" install -q --require-hashes -r requirements/build.txt
          "$RUNNER_TEMP/build/bin/hatchling" build
          mv "$RUNNER_TEMP/notes.md" dist
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: dist
          path: dist

  test:
    needs: package
    permissions:
      contents: read
    uses: ./.github/workflows/ci.yml # zizmor: ignore[self-repository] actionlint does not know `$/`

  image:
    needs: test
    strategy:
      matrix:
        include:
          - {architecture: amd64, runner: ubuntu-24.04}
          - {architecture: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    permissions:
      contents: read
      packages: write # the image
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: Sign in to the registry
        env:
          GH_TOKEN: ${{ github.token }}
        run: buildah login --username "$GITHUB_ACTOR" --password-stdin ghcr.io <<<"$GH_TOKEN"
      - name: Build, try and push the image
        env:
          ARCHITECTURE: ${{ matrix.architecture }}
        run: python3 .ci/release.py image "$IMAGE" "$ARCHITECTURE"

  publish:
    needs: image
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write # the tags and the release
      packages: write # the image's tags
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: dist
          path: dist
      - name: Sign in to the registry and the repository
        run: |
          buildah login --username "$GITHUB_ACTOR" --password-stdin ghcr.io <<<"$GH_TOKEN"
          gh auth setup-git
      - name: Pin the action and set the tags
        run: python3 .ci/release.py publish "$IMAGE" amd64 arm64
      - name: Publish the wheel and the sdist
        run: gh release create "v${GITHUB_REF_NAME#release/}" --verify-tag --notes-file dist/notes.md dist/agentci_core-*
