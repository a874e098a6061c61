/* What text spells. No function here depends on the locale, but for strptime's month names. */
#ifndef EWI_TEXT_H
#define EWI_TEXT_H

#include "ingest/cells.h"

/* Whether the text is one of the lower-case words in a list such as "yes no", in any case. */
bool ewi_is_one_of(ewi_id text, const char *words);

/* Whether it is empty or a usual way to write "no number", such as NA. */
bool ewi_spells_missing(ewi_id text);

/* A decimal number or an infinity, within two units in a double's last place. */
bool ewi_parse_real(ewi_id text, char point, double *real);

/* The same, or 1 and 0 for true and false, or NaN for a missing value. */
bool ewi_parse_feature(ewi_id text, char point, float *value);

/* The length of a list such as "[1, 2]" or "[1 2]", or -1. Writes up to `room` of its values. */
int64_t ewi_parse_list(ewi_id text, float *values, int64_t room);

/* A time in ISO 8601 or, if that is not NULL, in strptime's `format`. UTC unless it says. */
bool ewi_parse_time(ewi_id text, const char *format, int64_t *microseconds);

#endif
