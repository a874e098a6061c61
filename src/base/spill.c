#include "base/spill.h"

#include "base/file.h"
#include "base/limit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PIECE_BYTES = 512 << 10, /* of a pass, and the most that an array keeps in memory */
    SMALLEST_STEP = 4 << 20,
    LARGEST_STEP = 256 << 20,
};

typedef struct {
    int descriptor;
    int64_t piece_bytes;
    ewi_block mapping; /* none while it is a spool's head */
    char folder[];
} spill_file;

static void close_file(void *context) {
    spill_file *file = context;
    if (file->mapping.data) munmap(file->mapping.data, file->mapping.capacity);
    close(file->descriptor);
    free(file);
}

static spill_file *file_of(const ew_array *array) {
    return ewi_array_context(array, close_file);
}

bool ewi_is_spilled(const ew_array *array) {
    return file_of(array);
}

static int64_t piece_bytes(const ew_spill *spill) {
    return spill->step_bytes ? ewi_min(spill->step_bytes, PIECE_BYTES) : PIECE_BYTES;
}

static bool belongs_in_file(const ew_spill *spill, const ew_array *array) {
    return spill->folder && (int64_t)ew_array_bytes(array) > piece_bytes(spill);
}

int64_t ewi_step_bytes(const ew_spill *spill) {
    int64_t fitting = ewi_max(ewi_limit_room() / 2, SMALLEST_STEP);
    return ewi_min(spill->step_bytes ? spill->step_bytes : fitting, LARGEST_STEP);
}

/* With no rows yet. */
static ew_status create_file(const ew_spill *spill, const ew_array *model, ew_array *array,
                             ew_error *error) {
    size_t size = strlen(spill->folder) + 1;
    spill_file *file = ewi_calloc(1, sizeof *file + size, error);
    if (!file) return EW_NO_MEMORY;
    memcpy(file->folder, spill->folder, size);
    file->piece_bytes = piece_bytes(spill);
    ew_status status = ewi_open_unnamed(spill->folder, &file->descriptor, error);
    if (status != EW_OK) {
        free(file);
        return status;
    }
    *array = *model;
    array->data = NULL;
    array->shape[0] = 0;
    return ew_array_adopt(array, close_file, file, error);
}

static ew_status map_file(ew_array *array, ew_error *error) {
    spill_file *file = file_of(array);
    size_t size = ew_array_bytes(array);
    void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file->descriptor, 0);
    if (data == MAP_FAILED) return EWI_FAIL_IO(error, "cannot map a file in %s", file->folder);
    file->mapping = (ewi_block){array->data = data, size};
    return EW_OK;
}

ew_status ewi_spill_check(const ew_spill *spill, ew_error *error) {
    if (spill->memory_limit < 0 || spill->step_bytes < 0)
        return EWI_FAIL(error, EW_INVALID, "a memory limit or step cannot be %" PRId64 " bytes",
                        ewi_min(spill->memory_limit, spill->step_bytes));
    if (spill->memory_limit && !spill->folder)
        return EWI_FAIL(error, EW_INVALID, "a memory limit needs a folder to spill to");
    EWI_SCOPED_ARRAY(trial);
    return spill->folder ? create_file(spill, &(ew_array){0}, &trial, error) : EW_OK;
}

ew_status ewi_spillable_like(const ew_spill *spill, const ew_array *model, int64_t rows,
                             ew_array *array, ew_error *error) {
    ew_array shaped = *model;
    shaped.shape[0] = rows;
    if (!belongs_in_file(spill, &shaped)) return ewi_array_like(model, rows, array, error);
    EWI_SCOPED_ARRAY(made);
    EWI_TRY(create_file(spill, &shaped, &made, error));
    made.shape[0] = rows;
    EWI_TRY(map_file(&made, error));
    *array = ewi_move(&made);
    return EW_OK;
}

ew_status ewi_array_spill(const ew_spill *spill, ew_array *array, ew_error *error) {
    if (!belongs_in_file(spill, array)) return EW_OK;
    EWI_SCOPED_ARRAY(spilled);
    EWI_TRY(ewi_spillable_like(spill, array, array->shape[0], &spilled, error));
    EWI_TRY(ewi_rows_save(&spilled, 0, array, error));
    ew_array_release(array);
    *array = ewi_move(&spilled);
    return EW_OK;
}

ew_array ewi_rows_view(const ew_array *whole, int64_t first, int64_t count) {
    ew_array view = *whole;
    if (view.data) view.data = (char *)view.data + first * ewi_row_bytes(whole);
    view.shape[0] = count;
    return view;
}

static int64_t offset_of(const spill_file *file, const ew_array *whole, int64_t row) {
    return (int64_t)((uintptr_t)whole->data - (uintptr_t)file->mapping.data) +
           row * ewi_row_bytes(whole);
}

