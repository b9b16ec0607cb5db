/* Picks the loop for an elementwise kernel and fills in its argument. */
#pragma once

#include "array/engine/axes.h"
#include "array/engine/block.h"
#include "base/text.h"

typedef enum {
    LOOP_FLAT,
    LOOP_STRIDED,
    LOOP_TILED,
} LoopKind;

/* A loop's template arguments. It has no padding, since it is part of a kernel's key. */
typedef struct {
    uint64_t accesses; /* two bits for each operand */
    uint8_t kind;
    uint8_t lanes;
    uint8_t unroll;
    uint8_t rank;
    uint8_t wide;
    uint8_t skew;
    uint16_t side;
} Loop;

typedef struct {
    Loop loop;
    int64_t blocks;
    size_t argument_size;
    /* The loop's members: a few counts, the addresses and a layout. */
    _Alignas(16) uint64_t argument[32 + MAX_ARRAYS + sizeof(PackedLayout) / sizeof(uint64_t)];
} Plan;

/* The axes are ordered, merged and not empty. Their operands are the expression's outputs and then
 * its inputs. They are changed. */
void plan_loop(Plan *plan, Axes *axes, const Expression *expression);
/* The same for operands that are each one aligned run, with the loop that it chose for others. */
void plan_aligned_runs(Plan *plan, const Axes *axes, const Loop *loop);

/* Whether the operands are aligned runs, or want tiles. Its other loops have a variant for each mix
 * of alignments, which suits one operation but not a group of them. */
bool plan_suits_group(Axes *axes, const Expression *expression);

/* Appends the kernel `name`, which runs `Map` in this loop. */
void loop_write(Text *source, const Loop *loop, const Expression *expression, const char *name);
