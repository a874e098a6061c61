/* What the system is told, and asked, about memory that may lie on disk. */
#ifndef EWI_PAGING_H
#define EWI_PAGING_H

#include "base/array.h"

/* Starts reading these bytes into memory, and does not wait. */
void ewi_ask_for_bytes(const char *start, int64_t size);

/* From now on a page that is missing is read alone. */
void ewi_advise_scattered(const char *start, int64_t size);

/* Undoes that: a page that is missing is read with its neighbours, as a huge page. */
void ewi_advise_in_order(const char *start, int64_t size);

/* Makes part of a privately mapped file writable, unless that would exceed a limit on memory. */
bool ewi_allow_writes(char *start, int64_t size);

/* How often this thread has had to wait for a page from disk. */
long ewi_count_page_waits(void);

#endif
