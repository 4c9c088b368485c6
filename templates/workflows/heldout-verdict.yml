# Shows heldout's verdict in a run of the pull request's own, where a coding agent looks for a failure and its log.
# It decides nothing: require the status `heldout`, never this job. Delete the file if no agent reads your runs.
name: heldout-verdict

on: # zizmor: ignore[concurrency-limits] it ends by itself once the pull request moves on
  pull_request:

permissions: {}

jobs:
  verdict:
    name: verdict
    runs-on: ubuntu-24.04
    permissions:
      pull-requests: read # to read the comment
      statuses: read # to wait for the status
    steps:
      - uses: OWNER/heldout@COMMIT # zizmor: ignore[unpinned-uses] a placeholder for a full commit id
        with:
          await-verdict: true
