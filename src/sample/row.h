/* Drawing some of one node's edges. Subsets come from Floyd's algorithm (Bentley, "A sample of
 * brilliance", 1987): one random number for each edge, whatever the degree. */
#ifndef EWI_ROW_H
#define EWI_ROW_H

#include "base/bits.h"
#include "sample/weights.h"

typedef struct {
    int64_t start, degree;
} ewi_span;

typedef struct {
    bool replace, takes_first, takes_last;
    const double *sums; /* optional: the running sum of the weights, by position */
    uint64_t *taken;    /* a bit for each edge of a row, all zero before and after a draw */
} ewi_row_rule;

/* `condition ? yes : no` for a condition of 0 or 1, in a form that compilers make no branch of. */
EWI_INLINE int64_t ewi_choose(int64_t condition, int64_t yes, int64_t no) {
    return no ^ ((yes ^ no) & -condition);
}

EWI_INLINE void ewi_clear_taken(uint64_t *taken, ewi_span row, const int64_t *positions,
                                int64_t count) {
    for (int64_t at = 0; at < count; at++)
        taken[(uint64_t)(positions[at] - row.start) / EWI_WORD_BITS] = 0;
}

EWI_INLINE void ewi_draw_from_few(ewi_span row, int64_t wanted, uint64_t stream,
                                  int64_t *restrict out) {
    uint64_t taken = 0;
    for (int64_t newest = row.degree - wanted; newest < row.degree; newest++) {
        int64_t choice = ewi_random_below(&stream, newest + 1);
        choice = ewi_choose((int64_t)(taken >> choice & 1), newest, choice);
        taken |= UINT64_C(1) << choice;
        *out++ = row.start + choice;
    }
}

EWI_INLINE void ewi_draw_from_many(ewi_span row, int64_t wanted, uint64_t stream,
                                   uint64_t *restrict taken, int64_t *restrict out) {
    for (int64_t at = 0; at < wanted; at++) {
        int64_t newest = row.degree - wanted + at, choice = ewi_random_below(&stream, newest + 1);
        choice = ewi_choose(ewi_bit_at(taken, choice), newest, choice);
        ewi_set_bit(taken, choice);
        out[at] = row.start + choice;
    }
    ewi_clear_taken(taken, row, out, wanted);
}

/* Each in turn is drawn in proportion to its weight, from those that are left unless `replace`. */
void ewi_draw_by_weight(const ewi_row_rule *rule, ewi_span row, int64_t wanted, uint64_t stream,
                        int64_t *out);

/* Writes `wanted` positions. Without `replace`, they are at most the degree. */
EWI_INLINE void ewi_draw_row(const ewi_row_rule *rule, ewi_span row, int64_t wanted,
                             uint64_t stream, int64_t *restrict out) {
    if (!rule->replace && (wanted == row.degree || rule->takes_first || rule->takes_last)) {
        int64_t first = row.start + (rule->takes_first ? 0 : row.degree - wanted);
        for (int64_t edge = 0; edge < wanted; edge++)
            out[edge] = first + edge;
    } else if (rule->sums) {
        ewi_draw_by_weight(rule, row, wanted, stream, out);
    } else if (rule->replace) {
        for (int64_t draw = 0; draw < wanted; draw++)
            out[draw] = row.start + ewi_random_below(&stream, row.degree);
    } else if (row.degree <= EWI_WORD_BITS) {
        ewi_draw_from_few(row, wanted, stream, out);
    } else {
        ewi_draw_from_many(row, wanted, stream, rule->taken, out);
    }
}

#endif
