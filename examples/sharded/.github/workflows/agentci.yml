name: AgentCI

# Make `gate` the required check. To use more machines, lengthen the matrix: nothing else names their number.
on:
  pull_request:
  merge_group:
  push:
    branches: [main]

permissions: {}

concurrency:
  group: agentci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  plan:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false

      - uses: agentci/action@v1 # zizmor: ignore[unpinned-uses]
        with:
          shard: plan

      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: agentci-shards-plan
          path: agentci-shards/*.plan.json
          overwrite: true # for a job that is run again
          if-no-files-found: ignore # `triggers.paths` skipped the run

  shard:
    needs: plan
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false

      # A pattern, since a name fails where there is no plan.
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: agentci-shards-plan
          path: agentci-shards
          merge-multiple: true

      # The judges' verdicts on unchanged answers, kept for this pull request alone.
      - uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        if: github.event_name == 'pull_request'
        with:
          path: ${{ runner.temp }}/agentci-cache
          key: agentci-pr-${{ github.event.number }}-${{ matrix.shard }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: agentci-pr-${{ github.event.number }}-${{ matrix.shard }}-

      - uses: agentci/action@v1 # zizmor: ignore[unpinned-uses]
        with:
          shard: ${{ matrix.shard }}/${{ strategy.job-total }}
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}

      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ !cancelled() }}
        with:
          name: agentci-shards-${{ matrix.shard }}
          path: agentci-shards/*.shard.json
          overwrite: true
          if-no-files-found: ignore

  gate:
    needs: shard
    # Without always(), a failed or cancelled shard would skip this job, and a required check that is skipped passes.
    if: always() && github.event_name != 'push'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      pull-requests: write # the comment
      actions: read # an earlier attempt's report, once a regression is accepted
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false

      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: agentci-shards-*
          path: agentci-shards
          merge-multiple: true

      - uses: agentci/action@v1 # zizmor: ignore[unpinned-uses]
        with:
          shard: merge
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}

      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ !cancelled() }}
        with:
          name: agentci-reports
          path: agentci-reports
          overwrite: true

      - name: Fail if a shard's job did, even with its file there from an earlier attempt
        if: needs.shard.result != 'success'
        run: exit 3

  baseline:
    needs: shard
    if: always() && github.event_name == 'push'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write # the baseline
      pull-requests: read # what was accepted on a merged pull request
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false

      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: agentci-shards-*
          path: agentci-shards
          merge-multiple: true

      - uses: agentci/action@v1 # zizmor: ignore[unpinned-uses]
        with:
          shard: merge
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}

      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ !cancelled() }}
        with:
          name: agentci-reports
          path: agentci-reports
          overwrite: true
