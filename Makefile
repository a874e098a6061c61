# Everything goes into .venv and build/. PYTHON chooses the interpreter, 3.11 or newer.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: extension
extension:
	cmake -S . -B build/python -G Ninja -DEDGEWISE_PYTHON=ON -DPython_EXECUTABLE=$(BIN)/python \
		-DCMAKE_EXPORT_COMPILE_COMMANDS=ON --log-level=WARNING > /dev/null
	cmake --build build/python --target _core
	cp build/python/_core.abi3.so build/python/_core.new
	mv build/python/_core.new python/edgewise/_core.abi3.so
