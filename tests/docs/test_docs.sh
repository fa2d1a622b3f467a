#!/bin/bash
# Makes the scratch folder look like a reader's built checkout and home, and has pages.py run the manual there.
# With `mpirun`, beside a separate host, it runs the commands that need Open MPI, and otherwise all the others.
if (($#)); then
    # shellcheck source=tests/mpi/lib.sh
    source "$SOURCE/tests/mpi/lib.sh" openmpi
else
    # shellcheck source=tests/cli/lib.sh
    source "$SOURCE/tests/cli/lib.sh"
fi
REAL_MAKE=$(command -v make)
export REAL_MAKE PREFIX=$PWD/.local # also for a bare `make install`
export HOME=$PWD PATH=$PWD/stand-ins:$PATH PYTHONDONTWRITEBYTECODE=1 TUTTI_TRANSPORT=shm
unset MAKEFLAGS DESTDIR
mkdir build stand-ins
ln -s "$SOURCE"/{Makefile,bench,examples,include,scripts,src,tests} .
ln -s "$BUILD" build/release

# stand_in FILE: a script, from the standard input.
stand_in() {
    cat <(echo '#!/bin/bash') - >"$1"
    chmod +x "$1"
}

# The build is there already. Jobs that take minutes are only planned, and benchmarks only read their arguments.
stand_in stand-ins/make <<'END'
case $1 in
demo | install) exec "$REAL_MAKE" --old-file all "$@" ;;
bench | bench-mpi) exec "$REAL_MAKE" --old-file all --old-file needs-bench "$1" "${2:-ARGS=} --help" ;;
*) exec "$REAL_MAKE" --dry-run "$@" ;;
esac
END
stand_in stand-ins/tutti <<'END'
[[ $1 != bench ]] || set -- "$@" -b 8 -e 64 --iters 1
exec ~/.local/bin/tutti "$@"
END
# tests/launchers has a real Slurm.
stand_in stand-ins/srun <<'END'
while [[ $1 == -* ]]; do
    [[ $1 == --* ]] || shift
    shift
done
exec tutti run -n 2 "$@"
END

expect 0 make install
expect 0 cc examples/hello.c -Iinclude -L"$BUILD/lib" -ltutti -Wl,-rpath,"$BUILD/lib" -o app
if (($#)); then
    compile app cc -x c - <<'END'
#include <mpi.h>
int main(void) { return MPI_Init(0, 0) || MPI_Barrier(MPI_COMM_WORLD) || MPI_Finalize(); }
END
    stand_in stand-ins/mpirun <<<"set -o pipefail; ${launcher[*]@Q} \"\$@\" 2>&1 | grep -A9 'tutti: 1 calls handled'"
fi
cp app train
cp app stand-ins/example_hello
echo 'import os; os.execl("./app", "app")' >script.py

python3 "$SOURCE/tests/docs/pages.py" "$@"
