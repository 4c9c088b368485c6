#!/usr/bin/env bash
# Gives heldout an environment of its own in the folder $1, and the runner a sandbox. The job's Python is left alone.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
source_root=$(cd "$here/../../bot" && pwd)

if [ "$(uname)" != Linux ]; then
    echo "::error::heldout needs a Linux runner, because its sandbox is bubblewrap."
    exit 3
fi

# Not in the workspace, where a checked-out pull request could configure pip or uv.
mkdir -p "$1"
cd "$1"

if [ ! -e ready ]; then
    python3 -I -m pip install --quiet --disable-pip-version-check --no-warn-script-location --upgrade \
        --only-binary :all: --require-hashes --requirement "$here/uv.txt" --target uv
    uv/bin/uv venv --quiet --no-config --no-project --clear --python '>=3.11' venv
    uv/bin/uv pip install --quiet --no-config --python venv --no-deps \
        --only-binary :all: --require-hashes --requirement "$here/requirements.txt"
    touch ready
fi
# heldout itself is used from where it lies: building it would need a build backend that is not locked.
echo "$source_root" >"$(echo venv/lib/python3*/site-packages)/heldout.pth"

# If either step fails, heldout goes on to report the missing sandbox on the pull request.
if ! command -v bwrap >/dev/null; then
    { sudo -n apt-get update -qq && sudo -n apt-get install -qq bubblewrap; } >/dev/null ||
        echo "::warning::Could not install bubblewrap."
fi
# Ubuntu 24.04 forbids the namespaces that bubblewrap needs. Only a throwaway runner has that lifted for it.
if [ "${RUNNER_ENVIRONMENT:-}" = github-hosted ] && [ -e /proc/sys/kernel/apparmor_restrict_unprivileged_userns ]; then
    sudo -n sysctl --quiet kernel.apparmor_restrict_unprivileged_userns=0 ||
        echo "::warning::Could not allow user namespaces."
fi
