/* The disk cache of libraries built for the host. Entries are checksummed and published by rename,
 * so a damaged or unwritable cache only costs a build. */
#pragma once

#include "sim/host/files.h"

typedef unsigned __int128 Hash;

/* FNV-1a. Start from HASH_START. */
#define HASH_START ((Hash)0x6C62272E07BB0142 << 64 | 0x62B821756295C58D)
Hash hash_add(Hash hash, const void *data, size_t size);

Bytes cache_read(Hash key);
void cache_write(Hash key, Bytes bytes);

/* A new folder for passing files; the caller removes it. Empty on failure. */
Path scratch_create(void);
