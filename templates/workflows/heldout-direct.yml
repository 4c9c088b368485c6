# For mutation testing alone, or a private repository whose writers may all read the key: a pull request can edit
# this file. Forks and Dependabot get no key here.
name: heldout

on: # zizmor: ignore[concurrency-limits] a group cancels a waiting run, which shows as a failed check
  pull_request:
    types: [opened, synchronize, reopened, edited]
  pull_request_review:
    types: [submitted, dismissed]
  merge_group:
  push: # a change to the rules has every open pull request checked again
    branches: [main]
    paths: [.heldout/**, .heldout.yml]
  workflow_dispatch:
    inputs:
      pull-request:
        description: The pull request to check
        required: true
      evaluations:
        description: More hidden evaluations to grant it (maintainers only)

permissions: {}

jobs:
  check:
    name: check
    runs-on: ubuntu-24.04
    permissions:
      actions: read # to see whether a pull request's workflows await approval
      contents: read # to fetch the commits
      pull-requests: write # to comment
      statuses: write # to set the status `heldout`
    steps:
      - uses: actions/setup-python@e797f83bcb11b83ae66e0230d6156d7c80228e7c # v6.0.0
        with:
          python-version: "3.12" # the project's
      - uses: OWNER/heldout@COMMIT # zizmor: ignore[unpinned-uses] a placeholder for a full commit id
        id: heldout
        with:
          install: pip install -e . pytest
          key: ${{ secrets.HELDOUT_KEY }} # zizmor: ignore[secrets-outside-env] the trade that this set-up makes
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        if: always() && steps.heldout.outputs.reports && !endsWith(github.api_url, '/api/v3') # not on Enterprise Server
        with:
          name: heldout
          path: ${{ steps.heldout.outputs.reports }}
          overwrite: true
