# Does nothing but set off heldout.yml. A pull request can edit this file, so it gets no secret and no permission.
name: heldout-trigger

on: # zizmor: ignore[concurrency-limits] it ends at once, and a cancelled run would show as a failed check
  pull_request:
    types: [opened, synchronize, reopened, edited]
  pull_request_review:
    types: [submitted, dismissed]
  merge_group:

permissions: {}

jobs:
  trigger:
    name: trigger
    runs-on: ubuntu-24.04
    steps:
      - run: "true"
