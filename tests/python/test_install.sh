#!/bin/bash
# Installs the distribution from a wheel, which is made from the sdist, from a git URL and from a checkout.
source "$(dirname "$0")/../cli/lib.sh"
unset PYTHONPATH
tools=$(dirname "$(command -v python)")

# The three builds share one compile, which a link-time optimiser would repeat.
export TMPDIR=$scratch CCACHE_DIR=${CCACHE_DIR:-$scratch/cache} CCACHE_BASEDIR=$scratch CCACHE_NOHASHDIR=1
settings=(-Cbuild-dir=build/wheel -Ccmake.define.CMAKE_C_COMPILER_LAUNCHER=ccache
    -Ccmake.define.TUTTI_LTO=OFF -Ccmake.define.TUTTI_CUDA_KERNELS=OFF)

# A repository of the source as it is now, committed or not.
git init --quiet --bare --initial-branch main tutti.git
git --git-dir tutti.git --work-tree "$SOURCE" add --all
git --git-dir tutti.git --work-tree "$SOURCE" -c user.name=test -c user.email= commit --quiet --no-gpg-sign -nm source
git clone --quiet tutti.git checkout
mkdir checkout/build
touch checkout/build/stray

python -m venv --without-pip clean
pip=("$tools/pip" --python clean/bin/python --quiet --disable-pip-version-check)
works() {
    expect 0 clean/bin/tutti run -n 2 clean/bin/python -c \
        'import numpy, tutti; print(f"sum {tutti.Comm.from_env().allreduce(numpy.full(1, 21))[0]}\n", end="")'
    shows 'sum 42$'
}

python -m build "${settings[@]}" --outdir dist checkout
expect 0 tar --list --file dist/tutti_ccl-*.tar.gz
lacks 'build/stray'
"${pip[@]}" install --constraint "$SOURCE/tests/python/requirements.txt" dist/tutti_ccl-*-cp311-abi3-*linux*.whl
works
expect 0 clean/bin/tutti bench allreduce -n 2 -b 8 -e 64 --iters 1
expect 0 clean/bin/python -c 'import tutti; print(tutti.spawn(lambda comm: comm.allgather_object(comm.rank), 2))'
shows '^\[\[0, 1\], \[0, 1\]\]$'

# Nothing comes from the system but the C library.
lib=$(clean/bin/python -c 'import tutti; print(tutti.get_library_dir())')
[[ -e $lib/../py.typed && -e $lib/../_core.pyi ]] || fail "the types are missing"
[[ -e $lib/../torch/csrc/module.cpp && -e $lib/../../tutti_torch_hook.py ]] || fail "the PyTorch backend is missing"
expect 0 ldd "$lib/../bin/tutti" "$lib/../_core.abi3.so" "$lib/libtutti.so"
shows "libsodium.* => $scratch/clean/"
! grep ' => ' output | grep -vE "=> $scratch/clean/|lib(c|m|dl|pthread|rt)\.so" || fail "the wheel lacks a library"

# The lines of the manual build a C program against the package.
cp "$SOURCE/examples"/{hello.c,must.h} .
# shellcheck disable=SC2016 # the backticks are Markdown's
sed -n '/^## The C library/,/^## /{/^```sh/,/^```/{/^```/!p}}' "$SOURCE/docs/python.md" >manual.sh
PATH=$PWD/clean/bin:$PATH expect 0 bash -e manual.sh
shows 'rank 1'

for origin in "git+file://$scratch/tutti.git" ./checkout; do
    "${pip[@]}" uninstall --yes tutti-ccl
    [[ ! -e $lib ]] || fail "uninstalling left $lib"
    "${pip[@]}" install "${settings[@]}" "$origin"
    works
done
