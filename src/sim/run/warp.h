/* The arithmetic of shuffles, votes and reductions across a warp. */
#pragma once

#include "sim/include/simulator_abi.h"
#include "sim/system.h"

enum {
    WARP_SIZE = 32
};

typedef struct {
    SimWarpOperation operation;
    uint32_t mask;
    uint64_t value;
    int operand;
    int width;
    uint64_t result;
} WarpRequest;

/* Sets the result of each of the lanes, which all ask for the same operation. */
void warp_answer(WarpRequest requests[WARP_SIZE], uint32_t lanes);

static inline int lowest_lane(uint32_t lanes)
{
    return __builtin_ctz(lanes);
}
