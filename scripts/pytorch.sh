#!/bin/bash
# Runs a command with a pinned PyTorch, and with the package of a build tree as if that were installed.
# The first use downloads 2.5 GB into build/venvs. A failure there ends with 77, which skips a test, unless CI is true.
# Usage: pytorch.sh newest|previous BUILD_FOLDER COMMAND...
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
lists=("$root/scripts/pytorch/common.txt" "$root/scripts/pytorch/$1.txt")
venvs=$root/build/venvs
venv=$venvs/torch-$1
build=$(realpath "$2")
shift 2

# Its cache lets both versions share CUDA's libraries, and it unpacks while it downloads.
uv() {
    "$root/scripts/venv.sh" uv "$root/scripts/pytorch/uv.txt" uv --quiet --cache-dir "$venvs/uv-cache" "$@"
}

declare_entry_points() {
    "$venv/bin/python" - "$root/pyproject.toml" <<'PYTHON'
import pathlib, sys, sysconfig, tomllib
groups = tomllib.loads(pathlib.Path(sys.argv[1]).read_text())["project"]["entry-points"]
folder = pathlib.Path(sysconfig.get_path("purelib"), "tutti_ccl-0.dist-info")
folder.mkdir()
(folder / "METADATA").write_text("Name: tutti-ccl\nVersion: 0\n")
(folder / "entry_points.txt").write_text("".join(f"[{name}]\ntutti = {group['tutti']}\n" for name, group in groups.items()))
PYTHON
}

install() {
    echo "Installing into $venv: $(head -1 "${lists[1]}")"
    python3 -m venv --clear --without-pip "$venv" &&
        uv pip install --python "$venv/bin/python" --no-deps -r "${lists[0]}" -r "${lists[1]}" &&
        declare_entry_points &&
        cat "${lists[@]}" >"$venv/installed.txt"
}

mkdir -p "$venvs"
{
    flock 9
    if ! cat "${lists[@]}" | cmp -s - "$venv/installed.txt" && ! install >&2; then
        [[ ${CI:-} == true ]] && exit 1
        exit 77
    fi
} 9>"$venv.lock"
unset PYTHONDONTWRITEBYTECODE # PyTorch is installed without its bytecode
export VIRTUAL_ENV=$venv PATH=$venv/bin:$PATH PYTHONPATH=$build/python
export TORCH_EXTENSIONS_DIR=$build/torch_extensions HF_HOME=${HF_HOME:-$root/build/models}
exec "$@"
