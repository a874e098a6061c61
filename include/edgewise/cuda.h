/* The kernels of kernels.h on an NVIDIA GPU, with the same operands, checks and rules.
 *
 * Building needs no CUDA. The driver and NVRTC are loaded when a GPU is opened, and each kernel is
 * compiled for its types and settings on first use. Arrays lie in the GPU's memory, which the
 * caller allocates and copies to. A call queues its work and returns without waiting for it.
 * Results are the same on every run. */
#ifndef EDGEWISE_CUDA_H
#define EDGEWISE_CUDA_H

#include "edgewise/kernels.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One GPU's primary context, and the kernels that have been loaded into it. */
typedef struct ew_cuda ew_cuda;

typedef struct {
    const char *driver, *compiler; /* for dlopen, such as "libcuda.so.1" and "libnvrtc.so.13" */
    const char *cache_folder;      /* optional: keeps compiled kernels, if it can be written to */
    int device;
} ew_cuda_options;

/* EW_DEVICE if a library or that GPU is missing. */
EW_CHECKED ew_status ew_cuda_open(const ew_cuda_options *options, ew_cuda **gpu, ew_error *error);

/* Call it when none of its kernels is still running. */
EW_API void ew_cuda_close(ew_cuda *gpu);

typedef struct {
    /* Gives an array that has its type and shape memory aligned to 16 bytes, and adopts that. */
    ew_status (*allocate)(void *context, ew_array *array, ew_error *error);
    void *context;
} ew_allocator;

/* Where work goes. Scratch arrays are released while their kernels are still queued, so the
 * allocator must reuse memory in the stream's order. */
typedef struct {
    ew_cuda *gpu;
    void *stream; /* a CUstream */
    ew_allocator allocator;
} ew_cuda_queue;

/* An adjacency and its plan in one block of bytes. */
typedef struct {
    int64_t num_src, num_dst, num_edges, num_hubs, num_pieces;
    bool has_edge_ids;
    ew_array bytes;
} ew_cuda_adjacency;

/* Checks an adjacency of fewer than 2^32 - 1 edges, and gives its counts and the shape of `bytes`,
 * which have no memory yet. Their number is a multiple of 256, so that several can lie in a row. */
EW_CHECKED ew_status ew_cuda_measure(ew_adjacency *adjacency, ew_cuda_adjacency *packed,
                                     ew_error *error);

/* Fills the host memory that `bytes` has since been given. Replace that by a copy on the GPU before
 * using it. O(nodes + edges). With `by_community`, the rows of a square adjacency are ordered so
 * that neighbours' features stay in cache, which takes far longer and changes no result. */
EW_CHECKED ew_status ew_cuda_pack(ew_adjacency *adjacency, bool by_community,
                                  const ew_cuda_adjacency *packed, ew_error *error);

typedef struct {
    ew_op op;
    ew_array lhs, rhs;
    /* Optional, with the shape of lhs, which is not broadcast: winners from ew_cuda_gspmm. An
     * element of a message is 0 unless its edge is the winner there. This makes the gradients of
     * max and min. */
    ew_array mask;
} ew_cuda_message;

/* ew_gspmm. `winners` are edge ids, to be read as unsigned. */
EW_CHECKED ew_status ew_cuda_gspmm(const ew_cuda_queue *queue, const ew_cuda_adjacency *adjacency,
                                   const ew_cuda_message *message, ew_reduction reduction,
                                   ew_array *out, ew_array *winners, ew_error *error);

/* What a GraphSAGE layer's weights multiply: each destination's reduction of its sources' rows of a
 * matrix, and after it the destination's own row. The leading sources are the destinations. `rows`
 * may be absent, or has each source's int64 row in the table; its values are not checked. */
EW_CHECKED ew_status ew_cuda_sage_inputs(const ew_cuda_queue *queue,
                                         const ew_cuda_adjacency *adjacency, const ew_array *table,
                                         const ew_array *rows, ew_reduction reduction,
                                         ew_array *inputs, ew_error *error);

/* The table's gradient, for a sum or a mean with no `rows`. */
EW_CHECKED ew_status ew_cuda_sage_gradient(const ew_cuda_queue *queue,
                                           const ew_cuda_adjacency *adjacency,
                                           const ew_cuda_adjacency *reversed,
                                           const ew_array *grad_inputs, ew_reduction reduction,
                                           ew_array *grad_table, ew_error *error);

/* ew_gsddmm. */
EW_CHECKED ew_status ew_cuda_gsddmm(const ew_cuda_queue *queue, const ew_cuda_adjacency *adjacency,
                                    const ew_cuda_message *message, ew_target lhs_target,
                                    ew_target rhs_target, ew_array *out, ew_error *error);

/* ew_edge_softmax of `in`; or given `probabilities`, ew_edge_softmax_backward of it. */
EW_CHECKED ew_status ew_cuda_edge_softmax(const ew_cuda_queue *queue,
                                          const ew_cuda_adjacency *adjacency, const ew_array *in,
                                          const ew_array *probabilities, ew_array *out,
                                          ew_error *error);

/* ew_attention_forward. Any loops have to be in the adjacency, so `self_loops` must be false. */
EW_CHECKED ew_status ew_cuda_attention_forward(const ew_cuda_queue *queue,
                                               const ew_cuda_adjacency *adjacency,
                                               const ew_attention *attention, ew_array *out,
                                               ew_array *log_sums, ew_error *error);

/* ew_attention_backward, which also needs the reversed adjacency. */
EW_CHECKED ew_status ew_cuda_attention_backward(const ew_cuda_queue *queue,
                                                const ew_cuda_adjacency *adjacency,
                                                const ew_cuda_adjacency *reversed,
                                                const ew_attention *attention, const ew_array *out,
                                                const ew_array *log_sums, const ew_array *grad_out,
                                                ew_attention_operands *gradients, ew_error *error);

#ifdef __cplusplus
}
#endif
#endif
