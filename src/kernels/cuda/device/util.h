/* Stands in for base/util.h on the GPU, where no header of the system or the toolkit is at hand.
 * The kernels keep to what is both C and C++, so that tests can compile them for the CPU. */
#ifndef EWI_UTIL_H
#define EWI_UTIL_H

typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned uint32_t;
typedef long int64_t;
typedef unsigned long uint64_t;
#define UINT64_C(number) number##UL

#define EWI_INLINE static __device__ __forceinline__

#ifdef __CUDACC__
#define KERNEL extern "C" __global__ void __launch_bounds__(EWI_BLOCK_THREADS, RESIDENT_BLOCKS)

EWI_INLINE float from_float16(uint16_t bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

EWI_INLINE uint16_t to_float16(float value) {
    uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}
#endif

#endif
