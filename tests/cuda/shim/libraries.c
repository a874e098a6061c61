/* Stands in for the driver and NVRTC. Each function passes its arguments to a hook in driver.py. */
typedef long hook(long, long, long, long, long, long, long, long, long, long, long);

#define FORWARD(name)                                                                              \
    hook *name##_hook;                                                                             \
    long name(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j,      \
              long k) {                                                                            \
        return name##_hook(a, b, c, d, e, f, g, h, i, j, k);                                       \
    }

FORWARD(cuInit)
FORWARD(cuGetErrorString)
FORWARD(cuDeviceGet)
FORWARD(cuDeviceGetAttribute)
FORWARD(cuDevicePrimaryCtxRetain)
FORWARD(cuDevicePrimaryCtxRelease_v2)
FORWARD(cuCtxPushCurrent_v2)
FORWARD(cuCtxPopCurrent_v2)
FORWARD(cuModuleLoadData)
FORWARD(cuModuleUnload)
FORWARD(cuModuleGetFunction)
FORWARD(cuLaunchKernel)
FORWARD(nvrtcVersion)
FORWARD(nvrtcGetErrorString)
FORWARD(nvrtcCreateProgram)
FORWARD(nvrtcCompileProgram)
FORWARD(nvrtcGetProgramLogSize)
FORWARD(nvrtcGetProgramLog)
FORWARD(nvrtcGetCUBINSize)
FORWARD(nvrtcGetCUBIN)
FORWARD(nvrtcDestroyProgram)
