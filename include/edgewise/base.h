/* Errors, arrays and threads: what every other layer of Edgewise is built on.
 *
 * Conventions of the whole library:
 * - A function that can fail returns an ew_status and describes the failure in the caller's
 *   ew_error, which may be NULL. After a failure its outputs hold nothing to release.
 * - Inputs are borrowed, and retained where they must outlive the call. Outputs are the caller's
 *   to release. Releasing NULL or a zeroed struct does nothing.
 * - Any number of threads may read one object at once.
 */
#ifndef EDGEWISE_BASE_H
#define EDGEWISE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define EW_VERSION "0.1.0"
#define EW_API __attribute__((visibility("default")))
#define EW_CHECKED EW_API __attribute__((warn_unused_result))

typedef enum {
    EW_OK,
    EW_INVALID,      /* an argument or input value is wrong */
    EW_OUT_OF_RANGE, /* an index lies outside what it indexes */
    EW_NOT_FOUND,    /* no such id, type or column */
    EW_NO_MEMORY,
    EW_IO,      /* the operating system refused; see system_code */
    EW_DAMAGED, /* a file is not a whole, valid store */
    EW_DEVICE,  /* a GPU, its driver or its compiler is missing or has failed */
} ew_status;

typedef struct {
    ew_status status;
    int system_code; /* errno for EW_IO, otherwise 0 */
    char message[512];
} ew_error;

/* Lets a long call be stopped. Unless NULL, `proceed` is asked now and then on the caller's thread,
 * and false makes the call fail. */
typedef struct {
    bool (*proceed)(void *context);
    void *context;
} ew_consent;

/* The numbers are part of the store format. */
typedef enum {
    EW_BOOL = 0,
    EW_UINT8 = 1,
    EW_INT8 = 2,
    EW_INT16 = 3,
    EW_INT32 = 4,
    EW_INT64 = 5,
    EW_FLOAT16 = 6,
    EW_BFLOAT16 = 7,
    EW_FLOAT32 = 8,
    EW_FLOAT64 = 9,
    EW_DTYPE_COUNT
} ew_dtype;

/* The bytes in one element. */
EW_API size_t ew_dtype_size(ew_dtype dtype);

/* The name that NumPy and PyTorch use, such as "float32". */
EW_API const char *ew_dtype_name(ew_dtype dtype);

#define EW_MAX_DIMS 8

/* Reference-counted memory that one or more arrays point into. */
typedef struct ew_buffer ew_buffer;

/* A dense row-major array. Its first axis counts rows. A zeroed struct means "no array". */
typedef struct {
    void *data;
    ew_buffer *buffer; /* keeps data alive; NULL when the caller does */
    ew_dtype dtype;
    int ndim;
    int64_t shape[EW_MAX_DIMS];
} ew_array;

/* Makes an uninitialised array aligned to 64 bytes. Large ones lie on huge pages and come from a
 * pool, which reuses memory only after its last reference is released. */
EW_CHECKED ew_status ew_array_create(ew_dtype dtype, int ndim, const int64_t *shape,
                                     ew_array *array, ew_error *error);

/* Gives an array that views foreign memory a buffer, so that it can be retained. release(context)
 * runs once, on any thread, when the last reference goes, or at once if this call fails. */
EW_CHECKED ew_status ew_array_adopt(ew_array *array, void (*release)(void *context), void *context,
                                    ew_error *error);

/* Another reference to the same memory. */
EW_API ew_array ew_array_retain(const ew_array *array);

/* Drops one reference and zeroes the struct. */
EW_API void ew_array_release(ew_array *array);

/* Verifies the checksum of an array that lies in a store: O(size) once, and O(1) after that or for
 * any other array. Library functions do this for whatever they read, and gathers for only the pages
 * that they read. Call it yourself before you read `data` through a struct field. */
EW_CHECKED ew_status ew_array_check(const ew_array *array, ew_error *error);

/* Whether a mapped file of that size can be expected to stay in memory: whether it is at most half
 * of the least of the machine's memory, the control group's limit and RLIMIT_RSS. */
EW_API bool ew_fits_in_memory(int64_t bytes);

/* The elements in one row: the product of all axes but the first. */
EW_API int64_t ew_array_width(const ew_array *array);

/* The bytes in the whole array. */
EW_API size_t ew_array_bytes(const ew_array *array);

/* Returns the pool's unused memory to the operating system. */
EW_API void ew_trim_memory(void);

/* How work that is larger than memory uses the disk. A zeroed struct keeps everything in memory.
 * No result depends on it. */
typedef struct {
    const char *folder; /* where large arrays lie, in unnamed files that last as long as they do */
    /* Optional: the most bytes that the whole process may have resident. Work that cannot stay
     * below it fails with EW_NO_MEMORY, and says what it needs. */
    int64_t memory_limit;
    int64_t step_bytes; /* the most that one step works on, or 0 to suit the limit */
} ew_spill;

/* Sets how many threads later calls use. 0, the default, means every CPU the process may run on.
 * No result depends on it. */
EW_API void ew_set_num_threads(int count);

/* How many threads a call would use now. */
EW_API int ew_get_num_threads(void);

/* A host's parallel loop: calls body on pieces of [begin, end) and returns when all are done. */
typedef int32_t (*ew_thread_team)(int64_t begin, int64_t end, int64_t grain,
                                  void (*body)(int64_t begin, int64_t end, void *context),
                                  void *context);

/* Runs parallel work on the host's threads, so that two pools do not compete for the cores. NULL,
 * the default, means the library's own pool, which a forked child also returns to. */
EW_API void ew_set_thread_team(ew_thread_team team);

#ifdef __cplusplus
}
#endif
#endif
