/* A graph as one memory-mapped file. docs/store-format.md describes the bytes. */
#ifndef EDGEWISE_STORE_H
#define EDGEWISE_STORE_H

#include "edgewise/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The format that this library writes. It reads the earlier ones too. */
#define EW_STORE_VERSION 2

/* Checks that a store could be saved at `path`: nothing is there, or a store is. Use it before
 * long work whose result goes there. */
EW_CHECKED ew_status ew_store_check_target(const char *path, ew_error *error);

/* Writes the graph atomically and durably: `path` holds the old store or the new one, whole, and
 * readers of the old one are not disturbed. Refuses to replace a file that is not a store. */
EW_CHECKED ew_status ew_store_save(const ew_graph *graph, const char *path, ew_error *error);

/* ew_store_save in two steps, so that the nodes can go to the disk while the edges are still being
 * read. Nothing shows at the path before the second step. */
typedef struct ew_store_writer ew_store_writer;

/* Writes the graph's node sets, and nothing else of it. */
EW_CHECKED ew_status ew_store_begin(const ew_graph *graph, const char *path,
                                    ew_store_writer **writer, ew_error *error);

/* Writes the relations and graph columns of a graph with those same node sets, and puts the store
 * in place. Call it once at most. */
EW_CHECKED ew_status ew_store_finish(ew_store_writer *writer, const ew_graph *graph,
                                     ew_error *error);

/* ew_store_finish, but adjacencies that were spilled give back their disk space as they are
 * written, so that the edges are not on the disk twice. Afterwards they can only be released. */
EW_CHECKED ew_status ew_store_finish_using_up(ew_store_writer *writer, const ew_graph *graph,
                                              ew_error *error);

/* Releases a writer, leaving nothing behind if it was not finished. */
EW_API void ew_store_writer_release(ew_store_writer *writer);

/* Maps a store, checking its header, catalogue and lengths in time independent of the data. Each
 * array's checksum is verified before its first use. Pages are shared between processes until
 * written to, and writes never reach the file. The mapping lasts as long as any of its arrays. */
EW_CHECKED ew_status ew_store_open(const char *path, ew_graph *graph, ew_error *error);

/* Checks every byte of a store, and that its indices, ids and strings are consistent. */
EW_CHECKED ew_status ew_store_verify(const char *path, ew_error *error);

#ifdef __cplusplus
}
#endif
#endif
