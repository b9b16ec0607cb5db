/* Failures that say more than their code does. */
#pragma once

#include "sim/system.h"

#include <cuda.h>

enum {
    DETAIL_CAPACITY = 4096
};

/* Returns `status`, and keeps the text for this thread's next cuGetErrorString of it. */
CUresult fail(CUresult status, const char *format, ...) PRINTF_LIKE(2);
/* Fails with "the simulator does not support <feature>". */
CUresult refuse(const char *feature);

/* Brackets a driver call, so that a bare failure does not inherit an earlier one's text. */
void status_begin_call(void);
void status_end_call(CUresult status);
