#include "sim/host/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sim/list.h"

enum {
    MAX_CACHE_BYTES = 256 << 20,
    ABANDONED_AFTER_SECONDS = 3600,
    KEY_DIGITS = 32,
};

#define SCRATCH_PREFIX "pycudac-build-"

Hash hash_add(Hash hash, const void *data, size_t size)
{
    const Hash prime = (Hash)1 << 88 | 0x13B;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)data)[i]) * prime;
    return hash;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* Empty unless it is ours alone to write: it holds code that we will run. */
static Path cache_folder(void)
{
    Path folder = {""};
    const char *root;
    if ((root = variable("PYCUDAC_SIM_CACHE_DIR")))
        folder = path_join(root, ".");
    else if ((root = variable("XDG_CACHE_HOME")))
        folder = path_join(root, "pycudac/simulator");
    else if ((root = variable("HOME")))
        folder = path_join(root, ".cache/pycudac/simulator");
    struct stat status;
    if (!root || !folder_create(folder.text) || stat(folder.text, &status) != 0 ||
        status.st_uid != geteuid() || (status.st_mode & S_IWOTH))
        folder.text[0] = '\0';
    return folder;
}

static Path entry_path(const char *folder, Hash key)
{
    char name[KEY_DIGITS + sizeof ".so"];
    snprintf(name, sizeof name, "%016llx%016llx.so", (unsigned long long)(key >> 64),
             (unsigned long long)key);
    return path_join(folder, name);
}

static Path scratch_in(const char *folder)
{
    Path path = path_join(folder, SCRATCH_PREFIX "XXXXXX");
    if (!*folder || !mkdtemp(path.text))
        path.text[0] = '\0';
    return path;
}

Path scratch_create(void)
{
    /* The cache comes first, because temporary folders often forbid running code. */
    Path path = scratch_in(cache_folder().text);
    if (!path.text[0] && variable("TMPDIR"))
        path = scratch_in(variable("TMPDIR"));
    return path.text[0] ? path : scratch_in(P_tmpdir);
}

Bytes cache_read(Hash key)
{
    Path folder = cache_folder();
    Path path = entry_path(folder.text, key);
    Bytes bytes = folder.text[0] ? file_read(path.text) : (Bytes){0};
    if (bytes.size > sizeof(Hash)) {
        bytes.size -= sizeof(Hash);
        Hash checksum = hash_add(key, bytes.data, bytes.size);
        if (memcmp(bytes.data + bytes.size, &checksum, sizeof checksum) == 0) {
            utimensat(AT_FDCWD, path.text, NULL, 0);
            return bytes;
        }
    }
    free(bytes.data);
    return (Bytes){0};
}

typedef struct {
    uintptr_t used; /* first, to sort by */
    size_t size;
    char name[KEY_DIGITS + sizeof ".so"];
} Entry;

static bool is_entry_name(const char *name)
{
    return strspn(name, "0123456789abcdef") == KEY_DIGITS && strcmp(name + KEY_DIGITS, ".so") == 0;
}

/* Removes the least recently used entries over the cap, and what killed processes left. */
static void trim(const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    List entries = {0};
    size_t total = 0;
    for (const struct dirent *found; (found = readdir(listing));) {
        Path path = path_join(folder, found->d_name);
        struct stat status;
        if (lstat(path.text, &status) != 0)
            continue;
        if (starts_with(found->d_name, SCRATCH_PREFIX) &&
            time(NULL) - status.st_mtime > ABANDONED_AFTER_SECONDS)
            path_remove(path.text);
        Entry *entry = is_entry_name(found->d_name) ? malloc(sizeof *entry) : NULL;
        if (!entry)
            continue;
        *entry = (Entry){.used = status.st_mtime, .size = status.st_size};
        memcpy(entry->name, found->d_name, sizeof entry->name);
        total += entry->size;
        if (!list_insert(&entries, list_rank(&entries, entry->used), entry))
            free(entry);
    }
    closedir(listing);
    for (size_t i = 0; i < entries.count && total > MAX_CACHE_BYTES; i++) {
        const Entry *entry = entries.items[i];
        unlink(path_join(folder, entry->name).text);
        total -= entry->size;
    }
    list_free_items(&entries);
}

void cache_write(Hash key, Bytes bytes)
{
    Path folder = cache_folder();
    Path scratch = scratch_in(folder.text);
    if (!scratch.text[0])
        return;
    Path draft = path_join(scratch.text, "entry");
    Hash checksum = hash_add(key, bytes.data, bytes.size);
    FILE *file = fopen(draft.text, "wbe");
    if (file) {
        fwrite(bytes.data, 1, bytes.size, file);
        fwrite(&checksum, sizeof checksum, 1, file);
        if (fclose(file) == 0)
            rename(draft.text, entry_path(folder.text, key).text);
    }
    path_remove(scratch.text);
    /* Trimming reads the whole folder, so only one write in 64 does it. */
    static unsigned writes;
    if (writes++ % 64 == 0)
        trim(folder.text);
}
