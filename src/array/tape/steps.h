/* The tape's contents: the tasks that eager code would have launched, at the same addresses.
 * Launching them as they stand is always right. They hold no Python reference. */
#pragma once

#include "array/core/overlap.h"
#include "array/engine/task.h"

enum {
    MAX_STEPS_PENDING = 384,
    MAX_DISPLACED = 8,
    STEP_AXES = 6,
    STEP_OPERANDS = 9, /* the output, and then the inputs */
    STEP_SCALAR_BYTES = 64,
};

/* An allocation that pending steps use. Two may have had the same address, one after the other. */
typedef struct Slot {
    TapeSlot link;
    int uses;
    CUdeviceptr address;
    size_t size;
    int64_t displacement; /* see placement.h */
    /* For analysis.c. */
    int last_access;
    int last_writer;
    int needed_until;
    int read_until;
    struct Slot *next_free;
} Slot;

typedef struct {
    CUdeviceptr address;
    Slot *slot;
    int64_t strides[STEP_AXES];
} View;

/* The axes of a step that is small enough for the walker, merged into two. */
typedef struct {
    uint8_t words;  /* in a walker's list; 0 if the step does not suit one */
    int8_t axes[2]; /* of the step, whose strides they have; -1 for none */
    uint32_t extents[2];
} Walk;

typedef struct {
    TaskKind kind;
    uint8_t rank;
    uint8_t view_count;
    Walk walk;
    const Expression *expression;
    int64_t size; /* of the index space */
    int64_t extents[STEP_AXES];
    _Alignas(8) char scalars[STEP_SCALAR_BYTES];
    View views[STEP_OPERANDS];
    int64_t along[STEP_AXES];
    Folding folding;
} Step;

extern int steps_pending;

/* Counted from the oldest. */
Step *step_at(int index);

bool step_can_hold(const Task *task);
/* There is room for it. `memories` are the root allocations of its operands. */
Step *steps_append(const Task *task, Allocation *const *memories);
/* Forgets the oldest steps. */
void steps_retire(int count);
/* Undoes one of its `uses`. */
void slot_leave(Slot *slot);
void steps_swap(int one, int other);

void step_to_task(const Step *step, Task *task);

static inline DType view_dtype(const Step *step, int view)
{
    if (view > 0)
        return step->expression->input_dtypes[view - 1];
    return step->kind == TASK_REDUCE ? step->folding.fold.result
                                     : step->expression->output_dtypes[0];
}

static inline Region view_region(const Step *step, int view)
{
    const View *own = &step->views[view];
    return (Region){own->address, dtype_size(view_dtype(step, view)), step->rank, step->extents,
                    own->strides};
}

/* Its result has died unread, so no later step can join it. */
static inline bool is_dead_end(const Step *step)
{
    const Slot *slot = step->views[0].slot;
    return !slot->link.memory && slot->uses == 1;
}

/* The bytes that it names, each counted once. */
int64_t view_bytes(const Step *step, int view);
/* Whether each index names the same item in both. */
bool views_coincide(const Step *step, int view, const Step *other_step, int other_view);
bool have_extents(const Step *step, int rank, const int64_t *extents);

/* Whether an axis carries on where the one inside it ends, for every operand. */
bool step_axis_continues(const Step *step, int inner, int64_t inner_extent, int outer);
