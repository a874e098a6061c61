/* Users' node ids to node indices, in bulk. The other way is a gather from the ids themselves.
 *
 * An id is a string or an int64, and a number is the same id as its canonical decimal spelling:
 * 7 is "7", but not "007", "+7" or "7.0". */
#ifndef EDGEWISE_DICTIONARY_H
#define EDGEWISE_DICTIONARY_H

#include "edgewise/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The dictionary in which node i has the i-th id of an int64 vector. O(ids).
 * EW_INVALID names an id that occurs twice. */
EW_CHECKED ew_status ew_dictionary_from_numbers(const ew_array *ids, ew_dictionary *dictionary,
                                                ew_error *error);

/* The same for strings. If all of them spell numbers, the dictionary holds numbers. */
EW_CHECKED ew_status ew_dictionary_from_text(const ew_strings *ids, ew_dictionary *dictionary,
                                             ew_error *error);

/* The node of each id in an int64 vector, or -1, as an int64 vector. `count` is the number of
 * nodes, which a zeroed dictionary does not know. O(ids) on all threads, once the dictionary's
 * checksums have been verified. */
EW_CHECKED ew_status ew_dictionary_find_numbers(const ew_dictionary *dictionary, int64_t count,
                                                const ew_array *ids, ew_array *nodes,
                                                ew_error *error);

/* The same for strings. */
EW_CHECKED ew_status ew_dictionary_find_text(const ew_dictionary *dictionary, int64_t count,
                                             const ew_strings *ids, ew_array *nodes,
                                             ew_error *error);

/* Checks every array, and that each id leads to its own node. O(nodes). */
EW_CHECKED ew_status ew_dictionary_verify(const ew_dictionary *dictionary, ew_error *error);

#ifdef __cplusplus
}
#endif
#endif
