# CMake builds Tutti; this file only names the usual jobs. Everything it makes lies under build/.
#
#   make                       the library and the command, in build/release
#   make demo                  installs what is missing, builds, and times a few checked collectives
#   make test                  the same set-up, then every test: plain, under ASan and UBSan, and under TSan
#   make test-gpu              the tests of CUDA buffers on this machine's GPUs, also under compute-sanitizer
#   make gpu-kit               packs what that needs besides CUDA, for a machine with no network
#   make chaos                 1,000 seeded rounds of killing, stopping and cutting off ranks
#   make bench [ARGS=--help]   Tutti beside Open MPI, UCC, MPICH and Intel MPI
#   make bench-mpi [ARGS=...]  Intel's MPI benchmarks and hpcc, with and without Tutti
#   make bench-python [ARGS=]  the Python package beside mpi4py; part of a plain `make bench`
#   make bench-torch [ARGS=]   the PyTorch backend beside Gloo; the same
#   make install [PREFIX=DIR]
#   make deb                   a Debian package, in build/release
#   make lint
#   make check-clang           every plain test again, built by clang
#   make check-aarch64         the kernels and the oracle under qemu-user
#   make check-avx512          the AVX-512 kernels under Bochs
#   make check-debian          the README on a new Debian, as a user who is not root; start it as root
PREFIX ?= /usr/local
SANITIZED := address thread

STRICT := -DTUTTI_TESTS=ON -DTUTTI_WERROR=ON
FLAGS_release := -DTUTTI_LTO=ON
FLAGS_test := $(STRICT) $(FLAGS_release)
FLAGS_clang := $(FLAGS_test) -DCMAKE_C_COMPILER=clang
FLAGS_address := $(STRICT) -DTUTTI_PYTHON=OFF -DTUTTI_SANITIZE=address,undefined
FLAGS_thread := $(STRICT) -DTUTTI_PYTHON=OFF -DTUTTI_SANITIZE=thread
# These have no threads, or none that other tests lack.
SKIPPED_thread := --exclude-regex '^(test_schedules|test_fold_|cli_(bench|help|plan))'
# LeakSanitizer misjudges the thread-local blocks of a library that was loaded late, such as UCX, and crashes.
CTEST = ASAN_OPTIONS=intercept_tls_get_addr=0 TSAN_OPTIONS=halt_on_error=1 UBSAN_OPTIONS=print_stacktrace=1 \
	ctest --output-on-failure --no-tests=error --parallel $$(($$(nproc) + 1))

.PHONY: all demo test test-plain test-gpu gpu-kit chaos bench bench-torch bench-mpi bench-python mpis install deb lint clean
.PHONY: $(SANITIZED:%=test-%)
.NOTPARALLEL:

all: build-release

needs-%:
	@scripts/setup.sh $*

configure-%: needs-build
	cmake -S . -B build/$* -G Ninja --log-level=WARNING $(FLAGS_$*)

build-%: configure-%
	cmake --build build/$*

demo: all
	build/release/bin/tutti bench allreduce -n 2 -b 8 -e 16M -f 8
	build/release/bin/tutti bench all -n 4 -b 64k -e 64k

test: test-plain $(SANITIZED:%=test-%)

# The MPI layer is built for the headers that are there. Without these MPIs its tests are skipped, or in CI fail.
mpis:
	@scripts/peer.sh openmpi && scripts/peer.sh mpich || echo "Going on without the tests that need these MPIs."

test-plain: needs-test mpis build-test
	$(CTEST) --test-dir build/test

$(SANITIZED:%=test-%): test-%: needs-test build-%
	$(CTEST) --test-dir build/$* --label-exclude plain-only $(SKIPPED_$*)

# It installs nothing, so that it works where there is no network.
test-gpu:
	scripts/gpu-kit.sh cmake -S . -B build/gpu -G Ninja --log-level=WARNING -DTUTTI_TESTS=ON -DTUTTI_PYTHON=OFF
	scripts/gpu-kit.sh cmake --build build/gpu --target test-gpu
	scripts/gpu-kit.sh tests/torch/on_gpu.sh build/gpu

gpu-kit:
	scripts/gpu-kit.sh pack

chaos: needs-test build-test
	cmake --build build/test --target chaos

bench: needs-bench all
	python3 -m bench $(ARGS)
	$(if $(ARGS),,$(MAKE) bench-python bench-torch)

bench-python bench-torch: FLAGS_release += -DTUTTI_PYTHON=ON
bench-python: needs-bench all
	python3 -m bench.python $(ARGS)

bench-torch: needs-bench all
	scripts/pytorch.sh newest build/release python -m bench.pytorch $(ARGS)

bench-mpi: needs-bench all
	python3 -m bench.programs $(ARGS)

install: all
	cmake --install build/release --prefix "$(PREFIX:~/%=$(HOME)/%)"

deb: needs-deb all
	cpack --config build/release/CPackConfig.cmake -B build/release

check-clang: needs-test mpis build-clang
	$(CTEST) --test-dir build/clang

check-avx512: needs-test configure-test

check-%: needs-build needs-%
	tests/install/$*.sh $(ARGS)

lint: needs-lint needs-test mpis build-test
	scripts/lint.sh build/test

clean:
	rm -rf $(addprefix build/,release test gpu bench clang aarch64 avx512 $(SANITIZED))
