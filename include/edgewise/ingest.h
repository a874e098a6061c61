/* Tables to a graph. Every source is an Arrow stream, read once, batch by batch, and the caller
 * says what each column is for. An ew_table or ew_importer belongs to one thread at a time. */
#ifndef EDGEWISE_INGEST_H
#define EDGEWISE_INGEST_H

#include "edgewise/arrow.h"
#include "edgewise/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Tables ---- */

typedef struct ew_table ew_table;

typedef struct {
    const char *name;        /* for messages */
    int64_t expected_rows;   /* a guess that saves copying, or 0 */
    bool trim;               /* spaces around a text value are not part of it */
    const char *date_format; /* strptime's, for times that are not ISO 8601; or NULL */
    /* For a source whose batches vary from run to run: the survey stops at a row that they do not
     * decide. */
    bool survey_by_rows;
    bool survey_only; /* the survey keeps nothing, so the table cannot be imported after it */
} ew_table_options;

/* Takes over a stream of record batches, even if it fails, and reads its schema. */
EW_CHECKED ew_status ew_table_open(struct ArrowArrayStream *stream, const ew_table_options *options,
                                   ew_table **table, ew_error *error);

/* Releases the table and its stream. */
EW_API void ew_table_close(ew_table *table);

/* How many columns it has. */
EW_API int32_t ew_table_width(const ew_table *table);

/* What a value is or, if it is text, what it spells. */
typedef enum {
    EW_SEEN_INTEGER,
    EW_SEEN_REAL,
    EW_SEEN_COMMA_REAL,      /* 1,5 */
    EW_SEEN_COMMA_AMBIGUOUS, /* 1,500 */
    EW_SEEN_BOOL,
    EW_SEEN_TIME,
    EW_SEEN_LIST, /* of numbers */
    EW_SEEN_TEXT,
    EW_SEEN_COUNT
} ew_seen;

typedef struct {
    const char *name;            /* borrowed from the table */
    bool readable;               /* of an Arrow type that the importer knows */
    bool textual, numeric;       /* by its Arrow type */
    int64_t seen[EW_SEEN_COUNT]; /* among its first values, not counting "" or "NA" */
    int64_t list_length;         /* of its first list */
    char example[64];            /* its first EW_SEEN_TEXT or EW_SEEN_COMMA_AMBIGUOUS */
} ew_survey;

/* Describes each column by its first values, into ew_table_width structs. It reads ahead until
 * every column has shown one, within a bound, and keeps what it read for the importer. */
EW_CHECKED ew_status ew_table_survey(ew_table *table, ew_survey *columns, ew_error *error);

/* ---- Importing ---- */

typedef enum {
    EW_ROLE_ID,          /* a node table has one */
    EW_ROLE_SOURCE,      /* an edge table has one */
    EW_ROLE_DESTINATION, /* and one of these */
    EW_ROLE_FEATURE,     /* a named part of a matrix */
    EW_ROLE_LABEL,       /* as ew_column_to_label makes it */
    EW_ROLE_SPLIT,       /* EW_TEXT, and the bools train_mask, val_mask and test_mask */
    EW_ROLE_MASK,        /* bools; missing is false */
    EW_ROLE_IDENTIFIER,  /* int64 if every value is one, or else EW_TEXT */
    EW_ROLE_TEXT,
    EW_ROLE_TIME,
    EW_ROLE_COUNT
} ew_role;

/* How a matrix is stored. Gaps are filled in float32, and values then rounded to the nearest, ties
 * to even. A finite one that would become infinite is an error. */
typedef enum { EW_AS_FLOAT32, EW_AS_FLOAT16, EW_AS_BFLOAT16 } ew_precision;

/* One use of a table's column. A column may have several, and one with none is left out. */
typedef struct {
    int32_t column; /* its place in the table */
    ew_role role;
    const char *name;       /* in the graph */
    const char *matrix;     /* for a feature: the column that it is a part of */
    int32_t length;         /* for a feature: of each list, or 0 for single numbers */
    bool decimal_comma;     /* text spells one and a half as 1,5 */
    ew_precision precision; /* for a feature: the same for all of its matrix */
} ew_use;

