/* A hash table from runs of 64-bit words to nonzero words. Start with one that is zeroed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct WordEntry WordEntry;

typedef struct {
    WordEntry **slots;
    size_t capacity; /* a power of two, or 0 */
    size_t count;
} WordTable;

/* 0 when the key is absent. Its size is in bytes, and a multiple of 8. */
uint64_t word_table_get(const WordTable *table, const void *key, size_t size);
/* The key must be absent, and is copied. False when out of memory. */
bool word_table_add(WordTable *table, const void *key, size_t size, uint64_t value);
void word_table_clear(WordTable *table);
