#include "sim/run/warp.h"

#include "sim/api/regions.h"

static int source_lane(const WarpRequest *request, int lane)
{
    int first = lane & -request->width;
    int last = first + request->width - 1;
    int operand = request->operand & (WARP_SIZE - 1);
    switch (request->operation) {
    case SIM_WARP_SHUFFLE_UP:
        return lane - operand >= first ? lane - operand : lane;
    case SIM_WARP_SHUFFLE_DOWN:
        return lane + operand <= last ? lane + operand : lane;
    case SIM_WARP_SHUFFLE_XOR:
        return (lane ^ operand) <= last ? lane ^ operand : lane;
    default:
        return first + (operand & (request->width - 1));
    }
}

static uint64_t combine(SimWarpOperation operation, uint64_t a, uint64_t b)
{
    switch (operation) {
    case SIM_WARP_ADD:
        return a + b;
    case SIM_WARP_MIN:
        return (int64_t)a < (int64_t)b ? a : b;
    case SIM_WARP_MAX:
        return (int64_t)a > (int64_t)b ? a : b;
    case SIM_WARP_AND:
        return a & b;
    case SIM_WARP_XOR:
        return a ^ b;
    default:
        return a | b;
    }
}

static uint32_t lanes_holding(const WarpRequest *requests, uint32_t lanes, uint64_t value)
{
    uint32_t found = 0;
    for (int lane = 0; lane < WARP_SIZE; lane++)
        found |= (uint32_t)(requests[lane].value == value) << lane;
    return found & lanes;
}

static uint64_t common_result(const WarpRequest *requests, uint32_t lanes)
{
    const WarpRequest *first = &requests[lowest_lane(lanes)];
    if (first->operation == SIM_WARP_SYNC || first->operation == SIM_WARP_ACTIVE_MASK)
        return lanes;
    if (first->operation == SIM_WARP_BALLOT)
        return lanes_holding(requests, lanes, 1);
    uint64_t result = first->value;
    for (uint32_t rest = lanes & (lanes - 1); rest; rest &= rest - 1)
        result = combine(first->operation, result, requests[lowest_lane(rest)].value);
    return result;
}

void warp_answer(WarpRequest requests[WARP_SIZE], uint32_t lanes)
{
    SimWarpOperation operation = requests[lowest_lane(lanes)].operation;
    bool shuffles = operation >= SIM_WARP_SHUFFLE && operation <= SIM_WARP_SHUFFLE_XOR;
    uint64_t common = shuffles ? 0 : common_result(requests, lanes);
    for (uint32_t rest = lanes; rest; rest &= rest - 1) {
        WarpRequest *request = &requests[lowest_lane(rest)];
        int source = source_lane(request, lowest_lane(rest));
        if (operation == SIM_WARP_MATCH)
            request->result = lanes_holding(requests, lanes, request->value);
        else if (!shuffles)
            request->result = common;
        else if (lanes >> source & 1)
            request->result = requests[source].value;
        else /* undefined on hardware */
            poison(&request->result, sizeof request->result);
    }
}
