/* The kernel that reduces one array as it lies. */
#include "array/engine/folding.h"

#include "array/engine/generate.h"

const char *const reduction_names[REDUCTION_KIND_COUNT] = {
    "sum", "prod", "min", "max", "mean", "var", "std", "any", "all", "argmin", "argmax",
};

/* Everything that the kernel's source depends on. */
typedef struct {
    const void *family;
    const Expression *expression;
    Fold fold;
    Tiling tiling;
    uint32_t repeated; /* the lanes are all the same element */
    uint8_t kept_rank;
    uint8_t reduced_rank;
    uint8_t subset_rank;
    uint8_t subset_dtype;
} Variant;

void write_accumulator(Text *source, Fold fold, DType element, bool ascending)
{
    const char *input = device_type(element);
    const char *type = device_type(fold.computed);
    ReductionKind kind = fold.kind;
    if (kind == REDUCE_VAR || kind == REDUCE_STD) {
        text_format(source, "Variance<%s, %s, %d, %d>", input, type, kind == REDUCE_STD,
                    fold.form == FOLD_FEW_SQUARES);
    } else if (finds_position(kind)) {
        text_format(source, "FirstExtreme<%s, %d, %s, %d>", input, kind == REDUCE_ARGMAX,
                    fold.form == FOLD_LONG_POSITIONS ? "int64" : "int32", ascending);
    } else if (kind == REDUCE_MIN || kind == REDUCE_MAX) {
        text_format(source, "Fold<Extreme<%s, %d>>", type, kind == REDUCE_MAX);
    } else if (kind == REDUCE_PROD || kind == REDUCE_ALL) {
        text_format(source, "Fold<Multiply<%s>>", type);
    } else if (fold.computed == DTYPE_BOOL || fold.form == FOLD_BRIEF_SUM) {
        text_format(source, "Fold<Add<%s>>", type);
    } else {
        text_format(source, "Sum<%s, %s, %d>", input, type, kind == REDUCE_MEAN);
    }
}

static void write_map_type(Text *source, const Variant *variant)
{
    if (!variant->subset_rank) {
        text_append(source, "Map");
        return;
    }
    text_format(source, "SubsetMap<Map, %d", variant->subset_rank);
    for (int k = 0; k < variant->expression->input_count; k++)
        text_format(source, ", %s", stored_type(variant->expression->input_dtypes[k]));
    text_append(source, ">");
}

static void write_kernel(Text *source, const char *name, const void *details)
{
    const Variant *variant = details;
    const Expression *expression = variant->expression;
    Tiling tiling = variant->tiling;
    DType loaded = variant->subset_rank ? variant->subset_dtype : expression->input_dtypes[0];
    ReductionKind kind = variant->fold.kind;
    bool is_moment = kind == REDUCE_MEAN || kind == REDUCE_VAR || kind == REDUCE_STD;
    text_format(source, "#include \"%s.cuh\"\n#include \"%s.cuh\"\n",
                is_moment ? "moments" : "accumulators", variant->subset_rank ? "subset" : "reduce");
    generate_map(source, expression);
    text_append(source, "using Source = ");
    write_map_type(source, variant);
    text_append(source, ";\nusing Accumulator = ");
    write_accumulator(source, variant->fold, expression->output_dtypes[0],
                      variant->reduced_rank == 1);
    text_format(source,
                ";\n"
                "extern \"C\" __global__ void __launch_bounds__(block_threads, 4)\n"
                "%s(Source map, Addresses<2> addresses, Layout<uint64, %d, 2> kept,\n"
                "   Layout<uint64, %d, 2> reduced, ReducePlan plan)\n"
                "{\n"
                "    await_earlier_work();\n"
                "    reduce<Tiling<%d, %d, %d, %d>, %s, %s, Operand<0, %s, ACCESS_%s, %d, %d>>(\n"
                "        Accumulator(), map, addresses, kept, reduced, plan);\n"
                "}\n",
                name, variant->kept_rank, variant->reduced_rank, tiling.lanes, tiling.across,
                tiling.rows, tiling.steps, device_type(expression->output_dtypes[0]),
                device_type(variant->fold.result), stored_type(loaded),
                variant->repeated ? "BROADCAST" : "VECTOR", tiling.lanes,
                tiling.rows * tiling.steps);
}

static void describe_kernel(Text *operations, const void *details)
{
    text_format(operations, " %s", reduction_names[((const Variant *)details)->fold.kind]);
}

/* Gives the place after it. */
static char *add_argument(Launch *launch, int number, char *place, const void *value, size_t size)
{
    launch->arguments[number] = value ? memcpy(place, value, size) : place;
    return place + size;
}

int folding_plan(Context *context, const Folding *folding, const Expression *expression,
                 const void *map, const Axes *axes, const int64_t *positions, Launch *launch)
{
    DType loaded = folding->subset_rank ? folding->subset_dtype : expression->input_dtypes[0];
    launch_describe(launch, axes,
                    (uint8_t[]){dtype_size(folding->fold.result), dtype_size(loaded)});
    Axes kept;
    Axes reduced;
    folding_split(folding, axes, positions, &kept, &reduced);
    int lanes = folding->tiling.lanes;
    Axes *inner = folding->tiling.across ? &kept : &reduced;
    inner->extents[0] /= lanes;
    inner->strides[0][0] *= lanes;
    inner->strides[0][1] *= lanes;

    if (launch_init(launch, folding->grid[0], 0) < 0)
        return -1;
    launch->grid[1] = folding->grid[1];
    /* Only a subset's map has members, and that is never deferred. */
    launch->arguments[0] = folding->subset_rank ? (void *)map : launch->scalars;
    char *next = (char *)launch->plan.argument;
    next = add_argument(launch, 1, next, reduced.addresses, 2 * sizeof(CUdeviceptr));
    next = add_argument(launch, 2, next, NULL, axes_pack(&kept, 0, true, (PackedLayout *)next));
    next = add_argument(launch, 3, next, NULL, axes_pack(&reduced, 0, true, (PackedLayout *)next));
    add_argument(launch, 4, next, &folding->plan, sizeof folding->plan);

    Variant variant = {reduction_names,
                       expression,
                       folding->fold,
                       folding->tiling,
                       lanes == 1 || inner->strides[0][0] == 0,
                       kept.rank,
                       reduced.rank,
                       folding->subset_rank,
                       folding->subset_dtype};
    _Static_assert(sizeof variant == 4 * sizeof(uint64_t), "a key has no padding");
    KernelOrder order = {&variant,        sizeof variant, KERNEL_NEEDED,
                         describe_kernel, write_kernel,   &variant};
    return kernel_order(context, &order, &launch->kernel);
}
