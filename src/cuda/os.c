#define _GNU_SOURCE
#include "cuda/os.h"

#include <dlfcn.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    NS_PER_SECOND = 1000000000
};

void *os_library_open(const char *path)
{
    return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

void *os_library_symbol(void *library, const char *name)
{
    return dlsym(library, name);
}

const char *os_library_error(void)
{
    const char *reason = dlerror();
    return reason ? reason : "unknown error";
}

const char *os_environment(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

void os_flush_stdout(void)
{
    (void)fflush(stdout);
}

void os_on_fork_child(void (*handler)(void))
{
    pthread_atfork(NULL, NULL, handler);
}

int64_t os_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

void os_sleep_ns(int64_t duration)
{
    struct timespec time = {duration / NS_PER_SECOND, duration % NS_PER_SECOND};
    nanosleep(&time, NULL);
}

void os_yield(void)
{
    sched_yield();
}

/* The container's CPU quota in whole CPUs, or 0 when it has none. */
static long cpu_quota(void)
{
    char line[64] = "";
    FILE *file = fopen("/sys/fs/cgroup/cpu.max", "re");
    if (!file)
        return 0;
    bool has_line = fgets(line, sizeof line, file) != NULL;
    (void)fclose(file);
    char *rest = line;
    long quota = has_line ? strtol(line, &rest, 10) : 0;
    long period = strtol(rest, NULL, 10);
    return quota > 0 && period > 0 ? (quota + period - 1) / period : 0;
}

int os_usable_cpus(void)
{
    cpu_set_t mask;
    long count = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask)
                                                               : sysconf(_SC_NPROCESSORS_ONLN);
    long quota = cpu_quota();
    if (quota > 0 && quota < count)
        count = quota;
    return count < 1 ? 1 : (int)count;
}

void os_prefer_huge_pages(void *start, size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t lead = -(uintptr_t)start & (page - 1);
    if (size > lead + page)
        madvise((char *)start + lead, (size - lead) & ~(page - 1), MADV_HUGEPAGE);
}

bool os_thread_start(void *(*run)(void *), void *argument)
{
    sigset_t all;
    sigset_t previous;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    bool started = pthread_create(&thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (started)
        pthread_detach(thread);
    return started;
}

void os_lock(OsMonitor *monitor)
{
    pthread_mutex_lock(&monitor->mutex);
}

void os_unlock(OsMonitor *monitor)
{
    pthread_mutex_unlock(&monitor->mutex);
}

void os_wait(OsMonitor *monitor)
{
    pthread_cond_wait(&monitor->changed, &monitor->mutex);
}

void os_wake_all(OsMonitor *monitor)
{
    pthread_cond_broadcast(&monitor->changed);
}
