/* The importer on streams of text columns that are made by hand. */
#include "edgewise/ingest.h"
#include "ingest/halves.h"
#include "ingest/text.h"
#include "text_stream.h"

static const char *const people[][WIDTH] = {{"id", "age", "team"}, {"ann", " 30", "red"},
                                            {"", "", ""},          {"7", "NA", ""},
                                            {"cy", "4e1", "blue"}, {0}};
static const char *const calls[][WIDTH] = {
    {"src", "dst", "hours"}, {"ann", "7", "1,5"}, {"cy", "dee", "2"}, {"cy", "7", "3"}, {0}};

static ew_status add(ew_importer *importer, bool edges, ew_error *error) {
    const ew_use node_uses[] = {
        {0, EW_ROLE_ID, "id"}, {1, EW_ROLE_FEATURE, "age", "x"}, {2, EW_ROLE_LABEL, "y"}};
    const ew_use edge_uses[] = {{0, EW_ROLE_SOURCE, "src"},
                                {1, EW_ROLE_DESTINATION, "dst"},
                                {2, EW_ROLE_FEATURE, "hours", "edge_attr", .decimal_comma = true}};
    const char *const triple[] = {"person", "calls", "person"};
    source from = {edges ? calls : people};
    struct ArrowArrayStream stream = stream_of(&from);
    ew_table *table;
    ew_survey surveys[WIDTH];
    assert_int_equal(ew_table_open(&stream, &(ew_table_options){"it", .trim = true}, &table, NULL),
                     EW_OK);
    assert_int_equal(ew_table_survey(table, surveys, NULL), EW_OK);
    assert_int_equal(surveys[2].seen[EW_SEEN_COMMA_REAL], edges);
    ew_status status =
        edges ? ew_importer_add_edges(importer, triple, table, edge_uses, WIDTH, error)
              : ew_importer_add_nodes(importer, "person", table, node_uses, WIDTH, error);
    ew_table_close(table);
    return status;
}

static ew_status import(ew_import_options options, ew_graph *graph, ew_error *error) {
    ew_importer *importer;
    EWI_TRY(ew_importer_create(&options, &importer, error));
    ew_status status = add(importer, false, error);
    if (status == EW_OK) status = add(importer, true, error);
    assert_int_equal(ew_importer_finish(importer, graph, NULL) == EW_OK, status == EW_OK);
    ew_importer_release(importer);
    return status;
}

#define assert_holds(array, type, ...)                                                             \
    do {                                                                                           \
        const type expected[] = {__VA_ARGS__};                                                     \
        assert_int_equal(ew_array_bytes(&(array)), sizeof expected);                               \
        assert_memory_equal((array).data, expected, sizeof expected);                              \
    } while (0)

static void check_graph(ew_spill spill) {
    EWI_SCOPED(ew_graph_release) ew_graph graph = {0};
    assert_int_equal(
        import((ew_import_options){.unknown_nodes = EW_UNKNOWN_ADD, .spill = spill}, &graph, NULL),
        EW_OK);
    assert_int_equal(
        ew_graph_make_undirected(&graph, &(ew_undirected_options){.spill = spill}, NULL), EW_OK);
    assert_holds(graph.node_sets->columns.items[0].values, float, 30, 35, 40, 35);
    assert_holds(graph.node_sets->columns.items[1].values, int64_t, 1, -1, 0, -1);
    const ew_csc *csc = ew_adjacency_csc(graph.relations->adjacency);
    assert_holds(csc->offsets, int64_t, 0, 1, 3, 5, 6);
    assert_holds(csc->indices, int32_t, 1, 0, 2, 1, 3, 2);
    assert_holds(csc->edge_ids, int32_t, 3, 0, 2, 4, 5, 1);
    assert_holds(graph.relations->columns.items[0].values, float, 1.5F, 2, 3, 1.5F, 3, 2);
}

static void builds_a_graph_and_completes_it(void **state) {
    (void)state;
    check_graph((ew_spill){0});
    check_graph((ew_spill){".", .memory_limit = INT64_C(1) << 40, .step_bytes = 1});
}

static void features_are_rounded_to_even(void **state) {
    (void)state;
    const float values[] = {-1, 1 + 0x1p-11F, 1 + 0x3p-11F, 1 + 0x3p-8F, 0x3p-25F, 65519};
    ew_array halves = {(float *)values, NULL, EW_FLOAT32, 1, {EWI_COUNT_OF(values)}},
             brains = halves;
    assert_int_equal(ewi_round_features(&(ew_spill){0}, EW_AS_FLOAT16, &halves, NULL), EW_OK);
    assert_int_equal(
        ewi_round_features(&(ew_spill){".", .step_bytes = 4}, EW_AS_BFLOAT16, &brains, NULL),
        EW_OK);
    assert_holds(halves, uint16_t, 0xBC00, 0x3C00, 0x3C02, 0x3C0C, 2, 0x7BFF);
    assert_holds(brains, uint16_t, 0xBF80, 0x3F80, 0x3F80, 0x3F82, 0x33C0, 0x4780);
    ew_array_release(&halves);
    ew_array_release(&brains);
}

static bool never(void *context) {
    (void)context;
    return false;
}

static void a_failure_is_named_and_leaks_nothing(void **state) {
    (void)state;
    const struct {
        ew_import_options options;
        const char *message;
    } cases[] = {
        {{0}, "it, row 2: the destination 'dee' is not among the ids of type 'person'"},
        {{.fill = EW_FILL_FAIL},
         "it, row 3: column 'age' has 'NA', which is not finite, and filling is turned off"},
        {{.proceed = never}, "the import was stopped"},
    };
    for (size_t at = 0; at < EWI_COUNT_OF(cases); at++) {
        ew_graph graph;
        ew_error error;
        assert_int_not_equal(import(cases[at].options, &graph, &error), EW_OK);
        assert_string_equal(error.message, cases[at].message);
    }
}

/* The text is not terminated, so a sanitizer sees any read past it. */
static void random_text_parses_as_strtod_does(void **state) {
    (void)state;
    static const char letters[] = "0011223456789..--+e[], :T";
    for (uint64_t stream = 1, trial = 0; trial < 200000; trial++) {
        char ended[32] = {0}, *rest;
        int64_t size = 1 + ewi_random_below(&stream, trial % 2 ? 6 : 30), time;
        for (int64_t at = 0; at < size; at++)
            ended[at] = letters[ewi_random_below(&stream, sizeof letters - 1)];
        EWI_MEMORY char *bytes = memcpy(ewi_calloc((size_t)size, 1, NULL), ended, (size_t)size);
        ewi_id text = {bytes, size};
        double ours, theirs = strtod(ended, &rest);
        bool parsed = ewi_parse_real(text, '.', &ours);
        assert_int_equal(parsed, !*rest && *ended != ' ');
        assert_true(!parsed || (float)ours == (float)theirs);
        assert_true(!parsed ||
                    (ewi_parse_list(text, NULL, 0) < 0 && !ewi_parse_time(text, NULL, &time)));
        assert_true(ewi_parse_list(text, NULL, 0) < size);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(builds_a_graph_and_completes_it),
        cmocka_unit_test(features_are_rounded_to_even),
        cmocka_unit_test(a_failure_is_named_and_leaks_nothing),
        cmocka_unit_test(random_text_parses_as_strtod_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
