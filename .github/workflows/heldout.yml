# heldout checks its own pull requests with the default branch's copy of itself. There is no hidden set, so no key.
# Tests that need a server or a sandbox of their own are skipped in there, so they catch no mutant.
name: heldout

on: # zizmor: ignore[dangerous-triggers] only the default branch is checked out, and the pull request runs in the sandbox
  workflow_run:
    workflows: [heldout-trigger]
    types: [completed]

permissions: {}

concurrency:
  group: heldout-${{ github.event.workflow_run.head_sha }}

jobs:
  check:
    name: check
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      actions: read # to see whether a pull request's workflows await approval
      contents: read # to fetch the commits
      pull-requests: write # to comment
      statuses: write # to set the status `heldout`
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: ./
        id: heldout
        with:
          # The tests build environments that hold pytest, and in the sandbox they have no network to get it from.
          install: |
            uv pip install -e '.[dev]'
            pip download --quiet --dest .wheels pytest
            printf 'no-index = true\nfind-links = [".wheels"]\n' >uv.toml
          fail-on-refusal: false # the status refuses; this job's own result lands on the default branch
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        if: always() && steps.heldout.outputs.reports
        with:
          name: heldout
          path: ${{ steps.heldout.outputs.reports }}
          overwrite: true
