/* The extension module edgewise._core: argument conversion and nothing else.
 * python/edgewise/_core.pyi lists what it exports. */
#ifndef EWPY_BINDING_H
#define EWPY_BINDING_H

#include <Python.h>

#include "base/array.h"
#include "edgewise/kernels.h"
#include "edgewise/remote.h"
#include "edgewise/sample.h"

/* Each file's functions, which module.c adds to the module. */
extern PyMethodDef ewpy_batch_functions[], ewpy_kernel_functions[], ewpy_neighbor_functions[];
extern PyMethodDef ewpy_array_functions[], ewpy_strings_functions[], ewpy_adjacency_functions[],
    ewpy_graph_functions[];
extern PyMethodDef ewpy_set_functions[], ewpy_subgraph_functions[], ewpy_walk_functions[];
extern PyMethodDef ewpy_dictionary_functions[], ewpy_ingest_functions[], ewpy_order_functions[],
    ewpy_query_functions[], ewpy_nebula_functions[], ewpy_remote_functions[], ewpy_cuda_functions[];

/* Runs a library call, which may use `&error`, without the GIL and with the current thread count.
 * False, with an exception set, if it failed. */
#define EWPY_RUN(call)                                                                             \
    __extension__({                                                                                \
        ew_error error = {0};                                                                      \
        PyThreadState *saved_ = ewpy_begin_work();                                                 \
        saved_ &&ewpy_end_work(saved_, call, &error);                                              \
    })

/* The same for a call too short to be worth releasing the GIL for. */
#define EWPY_CHECK(call)                                                                           \
    __extension__({                                                                                \
        ew_error error;                                                                            \
        ewpy_succeeded(call, &error);                                                              \
    })

PyThreadState *ewpy_begin_work(void);
bool ewpy_end_work(PyThreadState *saved, ew_status status, const ew_error *error);
bool ewpy_succeeded(ew_status status, const ew_error *error);

/* The `proceed` that lets Ctrl-C stop a long call. */
bool ewpy_no_signal_raised(void *unused);

/* Declares a reference that is dropped at the end of its scope. */
#define EWPY_OWNED EWI_SCOPED(ewpy_drop_at) PyObject *
void ewpy_drop_at(PyObject **object);

/* Zeroed items for a list of that size, which is -1 if it is no list. NULL with an exception set.
 */
void *ewpy_allocate(Py_ssize_t count, size_t size);

/* A list as C items. The caller releases `count` of them and frees the result, even if an exception
 * is set: the last may then be half made. */
void *ewpy_to_items(PyObject *list, size_t size, int (*convert)(PyObject *object, void *item),
                    int32_t *count);
PyObject *ewpy_from_items(const void *items, int32_t count, size_t size,
                          PyObject *(*convert)(const void *item));

/* The ewpy_to_ functions are "O&" converters, whose results the caller releases. The ewpy_from_
 * functions return new references and retain what they are given. */

/* An Array, a DLPack capsule, anything with the buffer protocol, or None for no array. */
int ewpy_to_array(PyObject *object, void *result);
PyObject *ewpy_from_array(const ew_array *array);
bool ewpy_add_array_type(PyObject *module);
PyObject *ewpy_shape_of(const ew_array *array);

/* For ew_array_adopt: drops a reference to a Python object, on any thread. */
void ewpy_drop_owner(void *owner);

/* A DLPack capsule of any device, or None. The result is borrowed from it. */
int ewpy_to_device_array(PyObject *object, void *result);

/* AttentionParts, whose arrays `to_array` converts. */
int ewpy_parse_attention(PyObject *object, int (*to_array)(PyObject *, void *),
                         ew_attention *attention);

/* (offsets, bytes) or None. */
int ewpy_to_strings(PyObject *object, void *result);
PyObject *ewpy_from_strings(const ew_strings *strings);

/* A capsule. The converter's result is borrowed from it. */
int ewpy_to_adjacency(PyObject *object, void *result);
PyObject *ewpy_from_adjacency(ew_adjacency *adjacency);

/* (adjacency, cumulative, times) or None. */
int ewpy_to_order(PyObject *object, void *result);

/* An object with `pick`, `find` and `node_counts`, or None. Release its `node_counts`. */
int ewpy_to_remote(PyObject *object, void *result);

/* A capsule, which takes over the caller's reference. The converter's result is borrowed. */
int ewpy_to_sampler(PyObject *capsule, void *result);
PyObject *ewpy_from_sampler(ew_sampler *sampler);

/* The nested tuples that _core.pyi names DictionaryParts, ColumnParts and GraphParts. */
int ewpy_to_dictionary(PyObject *object, void *result);
PyObject *ewpy_from_dictionary(const ew_dictionary *ids);
int ewpy_to_column(PyObject *object, void *column); /* release with ewi_column_release */
int ewpy_to_graph(PyObject *object, void *result);
PyObject *ewpy_from_graph(const ew_graph *graph);

#endif
