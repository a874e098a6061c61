"""The driver's and NVRTC's functions, with their rules enforced."""

import ctypes
import functools
import os
import re
import subprocess
import threading
import traceback
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint, c_void_p
from pathlib import Path

HERE = Path(__file__).parent
SOURCES = HERE.parents[2] / "src"
CONTEXT, TEAM_BITS = 0xC0, 7 << 9
INVALID, OUT_OF_MEMORY, NOT_FOUND, LAUNCH_FAILED = 1, 2, 500, 719
_TEXTS = {OUT_OF_MEMORY: b"out of memory", LAUNCH_FAILED: b"unspecified launch failure"}
_HANDLE = POINTER(c_void_p)
# A misaligned vector traps, as it does on a GPU. SHIM_FLAGS replaces these.
_FLAGS = "-O0 -fno-strict-aliasing -fsanitize=alignment,bounds -fsanitize-undefined-trap-on-error"


def _build(out, *arguments, source=None):
    flags = "-shared -fPIC -Wall -Wno-unknown-pragmas -Werror"
    command = [os.environ.get("CC", "cc"), *flags.split(), "-o", out, *arguments]
    subprocess.run(command, input=source, text=True, check=True)
    return ctypes.CDLL(str(out))


def hook(*types, result=c_int):
    def mark(method):
        method.prototype = ctypes.CFUNCTYPE(result, *types)
        return method

    return mark


