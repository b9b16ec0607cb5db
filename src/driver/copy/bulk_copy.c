#include "driver/copy/bulk_copy.h"

#include <stdint.h>
#include <string.h>

#include "base/builtins.h"

#ifdef __x86_64__
#include <immintrin.h>

enum {
    LINE = 64,
    PREFETCH_DISTANCE = 4 * 4096
};

/* The CPU's own prefetching stops at the end of each page. Going through several pages at once
 * also hides that on Intel's CPUs, but takes several times as long on AMD's Zen 3. */
USES_AVX2 static void stream_lines(char *to, const char *from, size_t size)
{
    for (size_t at = 0; at < size; at += LINE) {
        _mm_prefetch(from + at + PREFETCH_DISTANCE, _MM_HINT_T1); /* harmless past the end */
        const __m256i *source = (const __m256i *)(from + at);
        __m256i low = _mm256_loadu_si256(source);
        __m256i high = _mm256_loadu_si256(source + 1);
        _mm256_stream_si256((__m256i *)(to + at), low);
        _mm256_stream_si256((__m256i *)(to + at) + 1, high);
    }
    _mm_sfence();
}

void bulk_copy(char *to, const char *from, size_t size)
{
    size_t done = 0;
    if (size >= LINE && cpu_has_avx2()) {
        size_t head = -(uintptr_t)to % LINE;
        size_t body = (size - head) / LINE * LINE;
        memcpy(to, from, head);
        stream_lines(to + head, from + head, body);
        done = head + body;
    }
    memcpy(to + done, from + done, size - done);
}
#else
void bulk_copy(char *to, const char *from, size_t size)
{
    memcpy(to, from, size);
}
#endif
