/* An edge's message, op(lhs, rhs), one chunk of a run at a time. */
#ifndef EWI_MESSAGE_H
#define EWI_MESSAGE_H

#include "kernels/cpu/functions.h"

/* The two common messages have loops of their own. The rest decide inside the loop. */
typedef enum { COPIED, SCALED, GENERAL } message_form;

typedef struct {
    const element *data;
    const int64_t *rows;
    int64_t stride;
    bool spread;
} reader;

typedef struct {
    int op;
    reader lhs, rhs, extra;
    real slope;
} messages;

EWI_INLINE message_form form_of(int op, ewi_operand lhs, ewi_operand rhs) {
    if (op == EW_COPY_LHS) return COPIED;
    return op == EW_MUL && !lhs.spread && (rhs.spread || rhs.stride == 1) ? SCALED : GENERAL;
}

EWI_INLINE reader reader_of(ewi_operand operand, const ewi_tile *tile, int64_t start) {
    return (reader){(const element *)operand.data + (operand.spread ? 0 : start),
                    tile->lists[operand.list], operand.stride, operand.spread};
}

EWI_INLINE const element *run_of(reader from, int64_t edge) {
    return from.data + from.rows[edge] * from.stride;
}

EWI_INLINE void prefetch_operand(reader from, bool spread, int64_t edge, chunk part,
                                 int64_t vectors) {
    if (spread)
        __builtin_prefetch(run_of(from, edge));
    else
        prefetch_chunk(run_of(from, edge), part, vectors);
}

EWI_INLINE void prefetch_message(const messages *source, message_form form, int64_t edge,
                                 chunk part, int64_t vectors) {
    prefetch_operand(source->lhs, form == GENERAL && source->lhs.spread, edge, part, vectors);
    if (form != COPIED)
        prefetch_operand(source->rhs, form == SCALED || source->rhs.spread, edge, part, vectors);
}

EWI_INLINE void read_operand(reader from, bool spread, int64_t edge, chunk part, int64_t vectors,
                             vec *values) {
    const element *run = run_of(from, edge);
    if (spread) {
        EACH(at, vectors) {
            values[at] = load_spread(run);
        }
    } else {
        EACH(at, vectors) {
            values[at] = load(run + place_in(part, at, vectors));
        }
    }
}

EWI_INLINE void read_message(const messages *source, message_form form, int64_t edge, chunk part,
                             int64_t vectors, vec *values) {
    vec others[MOST_VECTORS];
    read_operand(source->lhs, form == GENERAL && source->lhs.spread, edge, part, vectors, values);
    if (form == COPIED) return;
    read_operand(source->rhs, form == SCALED || source->rhs.spread, edge, part, vectors, others);
    if (form == SCALED || source->op == EW_MUL) {
        EACH(at, vectors) {
            values[at] *= others[at];
        }
    } else if (source->op == EW_ADD) {
        EACH(at, vectors) {
            values[at] += others[at];
        }
    } else if (source->op == EW_SUB) {
        EACH(at, vectors) {
            values[at] -= others[at];
        }
    } else if (source->op == EW_DIV || !source->extra.data) {
        EACH(at, vectors) {
            values[at] /= others[at];
        }
    } else {
        const element *extra = run_of(source->extra, edge);
        EACH(at, vectors) {
            vec sum = values[at] + load(extra + place_in(part, at, vectors));
            values[at] = others[at] * leaky_slope(sum, source->slope);
        }
    }
}

/* The messages of a chunk, with the first of them on their way. */
EWI_INLINE messages start_chunk(const ewi_message_args *args, const ewi_tile *tile,
                                message_form form, chunk part, int64_t vectors) {
    messages source = {args->op, reader_of(args->lhs, tile, part.start),
                       reader_of(args->rhs, tile, part.start), .slope = (real)args->slope};
    if (form == GENERAL && args->extra.data)
        source.extra = reader_of(args->extra, tile, part.start);
    for (int64_t edge = 0; edge < edges_ahead(vectors); edge++)
        prefetch_message(&source, form, edge, part, vectors);
    return source;
}

#endif
