/* One build of a kernel's source, for clang-tidy. */
#ifndef SHIM_LINT_H
#define SHIM_LINT_H

#include "edgewise/kernels.h"

#undef UINT64_C
#define EW_BFLOAT16 1
#define EW_FLOAT16 2
#define EW_FLOAT64 3
#define DTYPE EW_BFLOAT16
#define VEC 2
#define CHUNKS 1

#include "language.h"

#endif
