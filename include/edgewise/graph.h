/* The one graph type: typed nodes, relations in CSC form, and columns.
 * A store, a graph in memory and a mini-batch are all an ew_graph. */
#ifndef EDGEWISE_GRAPH_H
#define EDGEWISE_GRAPH_H

#include "edgewise/base.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The most nodes of one type. */
#define EW_MAX_NODES INT32_MAX

/* ---- Strings ---- */

/* UTF-8 strings without terminators: string i is bytes[offsets[i]] up to bytes[offsets[i + 1]]. */
typedef struct {
    ew_array offsets; /* int64, one more than there are strings; absent when there are none */
    ew_array bytes;   /* uint8 */
} ew_strings;

/* How many strings there are. */
EW_API int64_t ew_strings_count(const ew_strings *strings);

/* Verifies checksums, and that the offsets rise within the bytes. O(size). */
EW_CHECKED ew_status ew_strings_check(const ew_strings *strings, ew_error *error);

/* Another reference to both arrays. */
EW_API ew_strings ew_strings_retain(const ew_strings *strings);

/* Releases both arrays. */
EW_API void ew_strings_release(ew_strings *strings);

/* ---- Columns ---- */

/* The numbers are part of the store format. */
typedef enum {
    EW_NUMBERS = 0,  /* any array; `strings`, if present, names each element of a row */
    EW_CATEGORY = 1, /* int64 indices into the class names in `strings`; -1 is missing */
    EW_TEXT = 2,     /* int64 indices into `strings`; -1 is missing */
    EW_TIME = 3,     /* int64 microseconds since 1970 UTC; INT64_MIN is missing */
    /* int32 or int64 indices of nodes; -1 is none. `strings` names their type, if the graph has
     * several, or in a graph column one type for each place on the first axis. */
    EW_NODE_INDEX = 4,
    EW_COLUMN_KIND_COUNT
} ew_column_kind;

/* Every kind keeps its rows in `values`, so that one gather serves them all. */
typedef struct {
    const char *name;
    ew_column_kind kind;
    ew_array values;
    ew_strings strings;
} ew_column;

/* Named columns in the order they were added. Where they stand in the graph declares their role. */
typedef struct {
    ew_column *items;
    int32_t count;
} ew_columns;

/* Adds a column, or replaces the one of that name. Copies the name and retains the arrays. */
EW_CHECKED ew_status ew_columns_set(ew_columns *columns, const ew_column *column, ew_error *error);

/* Finds a column and verifies the checksum of its values. It stays valid until the set changes. */
EW_CHECKED ew_status ew_columns_get(const ew_columns *columns, const char *name,
                                    const ew_column **column, ew_error *error);

/* Releases every column. */
EW_API void ew_columns_release(ew_columns *columns);

/* ---- Adjacency ---- */

/* Edges grouped by destination. Row v is positions offsets[v] up to offsets[v + 1], in edge-id
 * order. */
typedef struct {
    int64_t num_src, num_dst, num_edges;
    ew_array offsets;  /* int64, num_dst + 1 */
    ew_array indices;  /* int32: the source at each position */
    ew_array edge_ids; /* int32 or int64: the edge at each position; absent if it is the position */
} ew_csc;

/* An immutable, reference-counted CSC with the indexes that have been built on it. */
typedef struct ew_adjacency ew_adjacency;

/* Builds the CSC of the edges src[i] -> dst[i], whose ids are i and rise in a row. Both are 1-D,
 * and both int32 or both int64. O(edges + num_dst), on all threads. EW_OUT_OF_RANGE names an edge
 * with a bad end. */
EW_CHECKED ew_status ew_adjacency_from_coo(const ew_array *src, const ew_array *dst,
                                           int64_t num_src, int64_t num_dst,
                                           ew_adjacency **adjacency, ew_error *error);

/* Wraps arrays that must not change afterwards. O(1): their content is checked at first use. */
EW_CHECKED ew_status ew_adjacency_from_csc(const ew_csc *csc, ew_adjacency **adjacency,
                                           ew_error *error);

/* Another reference to the same adjacency. */
EW_API ew_adjacency *ew_adjacency_retain(ew_adjacency *adjacency);

/* Drops one reference. */
EW_API void ew_adjacency_release(ew_adjacency *adjacency);

/* The sizes and arrays. Call ew_adjacency_check before you read the arrays. */
EW_API const ew_csc *ew_adjacency_csc(const ew_adjacency *adjacency);

/* Verifies checksums and that every offset and index is in range; the same for the edge ids if
 * asked, which otherwise stay unread. O(edges) once, then O(1). */
