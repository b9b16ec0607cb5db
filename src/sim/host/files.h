/* Files and processes. */
#pragma once

#include "sim/system.h"

#include <limits.h>

typedef struct {
    char *data; /* with a NUL after it; NULL on failure */
    size_t size;
} Bytes;

typedef struct {
    char text[PATH_MAX];
} Path;

/* Too long a path comes out empty, which names no file. */
Path path_join(const char *folder, const char *name);

Bytes file_read(const char *path);
bool file_write(const char *path, const void *data, size_t size);
/* Makes its missing parents too, all private to the user. */
bool folder_create(const char *path);
/* Removes a file, or a folder with all that it holds. */
void path_remove(const char *path);

/* Finds a program by its path, on PATH, or in the system's folders. Empty if there is none. */
Path program_find(const char *name);
/* Runs a program in a folder, without a shell, its output going to a file there. True if it
 * succeeded. */
bool program_run(char *const arguments[], const char *folder, const char *log_name);
