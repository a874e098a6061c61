#include "support.h"

#include "graph/dictionary.h"

enum { COUNT = 5000 };

static void finds_dense_and_sparse_numbers(void **state) {
    (void)state;
    for (int64_t step = 2; step < INT64_MAX / COUNT / 1000; step *= 1000) {
        int64_t ids[2 * COUNT];
        for (int64_t node = 0; node < COUNT; node++) {
            ids[node] = (100 - node) * step;
            ids[COUNT + node] = ids[node] + 1;
        }
        EWI_SCOPED(ew_dictionary_release) ew_dictionary dictionary;
        EWI_SCOPED_ARRAY(nodes);
        ew_array known = vector_of(ids, COUNT), wanted = vector_of(ids, EWI_COUNT_OF(ids));
        assert_int_equal(ew_dictionary_from_numbers(&known, &dictionary, NULL), EW_OK);
        assert_int_equal(dictionary.direct, step == 2);
        assert_int_equal(ew_dictionary_verify(&dictionary, NULL), EW_OK);
        assert_int_equal(ew_dictionary_find_numbers(&dictionary, COUNT, &wanted, &nodes, NULL),
                         EW_OK);
        for (int64_t at = 0; at < wanted.shape[0]; at++)
            assert_int_equal(((int64_t *)nodes.data)[at], at < COUNT ? at : -1);
    }
}

static ew_strings strings_of(const char *const *texts, size_t count) {
    ew_strings strings;
    assert_int_equal(ewi_strings_create(&strings, NULL), EW_OK);
    for (size_t at = 0; at < count; at++) {
        ewi_id text = {texts[at], (int64_t)strlen(texts[at])};
        assert_int_equal(ewi_strings_append(&strings, text, NULL), EW_OK);
    }
    return strings;
}

static const char *const texts[] = {"7", "-9223372036854775808", "007", "9223372036854775808", "7"};

static void text_is_numbers_until_one_is_not(void **state) {
    (void)state;
    for (size_t count = 1; count <= EWI_COUNT_OF(texts); count++) {
        EWI_SCOPED(ew_strings_release) ew_strings ids = strings_of(texts, count);
        EWI_SCOPED(ew_dictionary_release) ew_dictionary dictionary;
        ew_error error;
        if (ew_dictionary_from_text(&ids, &dictionary, &error) == EW_OK)
            assert_int_equal(ewi_holds_text(&dictionary), count > 2);
        else
            assert_string_equal(error.message, "id '7' occurs twice");
        assert_int_equal(ewi_dictionary_count(&dictionary), count % EWI_COUNT_OF(texts));
    }
}

/* Under a sanitizer this also shows that no lookup leaves the arrays. */
static void a_crafted_table_is_found_out(void **state) {
    (void)state;
    EWI_SCOPED(ew_strings_release) ew_strings ids = strings_of(texts, 4);
    for (uint64_t stream = 0, trial = 0; trial < 200; trial++) {
        EWI_SCOPED(ew_dictionary_release) ew_dictionary dictionary;
        EWI_SCOPED_ARRAY(nodes);
        assert_int_equal(ew_dictionary_from_text(&ids, &dictionary, NULL), EW_OK);
        for (int64_t slot = 0; slot < dictionary.slots.shape[0]; slot++)
            ((int32_t *)dictionary.slots.data)[slot] = (int32_t)ewi_random_below(&stream, 5);
        if (trial % 2) ((int64_t *)dictionary.text.offsets.data)[trial % 5] = (int64_t)stream;
        assert_int_equal(ew_dictionary_find_text(&dictionary, 4, &ids, &nodes, NULL), EW_OK);
        for (int64_t at = 0; at < 4; at++)
            assert_true(((int64_t *)nodes.data)[at] == at || ((int64_t *)nodes.data)[at] == -1);
        assert_int_equal(ew_dictionary_verify(&dictionary, NULL), EW_INVALID);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_dense_and_sparse_numbers),
        cmocka_unit_test(text_is_numbers_until_one_is_not),
        cmocka_unit_test(a_crafted_table_is_found_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
