/* How a reduction is shared among threads, and so in which order it combines its elements. That
 * follows from the layout of the elements alone, also where they are computed and never stored. */
#pragma once

#include "array/engine/launch.h"
#include "kernels/reduce/reduce_plans.h"

typedef enum {
    REDUCE_SUM,
    REDUCE_PROD,
    REDUCE_MIN,
    REDUCE_MAX,
    REDUCE_MEAN,
    REDUCE_VAR,
    REDUCE_STD,
    REDUCE_ANY,
    REDUCE_ALL,
    REDUCE_ARGMIN,
    REDUCE_ARGMAX,
    REDUCTION_KIND_COUNT
} ReductionKind;

extern const char *const reduction_names[REDUCTION_KIND_COUNT];

static inline bool finds_position(ReductionKind kind)
{
    return kind == REDUCE_ARGMIN || kind == REDUCE_ARGMAX;
}

enum {
    MAX_STATE_BYTES = 32 /* of any built-in accumulator */
};

/* The arguments of the kernel's Tiling. */
typedef struct {
    uint8_t lanes;
    uint8_t across;
    uint8_t rows;
    uint8_t steps;
} Tiling;

typedef enum {
    FOLD_USUAL,
    FOLD_LONG_POSITIONS,
    FOLD_FEW_SQUARES, /* of a variance in float32, too few for their roundings to average out */
    FOLD_BRIEF_SUM    /* no thread adds more than a batch, so plain float32 is as accurate */
} FoldForm;

typedef struct {
    uint8_t kind;
    uint8_t computed;
    uint8_t result;
    uint8_t form; /* a FoldForm */
} Fold;

typedef struct {
    Fold fold;
    Tiling tiling;
    uint32_t reduced; /* a bit for each axis of the task */
    unsigned grid[2];
    /* Where the one input holds indices into the real ones: the rank of those, and its dtype. */
    uint8_t subset_rank;
    uint8_t subset_dtype;
    int64_t count; /* of the elements in one result */
    int64_t run;   /* how many rows are neighbours in memory, if the tiling is across */
    size_t scratch_size;
    ReducePlan plan;
} Folding;

/* Deals the axes out to two merged sets, each with two operands: the task's first input, and then
 * the result in `kept` and the position in `reduced`. */
void folding_split(const Folding *folding, const Axes *axes, const int64_t *positions, Axes *kept,
                   Axes *reduced);
/* Chooses the tiling for such sets, and fills in the plan's counts. */
void folding_tile(Folding *folding, const Axes *kept, const Axes *reduced, int item_size);
/* Chooses the teams and the grid. If blocks share rows, `*scratch` is a new reference to the memory
 * for their partial results, to be dropped after the launch; otherwise it is NULL. */
int folding_divide(Work *work, Folding *folding, size_t state_size, Allocation **scratch);

/* Appends the type of accumulators.cuh or moments.cuh. `ascending`: each thread meets positions in
 * order. */
void write_accumulator(Text *source, Fold fold, DType element, bool ascending);

/* Plans the kernel that reduces one array as it lies, and orders it. */
int folding_plan(Context *context, const Folding *folding, const Expression *expression,
                 const void *map, const Axes *axes, const int64_t *positions, Launch *launch);
