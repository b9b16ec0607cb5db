/* Every call into the operating system. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* NULL on failure; os_library_error() then says why. Libraries are never closed. */
void *os_library_open(const char *path);
void *os_library_symbol(void *library, const char *name);
const char *os_library_error(void);

/* NULL when the variable is unset or empty. */
const char *os_environment(const char *name);
void os_flush_stdout(void);
void os_on_fork_child(void (*handler)(void));

int64_t os_now_ns(void);
void os_sleep_ns(int64_t duration);
void os_yield(void);

/* The CPUs that this process may use, by its affinity mask and its container's quota. */
int os_usable_cpus(void);
/* Asks for huge pages behind a range that is about to be written for the first time. */
void os_prefer_huge_pages(void *start, size_t size);

/* A detached thread that receives no signals. */
bool os_thread_start(void *(*run)(void *), void *argument);

/* A lock, with a condition to wait on while holding it. */
typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
} OsMonitor;

#define OS_MONITOR_INIT                                                                            \
    {                                                                                              \
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER                                        \
    }

void os_lock(OsMonitor *monitor);
void os_unlock(OsMonitor *monitor);
void os_wait(OsMonitor *monitor);
void os_wake_all(OsMonitor *monitor);
