#include "array/tape/watch.h"

#include "base/os.h"
#include "binding/python.h"

enum {
    TICK_NS = 1000 * 1000,
    STALE_TICKS = 4, /* for each of the patience's */
    IDLE_TICKS = 200,
};

Watch watch;
static atomic_bool running;
static atomic_int stoppers; /* the threads in watch_stop */
static void (*flush_steps)(void);

static bool is_left_alone(unsigned recorded)
{
    return watch.pending && watch.recorded == recorded && !watch.senders;
}

static void flush_unless_resumed(unsigned recorded)
{
    PyGILState_STATE state = PyGILState_Ensure();
    if (is_left_alone(recorded))
        flush_steps();
    PyGILState_Release(state);
}

static void look_until_idle(void)
{
    unsigned recorded = watch.recorded;
    unsigned replays = watch.replays;
    for (int quiet = 0, waited = 0, idle = 0; idle < IDLE_TICKS && !stoppers;) {
        os_sleep_ns(TICK_NS);
        idle = watch.pending || recorded != watch.recorded ? 0 : idle + 1;
        quiet = is_left_alone(recorded) ? quiet + 1 : 0;
        waited = watch.pending && replays == watch.replays ? waited + 1 : 0;
        recorded = watch.recorded;
        replays = watch.replays;
        if (quiet >= watch.patience)
            flush_unless_resumed(recorded);
        else if (waited >= STALE_TICKS * watch.patience)
            watch.stale = true;
    }
}

static void *look(void *Py_UNUSED(unused))
{
    /* A step may be recorded just as the thread ends, by one who sees it still running. */
    do {
        look_until_idle();
        running = false;
    } while (!stoppers && watch.pending && !atomic_exchange(&running, true));
    return NULL;
}

bool watch_start(void (*flush)(void))
{
    if (running || stoppers || atomic_exchange(&running, true))
        return true;
    flush_steps = flush;
    if (os_thread_start(look, NULL))
        return true;
    running = false;
    return false;
}

void watch_stop(void)
{
    stoppers++;
    PyThreadState *thread = PyEval_SaveThread();
    while (running)
        os_sleep_ns(TICK_NS / 10);
    PyEval_RestoreThread(thread);
    stoppers--;
}
