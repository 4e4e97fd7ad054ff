/* Reals to text as Python's repr has them, and back as syntax/numerals.py does. Neither heeds the locale. */
#pragma once
#include <float.h>
#include <math.h>

#include "buffer.h"

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static bool reads_back(unsigned long long digits, int exponent, double x) {
    char text[48];
    snprintf(text, sizeof text, "%llue%d", digits, exponent);
    return strtod(text, NULL) == x;
}

/* The fewest digits that, times ten to the exponent, read back as the positive x. */
static unsigned long long shortest_digits(double x, int *exponent) {
    int binary_exponent;
    bool power_of_two = frexp(x, &binary_exponent) == 0.5;
    /* A normal real keeps any 15 digits, so a shorter spelling shows as zeros at their end. */
    for (int count = x < DBL_MIN ? 1 : DBL_DIG;; count++) {
        char text[48], *c = text;
        unsigned long long digits = 0;
        snprintf(text, sizeof text, "%.*e", count - 1, x);
        for (; *c != 'e'; c++)
            if (is_digit(*c)) digits = 10 * digits + (unsigned)(*c - '0');
        *exponent = atoi(c + 1) - (count - 1);
        if (count == 17 || reads_back(digits, *exponent, x)) return digits;
        /* The gap above a power of two is the wider, so the farther neighbour may still be near enough. */
        if (power_of_two && reads_back(digits + 1, *exponent, x)) return digits + 1;
    }
}

static void add_real(Buffer *out, double x) {
    static const char zeros[] = "0000000000000000";
    if (!isfinite(x) || x == 0) {
        add(out, isnan(x) ? "+nan.0" : x > 0 ? "+inf.0" : x < 0 ? "-inf.0" : signbit(x) ? "-0.0" : "0");
        return;
    }
    int exponent;
    unsigned long long number = shortest_digits(fabs(x), &exponent);
    for (; number % 10 == 0; number /= 10) exponent++;
    char digits[24];
    int count = snprintf(digits, sizeof digits, "%llu", number), point = count + exponent;
    if (x < 0) add(out, "-");
    if (point > 16 || point < -3)
        add_format(out, "%c%s%se%+03d", digits[0], count > 1 ? "." : "", digits + 1, point - 1);
    else if (point <= 0)
        add_format(out, "0.%.*s%s", -point, zeros, digits);
    else if (exponent >= 0)
        add_format(out, "%s%.*s", digits, exponent, zeros);
    else
        add_format(out, "%.*s.%s", point, digits, digits + point);
}

static char lower(char c) { return c >= 'A' && c <= 'Z' ? (char)(c - 'A' + 'a') : c; }

static const char *after_sign(const char *c) { return c + (*c == '+' || *c == '-'); }

/* strtod is given no point, since the locale may have another. */
static bool parse_decimal(const char *token, const char *end, double *real) {
    const char *whole = after_sign(token), *c = whole;
    while (is_digit(*c)) c++;
    const char *point = c, *fraction = c += *c == '.';
    while (is_digit(*c)) c++;
    long long places = c - fraction, exponent = 0;
    if (point == whole && !places) return false;
    if (lower(*c) == 'e' && is_digit(*after_sign(c + 1))) {
        bool negative = c[1] == '-';
        for (c = after_sign(c + 1); is_digit(*c); c++)
            if (exponent < 1000000000000) exponent = 10 * exponent + (*c - '0');
        if (negative) exponent = -exponent;
    }
    if (c != end) return false;
    Buffer plain = {0};
    add_bytes(&plain, token, (size_t)(point - token));
    add_bytes(&plain, fraction, (size_t)places);
    add_format(&plain, "e%lld", exponent - places);
    add_bytes(&plain, "", 1);
    bool whole_text = !plain.spoilt;
    if (whole_text) *real = strtod(plain.bytes, NULL);
    discard(&plain);
    return whole_text;
}

static bool parse_whole(const char **c, int radix, long double *number) {
    const char *first = *c;
    for (*number = 0;; ++*c) {
        int digit = is_digit(**c) ? **c - '0' : lower(**c) >= 'a' ? lower(**c) - 'a' + 10 : radix;
        if (digit >= radix) return *c != first;
        *number = *number * radix + digit;
    }
}

static bool spells(const char *c, const char *end, const char *word) {
    for (; *word; c++, word++)
        if (lower(*c) != *word) return false;
    return c == end;
}

/* There is a NUL at `end`. */
static bool parse_real(const char *token, const char *end, double *real) {
    if (parse_decimal(token, end, real)) return true;
    const char *c = after_sign(token);
    if (c != token && (spells(c, end, "inf.0") || spells(c, end, "nan.0"))) {
        *real = lower(*c) == 'n' ? NAN : *token == '-' ? -INFINITY : INFINITY;
        return true;
    }
    int radix = 10;
    if (*token == '#') {
        char mark = lower(token[1]);
        radix = mark == 'x' ? 16 : mark == 'd' ? 10 : mark == 'o' ? 8 : mark == 'b' ? 2 : 0;
        if (!radix) return false;
        c = after_sign(token += 2);
    }
    long double above, below = 1;
    if (!parse_whole(&c, radix, &above)) return false;
    if (*c == '/' && (c++, !parse_whole(&c, radix, &below))) return false;
    if (c != end || below == 0) return false;
    /* Dividing in the wider type would round twice. */
    bool exact = (double)above == above && (double)below == below;
    *real = exact ? (double)above / (double)below : (double)(above / below);
    if (*token == '-') *real = -*real;
    return true;
}
