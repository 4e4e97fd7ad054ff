/* Bytes that grow. Once memory runs out a buffer is `spoilt` and takes no more, so only its last user need look. */
#pragma once
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "program.h"

typedef struct {
    char *bytes;
    size_t length, room;
    bool spoilt;
} Buffer;

static void add_bytes(Buffer *buffer, const void *bytes, size_t count) {
    if (buffer->spoilt || !count) return;
    if (count > buffer->room - buffer->length) {
        size_t room = 2 * (buffer->length + count) + 256;
        char *larger = realloc(buffer->bytes, room);
        buffer->spoilt = !larger;
        if (!larger) return;
        buffer->bytes = larger;
        buffer->room = room;
    }
    memcpy(buffer->bytes + buffer->length, bytes, count);
    buffer->length += count;
}

static void add(Buffer *buffer, const char *string) { add_bytes(buffer, string, strlen(string)); }

static void add_text(Buffer *buffer, Text text) { add_bytes(buffer, text.bytes, text.length); }

/* For numbers, and the words around them. */
__attribute__((format(printf, 2, 3))) static void add_format(Buffer *buffer, const char *format, ...) {
    char text[200];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    add(buffer, text);
}

static void discard(Buffer *buffer) {
    free(buffer->bytes);
    *buffer = (Buffer){0};
}

static bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

/* Where so many characters from `start` end, or else the buffer does. */
static size_t after_characters(const Buffer *buffer, size_t start, size_t count) {
    size_t end = start;
    while (end < buffer->length && (continues_character(buffer->bytes[end]) || count--)) end++;
    return end;
}
