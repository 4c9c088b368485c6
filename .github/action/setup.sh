#!/usr/bin/env bash
# Gives heldout an environment of its own in the folder $1, and the runner a sandbox. The job's Python is left alone.
# $2 is the project's interpreter.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
source_root=$(cd "$here/../../bot" && pwd)

if [ "$(uname)" != Linux ]; then
    echo "::error::heldout needs a Linux runner, because its sandbox is bubblewrap."
    exit 3
fi

if ! python3 -I -m pip --version >/dev/null 2>&1; then
    echo "::error::heldout needs python3 with pip. Use ubuntu-24.04 or later, and no container: it cannot work in one."
    exit 3
fi

# Not in the workspace, where a checked-out pull request could configure pip or uv.
mkdir -p "$1"
cd "$1"

if [ ! -e ready ]; then
    python3 -I -m pip install --quiet --disable-pip-version-check --no-warn-script-location --upgrade \
        --only-binary :all: --require-hashes --requirement "$here/uv.txt" --target uv
    # The project's version if the pins cover it, so that oracle cases can use the project's packages. Otherwise uv
    # finds one that they cover, or downloads one and checks it against a hash of its own.
    wanted='>=3.11,<3.15'
    if "${2:-python3}" -I -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' 2>/dev/null; then
        wanted=$(command -v "${2:-python3}")
    fi
    UV_PYTHON_INSTALL_DIR=$PWD/python uv/bin/uv venv --quiet --no-config --no-project --clear --python "$wanted" venv
    uv/bin/uv pip install --quiet --no-config --python venv --no-deps \
        --only-binary :all: --require-hashes --requirement "$here/requirements.txt"
    touch ready
fi
# heldout itself is used from where it lies: building it would need a build backend that is not locked.
echo "$source_root" >"$(echo venv/lib/python3*/site-packages)/heldout.pth"

# If either step fails, heldout goes on to report the missing sandbox on the pull request.
if ! bwrap --version >/dev/null 2>&1; then
    { sudo -n apt-get update -qq && sudo -n apt-get install -qq bubblewrap; } >/dev/null ||
        echo "::warning::Could not install bubblewrap."
fi
# Ubuntu 24.04 forbids the namespaces that bubblewrap needs. Only a throwaway runner has that lifted for it.
if [ "${RUNNER_ENVIRONMENT:-}" = github-hosted ] && [ -e /proc/sys/kernel/apparmor_restrict_unprivileged_userns ]; then
    sudo -n sysctl --quiet kernel.apparmor_restrict_unprivileged_userns=0 ||
        echo "::warning::Could not allow user namespaces."
fi
