name: heldout
description: Mutates a pull request's changed Python, runs the maintainers' hidden cases, and posts one comment and a status.
branding:
  icon: eye-off
  color: purple

inputs:
  install:
    description: >-
      The shell command that installs the project and pytest. It runs in the sandbox, in the project's root, with a
      new virtual environment active. It has the network. Only the repository's own branches get index passwords.
    default: pip install -e . pytest
  key:
    description: The maintainers' key, from the secret HELDOUT_KEY. Leave it out for mutation testing alone.
    default: ""
  token:
    description: The token that reads the repository and writes the comment and the status. It may be a GitHub App's.
    default: ${{ github.token }}
  store-token:
    description: A token that reads the private repository where the hidden set is kept, if it is kept in one.
    default: ""
  submodule-token:
    description: A token that reads the private submodules which the base names on this server. By default, `token`.
    default: ""
  vault-token:
    description: A token for Vault, if the set is kept there. With `id-token` permission and a role, none is needed.
    default: ""
  python:
    description: The interpreter that the project's environment is made from, as a command or a path.
    default: python3
  directory:
    description: The project's root within the repository, where .heldout.yml is.
    default: .
  pytest-args:
    description: More arguments for every run of the public tests.
    default: ""
  jobs:
    description: The number of workers. By default, the usable cores.
    default: ""
  fail-on-refusal:
    description: Whether a refusal fails the job as well as the commit status. An error always does.
    default: "true"
  line-comments:
    description: How many survivors one push may get review comments for, on their lines of the diff. 0 turns them off.
    default: "5"
  repeat-budget:
    description: Seconds for running passing hidden cases again, so that a fault which shows only sometimes is caught.
    default: "40"
  verifier-key:
    description: The API key of the model verifier's endpoint, if .heldout.yml turns the verifier on.
    default: ""
  agent-log:
    description: The path, on the runner, of a log of the agent's steps for the model verifier to read.
    default: ""
  await-verdict:
    description: Check nothing, but wait for another run's status, print the comment, and fail if the status does.
    default: "false"

outputs:
  verdict:
    description: "`passed`, `refused` or `error`, the worst if several pull requests were checked. Empty if none was."
    value: ${{ steps.heldout.outputs.verdict }}
  report:
    description: The path of the JSON report, if exactly one was written.
    value: ${{ steps.heldout.outputs.report }}
  reports:
    description: The folder that holds every report of this run. All of it may be published. Empty if there is none.
    value: ${{ steps.heldout.outputs.reports }}

runs:
  using: composite
  steps:
    - name: Install heldout
      shell: bash
      env:
        PROJECT_PYTHON: ${{ inputs.python }}
      run: bash "$GITHUB_ACTION_PATH/.github/action/setup.sh" "$RUNNER_TEMP/heldout-tool" "$PROJECT_PYTHON"
    - name: Run heldout
      id: heldout
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        HELDOUT_JOB_TOKEN: ${{ github.token }} # only so that it is recognised, and withheld, where `token` is another
        HELDOUT_KEY: ${{ inputs.key || env.HELDOUT_KEY }}
        HELDOUT_STORE_TOKEN: ${{ inputs.store-token || env.HELDOUT_STORE_TOKEN }}
        HELDOUT_SUBMODULE_TOKEN: ${{ inputs.submodule-token }}
        VAULT_TOKEN: ${{ inputs.vault-token || env.VAULT_TOKEN }}
        HELDOUT_ACTION_INSTALL: ${{ inputs.install }}
        HELDOUT_ACTION_PYTHON: ${{ inputs.python }}
        HELDOUT_ACTION_DIRECTORY: ${{ inputs.directory }}
        HELDOUT_ACTION_PYTEST_ARGS: ${{ inputs.pytest-args }}
        HELDOUT_ACTION_JOBS: ${{ inputs.jobs }}
        HELDOUT_ACTION_FAIL_ON_REFUSAL: ${{ inputs.fail-on-refusal }}
        HELDOUT_ACTION_LINE_COMMENTS: ${{ inputs.line-comments }}
        HELDOUT_ACTION_REPEAT_BUDGET: ${{ inputs.repeat-budget }}
        HELDOUT_ACTION_AGENT_LOG: ${{ inputs.agent-log }}
        HELDOUT_ACTION_AWAIT_VERDICT: ${{ inputs.await-verdict }}
        HELDOUT_VERIFIER_KEY: ${{ inputs.verifier-key || env.HELDOUT_VERIFIER_KEY }}
      run: |
        export PATH="$PATH:$RUNNER_TEMP/heldout-tool/uv/bin" # for an install command that uses uv
        exec "$RUNNER_TEMP/heldout-tool/venv/bin/python" -I -m heldout action
