/* memcpy for data that the CPU will not read again soon. */
#pragma once

#include <stddef.h>

/* Its stores bypass the cache, which spares reading each destination line before writing it. The
 * C library does that only for single copies far larger than our chunks. */
void bulk_copy(char *to, const char *from, size_t size);