/* Reads a table to its end as a float32 matrix, by the importer's rules. The uses are features of
 * one matrix. A missing value is NaN, and `has_gaps` says whether any value is not finite. */
EW_CHECKED ew_status ew_table_to_matrix(ew_table *table, const ew_use *uses, int32_t count,
                                        ew_array *matrix, bool *has_gaps, ew_error *error);

typedef enum { EW_UNKNOWN_FAIL, EW_UNKNOWN_SKIP, EW_UNKNOWN_ADD } ew_unknown_nodes;

/* What takes the place of a feature value that is missing, NaN or infinite as a float32. */
typedef enum { EW_FILL_MEAN, EW_FILL_ZERO, EW_FILL_FAIL } ew_fill;

/* A zeroed struct is the defaults. */
typedef struct {
    bool skip_repeated_ids; /* keep an id's first row, where the default is to fail */
    ew_unknown_nodes unknown_nodes;
    ew_fill fill;
    /* Optional, and called on the caller's thread. `note` gets a sentence on whatever was filled,
     * skipped or added. `proceed` is asked between batches; false makes the call fail. */
    void (*note)(void *context, const char *sentence);
    bool (*proceed)(void *context);
    void *context;
    /* With a folder, the graph's large arrays lie there, and ew_store_save reads them a piece at a
     * time. Ids, distinct texts and labels, and 8 bytes a node stay in memory. */
    ew_spill spill;
} ew_import_options;

typedef struct ew_importer ew_importer;

/* Copies the options. After any later call fails, the importer can only be released. */
EW_CHECKED ew_status ew_importer_create(const ew_import_options *options, ew_importer **importer,
                                        ew_error *error);

/* Reads a table to its end, appending its rows to a node type. All tables of a type have the same
 * uses but for `column` and `decimal_comma`, and come before its edges. Wholly empty rows are
 * skipped. A failure names the table, the row, counted from 1, and the value. */
EW_CHECKED ew_status ew_importer_add_nodes(ew_importer *importer, const char *type, ew_table *table,
                                           const ew_use *uses, int32_t count, ew_error *error);

/* The same for a relation: source type, name, destination type. A type that had no table gets its
 * nodes from the edges, in order of appearance. */
EW_CHECKED ew_status ew_importer_add_edges(ew_importer *importer, const char *const triple[3],
                                           ew_table *table, const ew_use *uses, int32_t count,
                                           ew_error *error);

/* Optional: completes the nodes before the edges are read, which can then add none. The result is
 * borrowed until the importer finishes, and has no relations. */
EW_CHECKED ew_status ew_importer_finish_nodes(ew_importer *importer, const ew_graph **nodes,
                                              ew_error *error);

/* Makes the graph, after which the importer can only be released. */
EW_CHECKED ew_status ew_importer_finish(ew_importer *importer, ew_graph *graph, ew_error *error);

/* Releases the importer. The graph that it made stays valid. */
EW_API void ew_importer_release(ew_importer *importer);

/* ---- Operations that importing shares with training ---- */

/* Sets `name` in `columns` to a vector of text or numbers seen as a label. Text gives an
 * EW_CATEGORY with sorted names. If every value is a number, NaN or a marker such as "NA", whole
 * numbers give one sorted by value, and others give float32 with NaN for missing. O(rows). */
EW_CHECKED ew_status ew_column_to_label(const ew_column *column, const char *name,
                                        ew_columns *columns, ew_error *error);

typedef struct {
    bool drop_edge_columns; /* and let edges be renumbered, which saves their ids' memory */
    ew_spill spill;         /* for new adjacencies and columns */
} ew_undirected_options;

/* Gives every relation whose `reverse` is not recorded the reverses that it lacks, and records it.
 * Within one node type, each edge u -> v with no v -> u gains one, with a copy of its columns,
 * after all existing edges. Between two types the reverses are the relation "rev_NAME". An
 * adjacency that lacks none is kept. O(edges) on all threads, in about 300 MB beside the result
 * and a few bytes a node; under a memory limit, each node's edges must fit. After a failure the
 * graph can only be released. */
EW_CHECKED ew_status ew_graph_make_undirected(ew_graph *graph, const ew_undirected_options *options,
                                              ew_error *error);

#ifdef __cplusplus
}
#endif
#endif