static ew_status transfer(const spill_file *file, bool writing, int64_t offset,
                          const ew_array *piece, ew_error *error) {
    char *at = piece->data;
    for (size_t left = ew_array_bytes(piece); left;) {
        ssize_t moved = writing ? pwrite(file->descriptor, at, left, offset)
                                : pread(file->descriptor, at, left, offset);
        if (moved < 0 && errno == EINTR) continue;
        if (moved == 0) errno = EIO;
        if (moved <= 0)
            return EWI_FAIL_IO(error, "cannot %s in %s", writing ? "write" : "read", file->folder);
        at += moved;
        offset += moved;
        left -= (size_t)moved;
    }
    return EW_OK;
}

ew_status ewi_rows_blank(const ew_array *whole, int64_t first, int64_t count, ew_array *piece,
                         ew_error *error) {
    ew_array_release(piece);
    if (file_of(whole)) return ewi_array_like(whole, count, piece, error);
    ew_array view = ewi_rows_view(whole, first, count);
    *piece = ew_array_retain(&view);
    return EW_OK;
}

ew_status ewi_rows_load(const ew_array *whole, int64_t first, int64_t count, ew_array *piece,
                        ew_error *error) {
    const spill_file *file = file_of(whole);
    EWI_TRY(ewi_rows_blank(whole, first, count, piece, error));
    return file ? transfer(file, false, offset_of(file, whole, first), piece, error) : EW_OK;
}

ew_status ewi_rows_save(const ew_array *whole, int64_t first, const ew_array *piece,
                        ew_error *error) {
    const spill_file *file = file_of(whole);
    if (file) return transfer(file, true, offset_of(file, whole, first), piece, error);
    void *place = ewi_rows_view(whole, first, 0).data;
    size_t size = ew_array_bytes(piece);
    if (place && piece->data && place != piece->data) memcpy(place, piece->data, size);
    return EW_OK;
}

void ewi_rows_discard(const ew_array *whole, int64_t first, int64_t count) {
#ifdef FALLOC_FL_PUNCH_HOLE
    const spill_file *file = file_of(whole);
    if (file)
        (void)!fallocate(file->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                         offset_of(file, whole, first), count * ewi_row_bytes(whole));
#else
    (void)whole, (void)first, (void)count;
#endif
}

static int64_t rows_in_piece(const ew_array *array) {
    const spill_file *file = array ? file_of(array) : NULL;
    return file ? ewi_max(file->piece_bytes / ewi_row_bytes(array), 1) : INT64_MAX;
}

static ew_status advance(ewi_pass *pass, ew_error *error) {
    const ew_array *from = pass->from, *to = pass->to;
    if (!from && !to) return EW_OK;
    if (to && pass->count) EWI_TRY(ewi_rows_save(to, pass->first, &pass->out, error));
    ewi_pass_release(pass);
    pass->first += pass->count;
    pass->count = ewi_min((from ? from : to)->shape[0] - pass->first,
                          ewi_min(rows_in_piece(from), rows_in_piece(to)));
    if (!pass->count) return EW_OK;
    if (from) EWI_TRY(ewi_rows_load(from, pass->first, pass->count, &pass->in, error));
    if (to == from) pass->out = ew_array_retain(&pass->in);
    if (to == from || !to) return EW_OK;
    return ewi_rows_blank(to, pass->first, pass->count, &pass->out, error);
}

bool ewi_pass_next(ewi_pass *pass, ew_error *error) {
    pass->status = advance(pass, error);
    return pass->status == EW_OK && pass->count;
}

void ewi_pass_release(ewi_pass *pass) {
    ew_array_release(&pass->in);
    ew_array_release(&pass->out);
}

ew_status ewi_rows_copy(const ew_array *from, const ew_array *to, ew_error *error) {
    EWI_PASS(pass, from, NULL);
    while (ewi_pass_next(&pass, error))
        EWI_TRY(ewi_rows_save(to, pass.first, &pass.in, error));
    return pass.status;
}

static ew_status empty_tail(ewi_spool *spool, ew_error *error) {
    EWI_TRY(ewi_rows_save(&spool->head, spool->head.shape[0], &spool->tail, error));
    spool->head.shape[0] += spool->tail.shape[0];
    ew_array_release(&spool->tail);
    return ewi_array_like(&spool->head, 0, &spool->tail, error);
}

ew_status ewi_spool_flush(ewi_spool *spool, const ew_spill *spill, ew_error *error) {
    if (!belongs_in_file(spill, &spool->tail)) return EW_OK;
    if (!ewi_present(&spool->head)) EWI_TRY(create_file(spill, &spool->tail, &spool->head, error));
    return empty_tail(spool, error);
}

ew_status ewi_spool_finish(ewi_spool *spool, ew_array *whole, ew_error *error) {
    bool spilled = ewi_present(&spool->head);
    if (spilled) {
        EWI_TRY(empty_tail(spool, error));
        EWI_TRY(map_file(&spool->head, error));
    }
    *whole = ewi_move(spilled ? &spool->head : &spool->tail);
    return EW_OK;
}

void ewi_spool_release(ewi_spool *spool) {
    ew_array_release(&spool->head);
    ew_array_release(&spool->tail);
}
