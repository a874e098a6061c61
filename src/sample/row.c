/* Draws by weight are repeated until they miss what is taken. A row in order of weight has its
 * heaviest edges last, and taken ones are cut off that end, so no taken edge outweighs all the
 * rest. */
#include "sample/row.h"

enum { TOGETHER = 8, MOST_FUTILE_ROUNDS = 16 };

/* Several searches in step, since each waits on its own loads. */
EWI_INLINE void draw_together(const double *sums, int64_t degree, uint64_t *stream,
                              int64_t *ranks) {
    double targets[TOGETHER];
    for (int draw = 0; draw < TOGETHER; draw++) {
        targets[draw] = ewi_random_fraction(stream) * sums[degree - 1];
        ranks[draw] = 0;
    }
    for (int64_t count = degree; count > 1; count -= count / 2)
        for (int draw = 0; draw < TOGETHER; draw++)
            ranks[draw] +=
                count / 2 & -(int64_t)(sums[ranks[draw] + count / 2 - 1] <= targets[draw]);
}

/* For rows in order of time, whose heavy edges can lie anywhere. The last edge is not taken. */
static int64_t draw_untaken(const double *sums, int64_t degree, const uint64_t *taken,
                            uint64_t *stream) {
    int64_t choice = degree - 1;
    double total = 0;
    for (int64_t rank = 0; rank < degree; rank++) {
        double weight = ewi_bit_at(taken, rank) ? 0 : ewi_weight_at(sums, rank);
        total += weight;
        if (ewi_random_fraction(stream) * total < weight) choice = rank;
    }
    return choice;
}

void ewi_draw_by_weight(const ewi_row_rule *rule, ewi_span row, int64_t wanted, uint64_t stream,
                        int64_t *out) {
    const double *sums = rule->sums + row.start;
    uint64_t *taken = rule->taken;
    int64_t count = 0, degree = row.degree, futile = 0, ranks[TOGETHER];
    while (count < wanted) {
        int64_t before = count;
        draw_together(sums, degree, &stream, ranks);
        if (futile >= MOST_FUTILE_ROUNDS) ranks[0] = draw_untaken(sums, degree, taken, &stream);
        for (int draw = 0; draw < TOGETHER && count < wanted; draw++) {
            out[count] = row.start + ranks[draw];
            count += rule->replace || !ewi_bit_at(taken, ranks[draw]);
            ewi_set_bit(taken, ranks[draw]);
        }
        futile = count > before ? 0 : futile + 1;
        while (!rule->replace && ewi_bit_at(taken, degree - 1))
            degree--;
    }
    ewi_clear_taken(taken, row, out, wanted);
}
