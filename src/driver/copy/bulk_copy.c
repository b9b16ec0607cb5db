#include "driver/copy/bulk_copy.h"

#include <stdint.h>
#include <string.h>

#include "base/builtins.h"

#ifdef __x86_64__
#include <immintrin.h>

enum {
    LINE = 64,
    PAGE = 4096,
    INTERLEAVED_PAGES = 4
};

/* Copies a line of each page in turn. */
USES_AVX2 static void stream_pages(char *to, const char *from, size_t size)
{
    for (size_t line = 0; line < PAGE; line += LINE) {
        for (size_t at = line; at < size; at += PAGE) {
            const __m256i *source = (const __m256i *)(from + at);
            __m256i low = _mm256_loadu_si256(source);
            __m256i high = _mm256_loadu_si256(source + 1);
            _mm256_stream_si256((__m256i *)(to + at), low);
            _mm256_stream_si256((__m256i *)(to + at) + 1, high);
        }
    }
}

void bulk_copy(char *to, const char *from, size_t size)
{
    size_t done = 0;
    if (size >= LINE && cpu_has_avx2()) {
        /* The CPU prefetches within each page on its own, so going through several at once keeps
         * more reads in flight. On AMD's Zen 3 that takes several times as long. */
        size_t step = cpu_is_intel() ? INTERLEAVED_PAGES * PAGE : PAGE;
        done = -(uintptr_t)to % LINE;
        memcpy(to, from, done);
        for (; size - done >= step; done += step)
            stream_pages(to + done, from + done, step);
        _mm_sfence();
    }
    memcpy(to + done, from + done, size - done);
}
#else
void bulk_copy(char *to, const char *from, size_t size)
{
    memcpy(to, from, size);
}
#endif
