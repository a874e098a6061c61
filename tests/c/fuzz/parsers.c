/* libFuzzer's entry points, for `make fuzz`. */
#include "parsers.h"

size_t LLVMFuzzerMutate(uint8_t *input, size_t size, size_t most);

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    try_parsing(input, size);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *input, size_t size, size_t most, unsigned seed) {
    int sample = (int)(seed % 512);
    if (sample < SAMPLES) size = write_sample(sample, input, most);
    /* A store of another size is refused at once. */
    return LLVMFuzzerMutate(input, size, size > 1000 ? size : most);
}
