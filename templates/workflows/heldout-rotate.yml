# Retires worn hidden cases in a pull request, and keeps an issue open while the reserve is short.
name: heldout-rotate

on:
  schedule:
    - cron: "23 5 * * 1"
  workflow_dispatch:

permissions: {}

concurrency:
  group: heldout-rotate

jobs:
  rotate:
    name: rotate
    runs-on: ubuntu-24.04
    environment:
      name: heldout # holds HELDOUT_KEY, and is limited to the default branch
      deployment: false
    permissions:
      contents: write # to push the rotation's branch
      issues: write # to ask for more cases
      pull-requests: write # to open the pull request, and comment on it
      statuses: write # to set its status `heldout`
    steps:
      - uses: actions/setup-python@e797f83bcb11b83ae66e0230d6156d7c80228e7c # v6.0.0
        with:
          python-version: "3.12" # the project's
      - uses: OWNER/heldout@COMMIT # zizmor: ignore[unpinned-uses] a placeholder for a full commit id
        id: heldout
        with:
          install: pip install -e . pytest
          key: ${{ secrets.HELDOUT_KEY }}
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        if: always() && steps.heldout.outputs.reports && !endsWith(github.api_url, '/api/v3') # not on Enterprise Server
        with:
          name: heldout
          path: ${{ steps.heldout.outputs.reports }}
          overwrite: true
