#include "kernels/cuda/compiler.h"

#include "base/file.h"
#include "base/hash.h"
#include "edgewise/kernels.h"
#include "kernels/cuda/library.h"

#include <limits.h>
#include <stdio.h>

enum { OPTION_BYTES = 48, MOST_OPTIONS = 32 };

typedef struct {
    char texts[MOST_OPTIONS][OPTION_BYTES], source[2 * OPTION_BYTES];
    int count;
} recipe;

ew_status ewi_compiler_load(const char *library, const char *cache_folder, ewi_compiler *compiler,
                            ew_error *error) {
    const ewi_symbol symbols[] = {
        {"nvrtcVersion", &compiler->version},
        {"nvrtcGetErrorString", &compiler->describe},
        {"nvrtcCreateProgram", &compiler->create},
        {"nvrtcCompileProgram", &compiler->compile},
        {"nvrtcGetProgramLogSize", &compiler->log_size},
        {"nvrtcGetProgramLog", &compiler->log},
        {"nvrtcGetCUBINSize", &compiler->cubin_size},
        {"nvrtcGetCUBIN", &compiler->cubin},
        {"nvrtcDestroyProgram", &compiler->destroy},
        {0},
    };
    EWI_TRY(ewi_load_library(library, symbols, error));
    int version[2];
    if (compiler->version(version, version + 1) != 0)
        return EWI_FAIL(error, EW_DEVICE, "%s does not tell its version", library);
    compiler->fingerprint = ewi_hash(version, sizeof version, 0);
    for (int at = 0; at < ewi_cuda_source_count; at++) {
        const char *text = ewi_cuda_source_texts[at];
        compiler->fingerprint = ewi_hash(text, strlen(text), compiler->fingerprint);
    }
    if (cache_folder && !(compiler->cache_folder = ewi_strdup(cache_folder, error)))
        return EW_NO_MEMORY;
    return EW_OK;
}

static void write_recipe(ewi_variant variant, int architecture, recipe *made) {
#define CONSTANT(name)                                                                             \
    {                                                                                              \
        "-D" #name "=", name                                                                       \
    }
    const struct {
        const char *prefix;
        long value;
    } options[] = {
        {"--gpu-architecture=sm_", architecture},
        {"-DDTYPE=", variant.dtype},
        {"-DVEC=", variant.vec},
        {"-DCHUNKS=", variant.chunks},
        {"-DSETTINGS=", variant.settings},
        CONSTANT(EW_FLOAT16),
        CONSTANT(EW_BFLOAT16),
        CONSTANT(EW_FLOAT64),
        CONSTANT(EW_COPY_LHS),
        CONSTANT(EW_ADD),
        CONSTANT(EW_SUB),
        CONSTANT(EW_DIV),
        CONSTANT(EW_SUM),
        CONSTANT(EW_MEAN),
        CONSTANT(EW_MAX),
        CONSTANT(EW_SOURCE),
        CONSTANT(EW_EDGE),
        CONSTANT(EW_GAT),
        CONSTANT(EW_GATV2),
        CONSTANT(EW_SCALED_DOT),
    };
    _Static_assert(EWI_COUNT_OF(options) < MOST_OPTIONS, "a recipe is too short");
    *made = (recipe){{"--device-int128"}, .count = 1};
    for (size_t at = 0; at < EWI_COUNT_OF(options); at++)
        (void)snprintf(made->texts[made->count++], OPTION_BYTES, "%s%ld", options[at].prefix,
                       options[at].value);
    (void)snprintf(made->source, sizeof made->source, "#include \"kernels/cuda/device/%s.cu\"\n",
                   variant.file);
}

static ew_status checked(const ewi_compiler *compiler, int result, ew_error *error) {
    return result ? EWI_FAIL(error, EW_DEVICE, "%s", compiler->describe(result)) : EW_OK;
}

static ew_status build(const ewi_compiler *compiler, void *program, const recipe *steps,
                       ew_array *cubin, ew_error *error) {
    const char *options[MOST_OPTIONS];
    for (int at = 0; at < steps->count; at++)
        options[at] = steps->texts[at];
    int failure = compiler->compile(program, steps->count, options);
    size_t size;
    EWI_SCOPED_ARRAY(bytes);
    EWI_TRY(checked(compiler, (failure ? compiler->log_size : compiler->cubin_size)(program, &size),
                    error));
    EWI_TRY(ewi_vector_create(EW_UINT8, (int64_t)size, &bytes, error));
    EWI_TRY(
        checked(compiler, (failure ? compiler->log : compiler->cubin)(program, bytes.data), error));
    if (failure)
        return EWI_FAIL(error, EW_DEVICE, "%s: %.*s", compiler->describe(failure), (int)size,
                        (const char *)bytes.data);
    *cubin = ewi_move(&bytes);
    return EW_OK;
}

static ew_status compile(const ewi_compiler *compiler, const recipe *steps, ew_array *cubin,
                         ew_error *error) {
    void *program;
    EWI_TRY(checked(compiler,
                    compiler->create(&program, steps->source, "edgewise.cu", ewi_cuda_source_count,
                                     ewi_cuda_source_texts, ewi_cuda_source_names),
                    error));
    ew_status status = build(compiler, program, steps, cubin, error);
    compiler->destroy(&program);
    return status;
}

/* A cached file is a cubin and its hash, since the driver takes a damaged one on trust. */
static bool read_cached(const char *path, uint64_t key, ew_array *cubin) {
    EWI_SCOPED_ARRAY(file);
    if (ewi_map_file(path, &file, NULL) != EW_OK || file.shape[0] <= (int64_t)sizeof key)
        return false;
    size_t size = (size_t)(file.shape[0] -= sizeof key);
    if (ewi_hash(file.data, size, key) != ewi_word_at((char *)file.data + size, sizeof key))
        return false;
    *cubin = ewi_move(&file);
    return true;
}

static ew_status write_cached(const char *path, uint64_t key, const ew_array *cubin) {
    EWI_SCOPED(ewi_draft_close) ewi_draft draft = {0};
    uint64_t hash = ewi_hash(cubin->data, ew_array_bytes(cubin), key);
    EWI_TRY(ewi_draft_open(path, &draft, NULL));
    EWI_TRY(ewi_draft_write(&draft, 0, cubin->data, ew_array_bytes(cubin), NULL));
    EWI_TRY(ewi_draft_write(&draft, cubin->shape[0], &hash, sizeof hash, NULL));
    return ewi_draft_commit(&draft, NULL);
}

ew_status ewi_cubin_of(const ewi_compiler *compiler, ewi_variant variant, int architecture,
                       ew_array *cubin, ew_error *error) {
    recipe steps;
    write_recipe(variant, architecture, &steps);
    uint64_t key = ewi_hash(&steps, sizeof steps, compiler->fingerprint);
    char path[PATH_MAX];
    bool caches = compiler->cache_folder &&
                  snprintf(path, sizeof path, "%s/%s-sm_%d-%016" PRIx64, compiler->cache_folder,
                           variant.file, architecture, key) < (int)sizeof path;
    if (caches && read_cached(path, key, cubin)) return EW_OK;
    EWI_TRY(ewi_in_context(compile(compiler, &steps, cubin, error), error,
                           "cannot compile %s for sm_%d", variant.file, architecture));
    if (caches) (void)write_cached(path, key, cubin); /* a cache that is full only costs time */
    return EW_OK;
}
