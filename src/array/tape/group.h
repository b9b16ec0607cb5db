/* A run of steps as a few kernels, one for each shape of the values that must be stored. Each
 * computes its values from memory as it was before the run, so temporaries are never stored. */
#pragma once

#include "array/engine/fusion.h"
#include "array/tape/analysis.h"

enum {
    MAX_GROUP_KERNELS = 4,
    MAX_POSTPONED = 4
};

typedef struct {
    Fusion fusion;
    const Step *model;                 /* whose index space it has */
    int stored[MAX_ARRAYS];            /* the step of each store */
    int reduced[MAX_FEEDS];            /* the step of each feed */
    int64_t displacements[MAX_ARRAYS]; /* of each store: see placement.h */
    int store_count;
} Part;

typedef struct {
    int start;
    int cut;
    int part_count;
    Part *parts[MAX_GROUP_KERNELS]; /* in the order of their launches */
    bool has_copy;                  /* as its last part */
    /* Cheap steps that the next group had better compute again than load. */
    int postponed_count;
    int postponed[MAX_POSTPONED];
    int culprit; /* after a failure, the step that the group should not hold */
} Group;

/* False if the steps cannot be fused so. The parts last until the next call. */
bool group_build(Group *group, int start, int cut);
/* Ends the group with a copy to a step's output. False if it is full. */
bool group_add_copy(Group *group, const Step *step, CUdeviceptr source, const int64_t *strides);
