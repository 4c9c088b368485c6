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

# Each as a path, since the folder is about to change.
pythons=()
for name in "${2:-python3}" python3 /usr/bin/python3; do
    found=$(command -v "$name") && pythons+=("$(cd "$(dirname "$found")" && pwd)/${found##*/}")
done

# Not in the workspace, where a checked-out pull request could configure pip or uv.
mkdir -p "$1"
cd "$1"

# The first Python that has pip, or else one that can make an environment which has.
find_pip() {
    for python in "${pythons[@]}"; do
        "$python" -I -m pip --version >/dev/null 2>&1 && pip=("$python" -I -m pip) && return
    done
    for python in "${pythons[@]}"; do
        "$python" -I -m venv --clear with-pip >/dev/null 2>&1 && pip=("$PWD/with-pip/bin/python" -I -m pip) && return
    done
    echo "::error::heldout needs a python3 that has pip or venv. Use ubuntu-24.04 or later, and no container."
    exit 3
}

install_for() {
    UV_PYTHON_INSTALL_DIR=$PWD/python uv/bin/uv venv --quiet --no-project --clear --python "$1" venv &&
        uv/bin/uv pip install --quiet --python venv --no-deps \
            --only-binary :all: --require-hashes --requirement "$here/requirements.txt"
}

if [ ! -e ready ]; then
    find_pip
    "${pip[@]}" install --quiet --disable-pip-version-check --no-warn-script-location --upgrade \
        --only-binary :all: --require-hashes --requirement "$here/uv.txt" --target uv
    # uv does not read pip's settings, which may be all that names a mirror.
    index=${PIP_INDEX_URL:-$("${pip[@]}" config get global.index-url 2>/dev/null || true)}
    if [ -n "$index" ] && [ -z "${UV_DEFAULT_INDEX:-}${UV_INDEX_URL:-}" ]; then
        export UV_DEFAULT_INDEX=$index
    fi
    # The project's version if the pins have wheels for it, so that oracle cases can use the project's packages.
    # Otherwise the machine's, or one that uv finds, or downloads and checks against a hash of its own.
    fits='import sys, sysconfig; sys.exit(sys.version_info < (3, 11) or bool(sysconfig.get_config_var("Py_GIL_DISABLED")))'
    for python in "${pythons[@]}"; do
        "$python" -I -c "$fits" 2>/dev/null && install_for "$python" 2>/dev/null && touch ready && break
    done
    [ -e ready ] || install_for '>=3.11,<3.15'
    touch ready
fi
# heldout itself is used from where it lies: building it would need a build backend that is not locked.
echo "$source_root" >"$(echo venv/lib/python3*/site-packages)/heldout.pth"

# If either step fails, heldout goes on to report the missing sandbox on the pull request.
if ! bwrap --version >/dev/null 2>&1; then
    sudo -n apt-get update -qq >/dev/null || true # one broken source fails it, though the others were read
    sudo -n apt-get install -qq bubblewrap >/dev/null || echo "::warning::Could not install bubblewrap."
fi
# Ubuntu 24.04 forbids the namespaces that bubblewrap needs. Only a throwaway runner has that lifted for it.
if [ "${RUNNER_ENVIRONMENT:-}" = github-hosted ] && [ -e /proc/sys/kernel/apparmor_restrict_unprivileged_userns ]; then
    sudo -n sysctl --quiet kernel.apparmor_restrict_unprivileged_userns=0 ||
        echo "::warning::Could not allow user namespaces."
fi
