/* A growing string. Start with `Text text = {0}`, append freely, and check `failed` once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    char *data; /* NUL-terminated; NULL until the first append */
    size_t length;
    size_t capacity;
    bool failed; /* out of memory: later appends do nothing */
} Text;

void text_append(Text *text, const char *string);
void text_append_bytes(Text *text, const void *bytes, size_t count);
void text_format(Text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The contents; never NULL. */
const char *text_string(const Text *text);
void text_free(Text *text);
