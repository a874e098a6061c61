#include "ingest/text.h"

#include <math.h>
#include <string.h>
#include <time.h>

enum { EXACT_POWERS = 22, MANTISSA_DIGITS = 19, LARGEST_EXPONENT = 9999, LONGEST_TIME = 64 };

static char lower(char letter) {
    return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

EWI_INLINE bool is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

bool ewi_is_one_of(ewi_id text, const char *words) {
    for (int64_t size; *words; words += size + (words[size] == ' ')) {
        size = (int64_t)strcspn(words, " ");
        int64_t same = 0;
        while (size == text.value && same < size && lower(text.text[same]) == words[same])
            same++;
        if (same == size) return true;
    }
    return false;
}

bool ewi_spells_missing(ewi_id text) {
    return !text.value || ewi_is_one_of(text, "na n/a nan -nan null none nil #n/a <na> \\n ? - .");
}

static double times_power_of_ten(double value, int64_t exponent) {
    static const double powers[EXACT_POWERS + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (exponent < -EXACT_POWERS || exponent > EXACT_POWERS)
        return value == 0 ? 0 : value * pow(10, (double)exponent);
    return exponent <= 0 ? value / powers[-exponent] : value * powers[exponent];
}

/* From just after the letter e. */
static bool parse_exponent(const char *at, const char *end, int64_t *exponent) {
    bool negative = at < end && *at == '-';
    at += at < end && (negative || *at == '+');
    int64_t magnitude = 0;
    if (at == end) return false;
    for (; at < end && is_digit(*at); at++)
        magnitude = ewi_min(magnitude * 10 + (*at - '0'), LARGEST_EXPONENT);
    *exponent += negative ? -magnitude : magnitude;
    return at == end;
}

/* The leading significant digits of a number that has too many, and how many were dropped. */
static uint64_t leading_digits(const char *at, const char *end, int64_t *dropped) {
    uint64_t mantissa = 0;
    for (int taken = 0; at < end; at++) {
        if (!is_digit(*at)) continue;
        if (taken < MANTISSA_DIGITS)
            mantissa = mantissa * 10 + (uint64_t)(*at - '0');
        else
            ++*dropped;
        taken += mantissa && taken < MANTISSA_DIGITS;
    }
    return mantissa;
}

EWI_INLINE const char *take_digits(const char *at, const char *end, uint64_t *mantissa) {
    for (; at < end && is_digit(*at); at++)
        *mantissa = *mantissa * 10 + (uint64_t)(*at - '0');
    return at;
}

bool ewi_parse_real(ewi_id text, char point, double *real) {
    if (!text.value) return false;
    bool negative = *text.text == '-';
    const char *end = text.text + text.value, *start = text.text + (negative | (*text.text == '+'));
    uint64_t mantissa = 0;
    const char *at = take_digits(start, end, &mantissa);
    int64_t digits = at - start, exponent = 0;
    if (at < end && *at == point) {
        const char *fraction = at + 1;
        at = take_digits(fraction, end, &mantissa);
        exponent = fraction - at;
        digits -= exponent;
    }
    double sign = 1 - 2 * negative;
    if (!digits) {
        *real = sign * INFINITY;
        return ewi_is_one_of((ewi_id){start, end - start}, "inf infinity");
    }
    if (digits > MANTISSA_DIGITS) mantissa = leading_digits(start, at, &exponent);
    if (at < end && (lower(*at) != 'e' || !parse_exponent(at + 1, end, &exponent))) return false;
    *real = sign * times_power_of_ten((double)mantissa, exponent);
    return true;
}

bool ewi_parse_feature(ewi_id text, char point, float *value) {
    double real;
    if (ewi_parse_real(text, point, &real))
        *value = (float)real;
    else if (ewi_spells_missing(text))
        *value = NAN;
    else if (ewi_is_one_of(text, "true false"))
        *value = lower(text.text[0]) == 't' ? 1.0F : 0.0F;
    else
        return false;
    return true;
}

int64_t ewi_parse_list(ewi_id text, float *values, int64_t room) {
    if (text.value < 2 || text.text[0] != '[' || text.text[text.value - 1] != ']') return -1;
    ewi_id rest = ewi_trimmed((ewi_id){text.text + 1, text.value - 2});
    int64_t count = 0;
    for (; rest.value; count++) {
        int64_t size = 0;
        while (size < rest.value && rest.text[size] != ',' && !ewi_is_space(rest.text[size]))
            size++;
        float value;
        int64_t quoted = size >= 2 && rest.text[0] == '"' && rest.text[size - 1] == '"';
        if (!ewi_parse_feature((ewi_id){rest.text + quoted, size - 2 * quoted}, '.', &value))
            return -1;
        if (count < room) values[count] = value;
        rest = ewi_trimmed((ewi_id){rest.text + size, rest.value - size});
        if (rest.value && *rest.text == ',')
            rest = ewi_trimmed((ewi_id){rest.text + 1, rest.value - 1});
    }
    return count;
}

/* Takes one of the `separators`, unless that is NULL, and then exactly `digits` digits. */
static bool take_field(const char **at, const char *separators, int digits, int *value) {
    if (separators && (!**at || !strchr(separators, **at))) return false;
    const char *next = *at + (separators != NULL);
    int number = 0;
    for (; digits--; next++) {
        if (!is_digit(*next)) return false;
        number = number * 10 + (*next - '0');
    }
    *value = number;
    *at = next;
    return true;
}

/* Returns what is left of the text, or NULL, as strptime does. */
static const char *take_iso_time(const char *at, struct tm *parts, int64_t *fraction) {
    if (!take_field(&at, NULL, 4, &parts->tm_year) || !take_field(&at, "-/", 2, &parts->tm_mon) ||
        !take_field(&at, "-/", 2, &parts->tm_mday))
        return NULL;
    parts->tm_year -= 1900;
    parts->tm_mon--;
    if (!take_field(&at, "T ", 2, &parts->tm_hour)) return at;
    if (!take_field(&at, ":", 2, &parts->tm_min)) return NULL;
    if (take_field(&at, ":", 2, &parts->tm_sec) && *at == '.')
        for (int64_t unit = 100000; is_digit(*++at); unit /= 10)
            *fraction += unit * (*at - '0');
    at += *at == ' ';
    if (strcmp(at, "Z") == 0 || strcmp(at, "UTC") == 0) return "";
    int sign = *at == '-' ? -1 : 1, hours = 0, minutes = 0;
    if (take_field(&at, "+-", 2, &hours) && !take_field(&at, ":", 2, &minutes))
        take_field(&at, NULL, 2, &minutes);
    parts->tm_gmtoff = sign * (hours * 60L + minutes) * 60;
    return at;
}

/* strptime would take 1/2/24 for the year 24, and the day number 45311 for 4531-1-1 as %Y%m%d. */
static bool fits_format(const char *text, const char *format, struct tm *parts) {
    const char *rest = strptime(text, format, parts);
    if (!rest || *rest || parts->tm_year < 100 - 1900) return false;
    char spelled[LONGEST_TIME];
    size_t digits = strspn(text, "0123456789");
    return text[digits] || strftime(spelled, sizeof spelled, format, parts) == digits;
}

bool ewi_parse_time(ewi_id text, const char *format, int64_t *microseconds) {
    char ended[LONGEST_TIME] = {0};
    if (text.value >= LONGEST_TIME) return false;
    memcpy(ended, text.text, (size_t)text.value);
    struct tm parts = {.tm_mday = 1};
    int64_t fraction = 0;
    if (!format || !fits_format(ended, format, &parts)) {
        parts = (struct tm){0};
        const char *rest = take_iso_time(ended, &parts, &fraction);
        if (!rest || *rest) return false;
    }
    struct tm given = parts;
    *microseconds = (timegm(&parts) - given.tm_gmtoff) * 1000000 + fraction;
    /* timegm would turn 30 February into a day of March. */
    return parts.tm_mon == given.tm_mon && parts.tm_mday == given.tm_mday &&
           parts.tm_hour == given.tm_hour && parts.tm_min == given.tm_min;
}