EW_CHECKED ew_status ew_adjacency_check(ew_adjacency *adjacency, bool edge_ids, ew_error *error);

/* The same edges with the same ids, each pointing the other way. Built once in O(edges) and
 * cached: the result is borrowed from `adjacency`. */
EW_CHECKED ew_status ew_adjacency_reversed(ew_adjacency *adjacency, ew_adjacency **reversed,
                                           ew_error *error);

/* The edges in id order, as a 2 x edges array of int32 or int64: sources, then destinations. */
EW_CHECKED ew_status ew_adjacency_to_coo(ew_adjacency *adjacency, ew_dtype dtype,
                                         ew_array *edge_index, ew_error *error);

/* Each destination's number of edges, or each source's if `outgoing`, as int64. */
EW_CHECKED ew_status ew_adjacency_degrees(ew_adjacency *adjacency, bool outgoing, ew_array *degrees,
                                          ew_error *error);

/* For each destination, how many of its edges come from the source with the same index, as int64.
 */
EW_CHECKED ew_status ew_adjacency_count_loops(ew_adjacency *adjacency, ew_array *loops,
                                              ew_error *error);

/* A new adjacency without the old loops if `drop`, and with a loop for each node if `add`. The
 * edges that stay keep their order of ids, and new loops follow them in the order of nodes.
 * O(size). */
EW_CHECKED ew_status ew_adjacency_change_loops(ew_adjacency *adjacency, bool drop, bool add,
                                               ew_adjacency **changed, ew_error *error);

/* ---- Node ids ---- */

/* The users' ids of one node type, both ways. A zeroed struct means that ids are indices.
 * dictionary.h has the operations. */
typedef struct {
    ew_array numbers; /* int64 id of each node, or absent if the ids are text */
    ew_strings text;  /* text id of each node */
    ew_array slots;   /* int32 table from id to node; -1 is empty */
    bool direct;      /* slots is indexed by id - base, not by hash */
    int64_t base;
} ew_dictionary;

/* Another reference to every array. */
EW_API ew_dictionary ew_dictionary_retain(const ew_dictionary *dictionary);

/* Releases every array. */
EW_API void ew_dictionary_release(ew_dictionary *dictionary);

/* ---- Graph ---- */

typedef struct {
    const char *name;
    int64_t count;
    ew_dictionary ids;
    ew_columns columns;
    ew_array origin;     /* in a batch, int64: each node's index in the graph it was drawn from */
    ew_array hop_counts; /* in a hop-ordered batch, int64: the seeds, then each hop's new nodes */
    ew_array trees;      /* in a disjoint batch, int64: the seed whose subgraph each node is in */
} ew_node_set;

typedef struct {
    const char *name;
    int32_t src_type, dst_type; /* indices into node_sets */
    int32_t reverse; /* the relation that holds each edge's reverse (maybe this one), or -1 */
    ew_adjacency *adjacency;
    ew_columns columns; /* in edge-id order */
    ew_array origin; /* in a batch, int64: each edge's position in `drawn_from`, or else its id */
    ew_adjacency *drawn_from; /* the whole relation's adjacency, or an index of it */
    ew_array hop_counts;      /* in a hop-ordered batch, int64: each hop's edges */
} ew_relation;

/* A zeroed struct is an empty graph. The graph owns everything that it points to. */
typedef struct {
    ew_node_set *node_sets;
    ew_relation *relations;
    int32_t num_node_sets, num_relations;
    ew_columns columns; /* of the graph as a whole */
} ew_graph;

/* Appends a node type with no columns. EW_INVALID if the name is taken. */
EW_CHECKED ew_status ew_graph_add_nodes(ew_graph *graph, const char *name, int64_t count,
                                        ew_error *error);

/* Appends a relation with no columns and no known reverse. EW_INVALID if the triple is taken or
 * the adjacency's sizes are not those of the two node types. */
EW_CHECKED ew_status ew_graph_add_relation(ew_graph *graph, int32_t src_type, const char *name,
                                           int32_t dst_type, ew_adjacency *adjacency,
                                           ew_error *error);

/* Checks that every column and dictionary has the type and rows that its place requires. Reads no
 * array's content. */
EW_CHECKED ew_status ew_graph_check_shapes(const ew_graph *graph, ew_error *error);

/* Releases everything and zeroes the struct. Arrays that were retained stay valid. */
EW_API void ew_graph_release(ew_graph *graph);

#ifdef __cplusplus
}
#endif
#endif
