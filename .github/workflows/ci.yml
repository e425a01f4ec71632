name: CI

on:
  pull_request:
  push:
    branches: [main]
  workflow_call:

permissions: {}

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: Install micromamba
        run: |
          "$CONDA/bin/conda" create -q -y -p "$RUNNER_TEMP/mamba" --override-channels -c conda-forge micromamba
          "$CONDA/bin/conda" create -q -y -p "$RUNNER_TEMP/oldest" --override-channels -c conda-forge python=3.11
      - name: Lint, and test on the oldest and the newest Python
        run: |
          sudo git config --system safe.directory "$PWD"
          sudo env "PATH=$RUNNER_TEMP/oldest/bin:$PATH:$RUNNER_TEMP/mamba/bin" .ci/run
