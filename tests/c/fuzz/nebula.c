/* libFuzzer's entry points, for `make fuzz`. */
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
