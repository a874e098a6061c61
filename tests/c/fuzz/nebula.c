/* libFuzzer's entry points. From the repository's root:
 *
 *   clang -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -D_GNU_SOURCE \
 *       -Iinclude -Isrc tests/c/fuzz/nebula.c $(find src/base -name '*.c') \
 *       src/ingest/{nebula,nebula_values,thrift,arrow_batch}.c -o build/fuzz_nebula
 *   build/fuzz_nebula -max_total_time=300
 */
#include "nebula.h"

size_t LLVMFuzzerMutate(uint8_t *input, size_t size, size_t most);

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    try_decoding(input, size);
    return 0;
}

/* Now and then starts afresh from a valid reply, so that no corpus has to be kept. */
size_t LLVMFuzzerCustomMutator(uint8_t *input, size_t size, size_t most, unsigned seed) {
    size_t sample = seed % 64;
    if (sample < EWI_COUNT_OF(samples) && samples[sample].size <= most) {
        size = samples[sample].size;
        memcpy(input, samples[sample].bytes, size);
    }
    return LLVMFuzzerMutate(input, size, most);
}
