#include "sim/host/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define SYSTEM_FOLDERS "/usr/local/bin:/usr/bin:/bin"

Path path_join(const char *folder, const char *name)
{
    Path path;
    if (snprintf(path.text, sizeof path.text, "%s/%s", folder, name) >= (int)sizeof path.text)
        path.text[0] = '\0';
    return path;
}

Bytes file_read(const char *path)
{
    Bytes bytes = {0};
    FILE *file = fopen(path, "rbe");
    if (!file)
        return bytes;
    struct stat status;
    if (fstat(fileno(file), &status) == 0 && (bytes.data = malloc(status.st_size + 1))) {
        bytes.size = fread(bytes.data, 1, status.st_size, file);
        bytes.data[bytes.size] = '\0';
    }
    fclose(file);
    return bytes;
}

bool file_write(const char *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "wbe");
    if (!file)
        return false;
    bool written = fwrite(data, 1, size, file) == size;
    return fclose(file) == 0 && written;
}

bool folder_create(const char *path)
{
    Path prefix = path_join(path, "");
    for (char *slash = prefix.text; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(prefix.text, 0700);
        *slash = '/';
    }
    return access(path, W_OK | X_OK) == 0;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    remove(path);
    return 0;
}

void path_remove(const char *path)
{
    nftw(path, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

/* As a variable of the environment. The compiler finds its assembler and linker by it too. */
static char *search_path(void)
{
    const char *own = getenv("PATH");
    char *variable;
    bool has_own = own && *own;
    if (asprintf(&variable, "PATH=%s%s" SYSTEM_FOLDERS, has_own ? own : "", has_own ? ":" : "") < 0)
        return NULL;
    return variable;
}

Path program_find(const char *name)
{
    Path path = {""};
    if (strchr(name, '/')) {
        if (access(name, X_OK) == 0 && getcwd(path.text, sizeof path.text))
            return name[0] == '/' ? path_join("", name + 1) : path_join(path.text, name);
        return path;
    }
    char *variable = search_path();
    char *rest = variable ? variable + strlen("PATH=") : NULL;
    while (rest && !path.text[0]) {
        path = path_join(strsep(&rest, ":"), name);
        if (path.text[0] != '/' || access(path.text, X_OK) != 0)
            path.text[0] = '\0';
    }
    free(variable);
    return path;
}

bool program_run(char *const arguments[], const char *folder, const char *log_name)
{
    /* Nothing else of our environment, so that it cannot change what the cache holds. */
    char libraries[PATH_MAX];
    const char *library_path = getenv("LD_LIBRARY_PATH");
    snprintf(libraries, sizeof libraries, "LD_LIBRARY_PATH=%s", library_path ? library_path : "");
    char *environment[] = {search_path(), "LC_ALL=C", "TMPDIR=.", libraries, NULL};

    /* In a group of its own, so that Ctrl-C does not pass for a failure to compile. */
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    pid_t child;
    bool started =
        environment[0] && !posix_spawn_file_actions_addchdir_np(&actions, folder) &&
        !posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log_name,
                                          O_WRONLY | O_CREAT | O_TRUNC, 0600) &&
        !posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO) &&
        !posix_spawn(&child, arguments[0], &actions, &attributes, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    free(environment[0]);
    if (!started)
        return false;
    /* Where SIGCHLD is ignored the status is lost, and the caller goes by the files. */
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}
