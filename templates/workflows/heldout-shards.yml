# Mutates a large change on several machines at once, and joins the results. It has no key and posts no comment: the
# joined report is an artifact, and `gate.mutation_score` in .heldout.yml decides whether the last job fails.
name: heldout shards

on: pull_request

permissions: {}

concurrency:
  group: heldout-shards-${{ github.ref }}
  cancel-in-progress: true

env:
  HELDOUT: git+https://github.com/OWNER/heldout@COMMIT

jobs:
  shard:
    name: shard ${{ matrix.shard }}
    runs-on: ubuntu-24.04
    permissions:
      contents: read # to fetch the commits
    strategy:
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0 # to reach the merge base
          persist-credentials: false
      - uses: actions/setup-python@e797f83bcb11b83ae66e0230d6156d7c80228e7c # v6.0.0
        with:
          python-version: "3.12" # the project's
      - name: Install the sandbox, which the project's code always runs in under CI
        run: |
          sudo apt-get update -qq
          sudo apt-get install -qq bubblewrap
          sudo sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0
      # Outside the sandbox, like any test job. GitHub gives a fork no secrets here, but it can read the runner's files.
      - name: Install heldout and the project, each in its own environment
        run: |
          pipx install "$HELDOUT"
          python3 -m venv .venv
          .venv/bin/pip install -e . pytest
      - name: Mutate this machine's share
        run: heldout mutate --base "$BASE" --shard "$SHARD/$SHARDS" --json "$RUNNER_TEMP/shard-$SHARD.json"
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: heldout-shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/shard-*.json

  merge:
    name: merge
    needs: shard
    if: ${{ !cancelled() }} # a skipped job would pass a required check; a missing shard must fail it
    runs-on: ubuntu-24.04
    permissions:
      actions: read # to download the shards' reports
      contents: read # to read the base's .heldout.yml
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          persist-credentials: false
      - name: Join the shards
        run: |
          pipx install "$HELDOUT"
          gh run download "$GITHUB_RUN_ID" --pattern 'heldout-shard-*' --dir "$RUNNER_TEMP/shards"
          heldout merge "$RUNNER_TEMP"/shards/*/shard-*.json --json "$RUNNER_TEMP/heldout.json"
        env:
          GH_TOKEN: ${{ github.token }}
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        if: ${{ !cancelled() }}
        with:
          name: heldout-mutants
          path: ${{ runner.temp }}/heldout.json
