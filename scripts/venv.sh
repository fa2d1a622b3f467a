#!/bin/bash
# Makes build/venvs/NAME hold exactly the packages of a pinned list, unless it does, and runs a command with it first on
# PATH. A failure to install ends with 77, which skips a test, unless CI is true.
# Usage: venv.sh NAME REQUIREMENTS [COMMAND...]
set -euo pipefail
venvs=$(realpath -m "$(dirname "$0")/../build/venvs")
venv=$venvs/$1
requirements=$2
shift 2

install() {
    echo "Installing into $venv: $(grep -v '^#' "$requirements" | xargs)"
    python3 -m venv --clear "$venv" &&
        "$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile -r "$requirements" &&
        cp "$requirements" "$venv/installed.txt"
}

mkdir -p "$venvs"
{
    flock 9
    if ! cmp -s "$requirements" "$venv/installed.txt" && ! install >&2; then
        [[ ${CI:-} == true ]] && exit 1
        exit 77
    fi
} 9>"$venv.lock"
unset PYTHONDONTWRITEBYTECODE # modules are compiled on first use, since most are never imported
VIRTUAL_ENV=$venv PATH=$venv/bin:$PATH exec "$@"
