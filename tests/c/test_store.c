#include "support.h"

#include "base/file.h"
#include "store/format.h"

#include <stdio.h>

/* The example's test reads this one. */
#define PATH "example.ew"
#define ALTERED "altered.ew"

static int save_example(void **state) {
    (void)state;
    ew_array src = {(int32_t[]){1, 2, 0}, NULL, EW_INT32, 1, {3}}, dst = src;
    ew_array x = {(float[]){1, 2, 3, 4, 7, 8}, NULL, EW_FLOAT32, 2, {3, 2}};
    dst.data = (int32_t[]){0, 0, 2};
    EWI_SCOPED(ewi_adjacency_release_at) ew_adjacency *adjacency = NULL;
    SUCCEEDS(ew_adjacency_from_coo(&src, &dst, 3, 3, &adjacency, &error));
    EWI_SCOPED(ew_graph_release) ew_graph graph = graph_of(adjacency, &x);
    return (int)ew_store_save(&graph, PATH, NULL);
}

static void write_altered(const void *bytes, int64_t size) {
    FILE *file = fopen(ALTERED, "wb");
    if (!file) abort();
    assert_int_equal(fwrite(bytes, 1, (size_t)size, file), size);
    assert_int_equal(fclose(file), 0);
}

static void arrays_outlive_the_graph_and_writes_stay_private(void **state) {
    (void)state;
    ew_graph graph;
    const ew_column *x;
    SUCCEEDS(ew_store_open(PATH, &graph, &error));
    SUCCEEDS(ew_columns_get(&graph.node_sets[0].columns, "x", &x, &error));
    EWI_SCOPED(ew_array_release) ew_array values = ew_array_retain(&x->values);
    ew_graph_release(&graph);
    assert_true(((float *)values.data)[5] == 8);
    ((float *)values.data)[5] = 0;
    SUCCEEDS(ew_store_verify(PATH, &error));
}

static void every_changed_or_missing_byte_is_noticed(void **state) {
    (void)state;
    EWI_SCOPED_ARRAY(file);
    SUCCEEDS(ewi_map_file(PATH, &file, &error));
    uint8_t *bytes = file.data;
    for (int64_t at = 0; at < file.shape[0]; at++) {
        ew_graph graph;
        write_altered(bytes, at);
        assert_int_equal(ew_store_open(ALTERED, &graph, NULL), EW_DAMAGED);
        bytes[at] ^= 0x10;
        write_altered(bytes, file.shape[0]);
        bytes[at] ^= 0x10;
        FAILS(ew_store_verify(ALTERED, &error), EW_DAMAGED, ALTERED);
    }
}

/* As if a faulty writer had made it: the sanitizers watch the reader. */
static void a_wrong_catalogue_with_right_checksums_is_safe(void **state) {
    (void)state;
    uint64_t stream = 0;
    int refused = 0;
    for (int round = 0; round < 2000; round++) {
        EWI_SCOPED_ARRAY(file);
        SUCCEEDS(ewi_map_file(PATH, &file, &error));
        ewi_store_header *header = file.data;
        uint8_t *catalogue = (uint8_t *)file.data + header->catalogue_offset;
        for (int change = 0; change <= round % 3; change++)
            catalogue[ewi_random_below(&stream, header->catalogue_size)] =
                (uint8_t)ewi_random_below(&stream, round % 2 ? 6 : 256);
        header->catalogue_checksum = ewi_checksum(catalogue, (size_t)header->catalogue_size);
        header->header_checksum = ewi_header_checksum(header);
        write_altered(file.data, file.shape[0]);
        ew_status status = ew_store_verify(ALTERED, NULL);
        assert_true(status == EW_OK || status == EW_DAMAGED);
        refused += status == EW_DAMAGED;
    }
    assert_true(refused > 1500);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arrays_outlive_the_graph_and_writes_stay_private),
        cmocka_unit_test(every_changed_or_missing_byte_is_noticed),
        cmocka_unit_test(a_wrong_catalogue_with_right_checksums_is_safe),
    };
    return cmocka_run_group_tests(tests, save_example, NULL);
}
