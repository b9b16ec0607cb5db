/* A thread that sends steps that have lain on the tape for a millisecond or so, since the program
 * may have gone on to other things while it takes the GPU to be busy. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    atomic_uint recorded; /* counts the steps */
    atomic_uint replays;
    atomic_int senders; /* threads that are sending steps, and may be waiting for a compile */
    atomic_bool pending;
    atomic_bool stale;   /* the oldest step has waited long, so the next one flushes */
    atomic_int patience; /* in milliseconds */
} Watch;

extern Watch watch;

/* Call once `pending` is set. `flush` runs on the thread, with the GIL. False if it cannot start.
 */
bool watch_start(void (*flush)(void));
/* Waits for the thread to end, without the GIL. Nothing watches the steps that are recorded
 * meanwhile, so send them next. */
void watch_stop(void);
