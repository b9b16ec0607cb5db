#include "base/text.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/heap.h"

static bool make_room(Text *text, size_t count)
{
    text->failed |= count > SIZE_MAX / 4;
    if (text->failed)
        return false;
    size_t needed = text->length + count + 1;
    if (needed <= text->capacity)
        return true;
    size_t capacity = needed + needed / 2 + 64;
    char *data = heap_resize(text->data, capacity);
    if (!data) {
        text->failed = true;
        return false;
    }
    text->data = data;
    text->capacity = capacity;
    return true;
}

void text_append_bytes(Text *text, const void *bytes, size_t count)
{
    if (!make_room(text, count))
        return;
    if (count > 0)
        memcpy(text->data + text->length, bytes, count);
    text->length += count;
    text->data[text->length] = '\0';
}

void text_append(Text *text, const char *string)
{
    text_append_bytes(text, string, strlen(string));
}

void text_format_list(Text *text, const char *format, va_list arguments)
{
    va_list copy;
    va_copy(copy, arguments);
    int count = vsnprintf(NULL, 0, format, copy);
    va_end(copy);
    if (count < 0 || !make_room(text, (size_t)count))
        return;
    (void)vsnprintf(text->data + text->length, (size_t)count + 1, format, arguments);
    text->length += (size_t)count;
}

void text_format(Text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_format_list(text, format, arguments);
    va_end(arguments);
}

char *text_extend(Text *text, size_t count)
{
    if (!make_room(text, count))
        return NULL;
    text->length += count;
    text->data[text->length] = '\0';
    return text->data + text->length - count;
}

void text_truncate(Text *text, size_t length)
{
    if (length < text->length) {
        text->length = length;
        text->data[length] = '\0';
    }
}

const char *text_string(const Text *text)
{
    return text->data ? text->data : "";
}

void text_free(Text *text)
{
    heap_free(text->data);
    *text = (Text){0};
}

bool starts_with(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool is_one_of(const char *string, const char *const *choices)
{
    for (; *choices; choices++) {
        if (strcmp(string, *choices) == 0)
            return true;
    }
    return false;
}
