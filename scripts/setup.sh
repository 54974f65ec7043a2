# shellcheck shell=bash
# Sourced by the other scripts: moves to the project's root and installs what is missing.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# shellcheck disable=SC2034 # for the scripts that source this one
both_mpis=(build-essential gfortran openmpi-bin libopenmpi-dev mpich libmpich-dev)
target_folder="${CARGO_TARGET_DIR:-$PWD/target}"
tools_folder="$target_folder/tools"

# Installs those of the given Debian packages that are missing.
need_packages() {
    local package missing=() as_root=()
    for package in "$@"; do
        [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu; going on without installing: ${missing[*]}" >&2
        return 0
    fi
    ((EUID == 0)) || as_root=(sudo)
    echo "Installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq >&2
    # Container images leave out /usr/share/doc, where packages keep the examples that the tests run.
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
        -o 'Dpkg::Options::=--path-include=/usr/share/doc/*' "${missing[@]}" >&2
}

# Installs Python tools in an environment of their own, and puts it on the PATH.
need_python_tools() {
    need_packages python3-venv
    [[ -x $tools_folder/bin/pip ]] || /usr/bin/python3 -m venv "$tools_folder"
    "$tools_folder/bin/python" -m pip install --quiet --disable-pip-version-check "$@"
    PATH="$tools_folder/bin:$PATH"
}

# Installs the tools that package.json names, and puts them on the PATH. They need Node.js 18.
need_node_tools() {
    command -v npm >/dev/null || need_packages npm
    [[ node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --silent --ignore-scripts --no-audit --no-fund
    PATH="$PWD/node_modules/.bin:$PATH"
}

need_browser() {
    need_node_tools
    command -v "${CHROMIUM:-chromium}" >/dev/null || need_packages chromium fonts-dejavu-core
}

# Runs a task of crates/xtask on a release build.
xtask() {
    cargo build --locked --release --package mpiscope --package xtask
    "$target_folder/release/xtask" --mpiscope "$target_folder/release/mpiscope" "$@"
}
