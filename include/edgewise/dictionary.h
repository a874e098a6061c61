/* Users' node ids to node indices, in bulk. The other way is a gather from the ids themselves. */
#ifndef EDGEWISE_DICTIONARY_H
#define EDGEWISE_DICTIONARY_H

#include "edgewise/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Checks every array, and that each id leads to its own node. O(nodes). */
EW_CHECKED ew_status ew_dictionary_verify(const ew_dictionary *dictionary, ew_error *error);

#ifdef __cplusplus
}
#endif
#endif
