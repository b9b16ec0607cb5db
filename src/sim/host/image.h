/* What a cubin or PTX says of itself: its kernels, its variables and its recipe. */
#pragma once

#include "sim/list.h"
#include "sim/status.h"

typedef struct {
    unsigned offset;
    unsigned size;
} Parameter;

typedef struct {
    const char *name;
    int registers;
    int shared_bytes;
    int local_bytes;
    int max_threads; /* by __launch_bounds__; 0 without */
    unsigned parameter_count;
    Parameter parameters[];
} ImageKernel;

typedef struct {
    List kernels;   /* of ImageKernel */
    List variables; /* of names */
    int constant_bytes;
    char *recipe; /* NULL if the image was not compiled under the simulator */
} Image;

/* Free the image even if this fails. */
CUresult image_read(Image *image, const void *bytes);
void image_free(Image *image);
