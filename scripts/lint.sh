#!/bin/bash
# Checks the layout of all C, Python and shell, and runs their linters. Any finding fails.
# Usage: lint.sh BUILD_FOLDER, a build with the tests on
set -euo pipefail
cd "$(dirname "$0")/.."
build=$1

tracked() {
    git ls-files -z -- "$@"
}

linters=build/venvs/linters
scripts/venv.sh linters scripts/linters.txt true
scripts/peer.sh mpich # for mpi.h

set -x
tracked '*.c' '*.h' '*.cpp' '*.cu' | xargs -0 clang-format --dry-run -Werror
tracked '*.sh' .ci/run | xargs -0 shellcheck --external-sources --source-path=SCRIPTDIR
$linters/bin/ruff check --no-cache
$linters/bin/ruff format --no-cache --check
tracked '*.py' '*.pyi' ':!tests' | xargs -0 $linters/bin/mypy --strict --cache-dir $linters/cache
# Files that the build does not compile borrow the flags of a neighbour that it does, which may lack these.
tracked '*.c' | xargs -0 -n 1 -P "$(nproc)" clang-tidy --quiet -p "$build" \
    --extra-arg=-Wno-ignored-optimization-argument --extra-arg=-D_GNU_SOURCE \
    --extra-arg=-I"$PWD"/{include,src,nccl/include} --extra-arg=-isystem"$PWD/build/peers/mpich/include" \
    --extra-arg=-isystem"$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')" \
    2> >(grep -vE '^[0-9]+ warnings? generated' >&2)
