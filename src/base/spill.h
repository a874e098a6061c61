/* Arrays that lie in unnamed files, and ways to work on any array a piece at a time.
 *
 * A piece of an array in memory is a view, so code that is written for pieces costs nothing extra
 * there. A piece of a spilled array is a copy, read and written by system calls: a full disk is
 * then an error and never a signal, and no page of the file counts as resident. Its `data` is a
 * mapping, for those who get the finished array. */
#ifndef EWI_SPILL_H
#define EWI_SPILL_H

#include "base/array.h"

/* Checks the settings, and that the folder can be written in. */
ew_status ewi_spill_check(const ew_spill *spill, ew_error *error);

/* The bytes that one step of a sort may use now. */
int64_t ewi_step_bytes(const ew_spill *spill);

bool ewi_is_spilled(const ew_array *array);

/* ewi_array_like, but in a file if there is a folder and the array is not small. */
ew_status ewi_spillable_like(const ew_spill *spill, const ew_array *model, int64_t rows,
                             ew_array *array, ew_error *error);

static inline ew_status ewi_spillable_vector(const ew_spill *spill, ew_dtype dtype, int64_t length,
                                             ew_array *vector, ew_error *error) {
    return ewi_spillable_like(spill, &(ew_array){.dtype = dtype, .ndim = 1}, length, vector, error);
}

/* Moves an array to a file on the same terms. */
ew_status ewi_array_spill(const ew_spill *spill, ew_array *array, ew_error *error);

/* Some rows where they are, borrowed. */
ew_array ewi_rows_view(const ew_array *whole, int64_t first, int64_t count);

/* Some rows in memory: with their content, or to be written. Either replaces what `piece` held. */
ew_status ewi_rows_load(const ew_array *whole, int64_t first, int64_t count, ew_array *piece,
                        ew_error *error);
ew_status ewi_rows_blank(const ew_array *whole, int64_t first, int64_t count, ew_array *piece,
                         ew_error *error);

/* Puts rows from memory in their place, unless they are a view of it. */
ew_status ewi_rows_save(const ew_array *whole, int64_t first, const ew_array *piece,
                        ew_error *error);

/* Gives back the disk space of rows that nobody will read again, where the file system can. */
void ewi_rows_discard(const ew_array *whole, int64_t first, int64_t count);

/* A walk through the rows of `from` that writes those of `to`. They may be one array, or either
 * NULL. If neither is spilled, the whole is one piece. */
typedef struct {
    const ew_array *from, *to;
    int64_t first, count;
    ew_array in, out;
    ew_status status; /* to be returned after the last piece */
} ewi_pass;

#define EWI_PASS(name, from, to) EWI_SCOPED(ewi_pass_release) ewi_pass name = {from, to}

/* Saves `out` and moves on. False at the end, or after a failure. */
bool ewi_pass_next(ewi_pass *pass, ew_error *error);
void ewi_pass_release(ewi_pass *pass);

/* Copies all of `from` to the first rows of `to`. */
ew_status ewi_rows_copy(const ew_array *from, const ew_array *to, ew_error *error);

/* An array that grows at its end, and whose earlier rows can go to a file. */
typedef struct {
    ew_array head; /* spilled, or absent */
    ew_array tail; /* in memory, for ewi_array_reserve */
} ewi_spool;

static inline int64_t ewi_spool_rows(const ewi_spool *spool) {
    return spool->head.shape[0] + spool->tail.shape[0];
}

/* Empties the tail into the head, if there is a folder and the tail is not small. */
ew_status ewi_spool_flush(ewi_spool *spool, const ew_spill *spill, ew_error *error);

/* Hands all its rows over as one array. */
ew_status ewi_spool_finish(ewi_spool *spool, ew_array *whole, ew_error *error);

void ewi_spool_release(ewi_spool *spool);

#endif