class Driver:
    """With a real compiler's cubins, a launch only checks that its kernel is there."""

    def __init__(self, folder, current_stream):
        self.folder, self.path = folder, folder / "libshim.so"
        self._library = _build(self.path, "-O2", HERE / "libraries.c", HERE / "warps.c")
        self._current_stream, self._thread, self._lock = (
            current_stream,
            threading.local(),
            threading.Lock(),
        )
        self.architecture, self.cache_bytes = 90, 50 << 20
        self.failures = {}  # the next result of a function, by its name
        self.modules, self.launched, self.compiled = [None], set(), 0
        self._functions, self._builds, self._hooks = [None], {}, []
        for name, method in vars(Driver).items():
            if hasattr(method, "prototype"):
                self._hooks.append(method.prototype(functools.partial(self._call, name)))
                address = ctypes.cast(self._hooks[-1], c_void_p).value
                c_void_p.in_dll(self._library, f"{name}_hook").value = address

    def _call(self, name, *arguments):
        try:
            return self.failures.pop(name, 0) or getattr(self, name)(*arguments) or 0
        except Exception:
            traceback.print_exc()
            return INVALID

    @property
    def contexts(self):
        return vars(self._thread).setdefault("contexts", [])

    @hook(c_uint)
    def cuInit(self, flags):
        assert flags == 0

    @hook(c_int, POINTER(c_char_p))
    def cuGetErrorString(self, result, text):
        text[0] = _TEXTS.get(result)

    @hook(POINTER(c_int), c_int)
    def cuDeviceGet(self, device, ordinal):
        device[0] = ordinal

    @hook(POINTER(c_int), c_int, c_int)
    def cuDeviceGetAttribute(self, value, attribute, device):
        major, minor = divmod(self.architecture, 10)
        value[0] = {38: self.cache_bytes, 75: major, 76: minor}[attribute]

    @hook(_HANDLE, c_int)
    def cuDevicePrimaryCtxRetain(self, context, device):
        context[0] = CONTEXT

    @hook(c_int)
    def cuDevicePrimaryCtxRelease_v2(self, device):
        assert not self.contexts

    @hook(c_void_p)
    def cuCtxPushCurrent_v2(self, context):
        self.contexts.append(context)

    @hook(_HANDLE)
    def cuCtxPopCurrent_v2(self, context):
        context[0] = self.contexts.pop()

    @hook(_HANDLE, c_void_p)
    def cuModuleLoadData(self, module, image):
        assert self.contexts == [CONTEXT]
        is_real = ctypes.string_at(image, 4) == b"\x7fELF"
        self.modules.append(_elf_at(image) if is_real else ctypes.string_at(image).decode())
        module[0] = len(self.modules) - 1

    @hook(c_void_p)
    def cuModuleUnload(self, module):
        assert self.contexts == [CONTEXT]

    @hook(_HANDLE, c_void_p, c_char_p)
    def cuModuleGetFunction(self, function, module, name):
        image = self.modules[module]
        if isinstance(image, bytes) and b".text.%s\0" % name not in image:
            return NOT_FOUND
        self._functions.append((image, name.decode()))
        function[0] = len(self._functions) - 1
        return 0

    @hook(c_void_p, *[c_uint] * 7, c_void_p, _HANDLE, c_void_p)
    def cuLaunchKernel(self, function, *arguments):
        grid_x, grid_y, grid_z, x, y, z, shared, stream, parameters, extra = arguments
        assert self.contexts == [CONTEXT]
        assert (stream or 0) == self._current_stream().cuda_stream
        assert (grid_z, z, shared, extra) == (1, 1, 0, None)
        assert 0 < grid_x < 2**31
        assert 0 < grid_y < 2**16
        assert 0 < x * y <= 256
        image, name = self._functions[function]
        self.launched.add(name)
        if isinstance(image, bytes):
            return 0
        file, settings, *macros = image.split()
        settings = int(settings.removeprefix("-DSETTINGS="))
        with self._lock:
            entry = getattr(self._built(file, *macros), f"run_{name}")
            sizes = (c_uint * 4)(grid_x, grid_y, x, y)
            args = c_void_p(parameters[0])
            misused = self._library.shim_run(entry, args, sizes, settings, settings & TEAM_BITS)
        return misused and LAUNCH_FAILED

    def _built(self, *recipe):
        if recipe not in self._builds:
            file, *macros = recipe
            kernels = re.findall(r"^KERNEL (\w+)\((\w+)", (SOURCES / file).read_text(), re.M)
            source = f'#include "language.h"\n#include "{file}"\n' + "".join(
                f"void run_{name}(void *args) {{ {name}(*({kind} *)args); }}\n"
                for name, kind in kernels
            )
            out = self.folder / f"kernels{len(self._builds)}.so"
            flags = (
                *os.environ.get("SHIM_FLAGS", _FLAGS).split(),
                *macros,
                f"-I{HERE}",
                f"-I{SOURCES}",
                self.path,
            )
            self._builds[recipe] = _build(out, *flags, "-xc", "-", "-lm", source=source)
        return self._builds[recipe]

    # The compiler, whose cubin is the recipe of a build for the CPU.

    @hook(POINTER(c_int), POINTER(c_int))
    def nvrtcVersion(self, major, minor):
        major[0] = minor[0] = 0

    @hook(c_int, result=c_void_p)
    def nvrtcGetErrorString(self, result):
        return ctypes.cast(b"NVRTC_ERROR_COMPILATION", c_void_p).value

    @hook(_HANDLE, c_char_p)
    def nvrtcCreateProgram(self, program, source):
        self._thread.file, program[0] = source.split(b'"')[1], 1

    @hook(c_void_p, c_int, POINTER(c_char_p))
    def nvrtcCompileProgram(self, program, count, options):
        macros = [option for option in options[:count] if option.startswith(b"-D")]
        macros.sort(key=lambda macro: not macro.startswith(b"-DSETTINGS="))
        self._thread.cubin = b" ".join([self._thread.file, *macros]) + b"\0"
        self.compiled += 1

    @hook(c_void_p, POINTER(c_size_t))
    def nvrtcGetProgramLogSize(self, program, size):
        size[0] = len(b"the log\0")

    @hook(c_void_p, c_void_p)
    def nvrtcGetProgramLog(self, program, log):
        ctypes.memmove(log, b"the log\0", len(b"the log\0"))

    @hook(c_void_p, POINTER(c_size_t))
    def nvrtcGetCUBINSize(self, program, size):
        size[0] = len(self._thread.cubin)

    @hook(c_void_p, c_void_p)
    def nvrtcGetCUBIN(self, program, cubin):
        ctypes.memmove(cubin, self._thread.cubin, len(self._thread.cubin))

    @hook(_HANDLE)
    def nvrtcDestroyProgram(self, program):
        program[0] = None


def _elf_at(address):
    """Up to its section headers, which follow the code and the names."""
    return ctypes.string_at(address, ctypes.c_uint64.from_address(address + 0x28).value)
