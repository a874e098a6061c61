# Everything goes into .venv and build/. PYTHON chooses the interpreter, 3.12 or newer.
PREFERRED := python$(shell cat .python-version)
PYTHON ?= $(shell $(PREFERRED) -c '' 2> /dev/null && echo $(PREFERRED) || echo python3)
TORCH ?= torch==2.16.0
FUZZ_SECONDS ?= 300
PEERS ?= build/peers
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

SOURCES := pyproject.toml CMakeLists.txt \
	$(shell find include src python -type f ! -name '*.so' ! -name '*.pyc')
C_FILES = $(shell find include src python tests examples benchmarks -name '*.[ch]' -o -name '*.cu')
PIP := $(BIN)/python -m pip install --quiet
CONFIGURE := $(BIN)/cmake -S . -G Ninja --log-level=WARNING
C_TESTS := $(CONFIGURE) -DEDGEWISE_TESTS=ON -DCMAKE_PREFIX_PATH=$(CURDIR)/build/cmocka/usr

.PHONY: demo test sanitize fuzz aarch64 lint format bench big-graph extension clean

demo: .venv/installed
	mkdir -p demo
	$(BIN)/python examples/demo_tables.py demo
	$(BIN)/edgewise import demo/graph.ew --nodes demo/nodes.csv --edges demo/edges.csv
	$(BIN)/edgewise info demo/graph.ew
	$(BIN)/edgewise train demo/graph.ew demo/run
	$(BIN)/edgewise predict demo/graph.ew demo/run --out demo/predictions.csv
	head -n 4 demo/predictions.csv

test: .venv/installed .venv/with-test build/cmocka
	$(C_TESTS) -B build/c
	$(BIN)/cmake --build build/c
	$(BIN)/ctest --test-dir build/c --output-on-failure
	tests/install/c-library build/c
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile tests/cuda

# The address build also runs the 64-byte kernels, from narrower instructions, on any x86 CPU.
# Older ThreadSanitizer runtimes cannot cope with randomised addresses.
sanitize: .venv/tools build/cmocka
	$(C_TESTS) -B build/address -DCMAKE_BUILD_TYPE=Debug -DEDGEWISE_SANITIZE=address,undefined \
		-DEDGEWISE_EMULATE_AVX512=ON
	$(BIN)/cmake --build build/address
	$(BIN)/ctest --test-dir build/address --output-on-failure
	$(C_TESTS) -B build/thread -DCMAKE_BUILD_TYPE=Debug -DEDGEWISE_SANITIZE=thread
	$(BIN)/cmake --build build/thread
	setarch -R $(BIN)/ctest --test-dir build/thread --output-on-failure

fuzz: .venv/tools build/cmocka
	CC=clang $(C_TESTS) -B build/fuzz -DCMAKE_BUILD_TYPE=Debug \
		-DEDGEWISE_SANITIZE=fuzzer-no-link,address,undefined
	$(BIN)/cmake --build build/fuzz --target fuzz_nebula fuzz_parsers
	cd build/fuzz && for name in nebula parsers; do \
		tests/c/fuzz_$$name -max_total_time=$(FUZZ_SECONDS) -max_len=16384 || exit; done

# Needs Debian's gcc-aarch64-linux-gnu and qemu-user.
aarch64: .venv/tools
	test -d build/cmocka-arm64 || tests/c/get-cmocka build/cmocka-arm64 arm64
	$(CONFIGURE) -B build/aarch64 -DEDGEWISE_TESTS=ON -DCMAKE_SYSTEM_NAME=Linux \
		-DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc \
		-DCMAKE_PREFIX_PATH=$(CURDIR)/build/cmocka-arm64/usr \
		'-DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64;-L;/usr/aarch64-linux-gnu'
	$(BIN)/cmake --build build/aarch64 --target test_kernels test_edge_kernels
	$(BIN)/ctest --test-dir build/aarch64 --output-on-failure -R kernels

lint: .venv/with-test .venv/with-lint build/cmocka
	$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(C_TESTS) -B build/tidy -DEDGEWISE_PYTHON=ON -DPython_EXECUTABLE=$(BIN)/python \
		-DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DEDGEWISE_LINT=ON
	echo $(filter %.c,$(C_FILES)) | xargs -n 2 -P $$(getconf _NPROCESSORS_ONLN) \
		$(BIN)/clang-tidy --quiet -p build/tidy
	$(BIN)/clang-tidy --quiet $(filter %.cu,$(C_FILES)) -- -xc -Iinclude -Isrc \
		-include tests/cuda/shim/lint.h

format: .venv/with-lint
	$(BIN)/clang-format -i $(C_FILES)
	$(BIN)/ruff format .

bench: .venv/installed .venv/with-test
	benchmarks/install-peers $(PEERS)
	$(BIN)/python benchmarks/run.py --peers $(PEERS) $(BENCH)

# More than 2^31 edges, which needs 35 GB of disk and is not part of CI.
big-graph: .venv/installed .venv/with-test
	$(BIN)/python tests/slow/big_graph.py

# The extension in place, for working on the checkout with PYTHONPATH=python.
extension:
	$(CONFIGURE) -B build/python -DEDGEWISE_PYTHON=ON -DPython_EXECUTABLE=$(BIN)/python \
		-DCMAKE_EXPORT_COMPILE_COMMANDS=ON > /dev/null
	$(BIN)/cmake --build build/python --target _core
	cp build/python/_core.abi3.so build/python/_core.new
	mv build/python/_core.new python/edgewise/_core.abi3.so

clean:
	rm -rf build demo python/edgewise/_core.abi3.so

.venv/tools:
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) cmake ninja scikit-build-core $(TORCH)
	touch $@

.venv/installed: .venv/tools $(SOURCES)
	$(PIP) --no-build-isolation --config-settings build-dir=build/wheel .
	touch $@

.venv/with-%: pyproject.toml | .venv/installed
	$(PIP) --no-build-isolation --config-settings build-dir=build/wheel '.[$*]'
	touch $@

build/cmocka:
	tests/c/get-cmocka $@
