#include "array/tape/walker.h"

#include "array/engine/generate.h"
#include "array/tape/analysis.h"
#include "driver/runtime/history.h"
#include "kernels/tape/walk_list.h"

enum {
    /* One block takes about as long over this as a launch takes the host. */
    MAX_SMALL_SIZE = 8192,
    MAX_SMALL_WORK = 1 << 18,
    MAX_FOLD_THREADS = 4 * WALK_THREADS,
    MAX_KINDS = 64,
    HOT_COUNT = 4, /* of steps that ran without the walker, for their kind to join it */
    LAUNCH_NS = 2500,
};

/* What a step's case depends on. */
typedef struct {
    const Expression *expression;
    uint32_t task; /* TASK_MAP, TASK_ROLL or TASK_REDUCE */
    Fold fold;
} Kind;

/* It is a kernel's key. The kinds are in order, and a step's case is its kind's place. */
typedef struct {
    const void *family;
    Kind kinds[MAX_KINDS];
    int count;
} Walker;

typedef struct {
    Kind kind;
    int count;
    uint64_t last_use;
} Sighting;

typedef struct {
    int double_cost; /* of an instruction, over a float32 one */
    Walker current;
    Walker next;                   /* ordered; it has no kinds if there is none */
    uint64_t last_uses[MAX_KINDS]; /* of the current one's kinds */
    uint64_t clock;
    int dropped; /* kinds that had to make room for others */
    Sighting strangers[MAX_KINDS];
} Walkers;

static ContextLocal walkers_local = {.size = sizeof(Walkers)};

int walker_prepare(Context *context)
{
    Walkers *walkers = context_local(context, &walkers_local);
    if (!walkers)
        return -1;
    if (walkers->double_cost)
        return 0;
    int ratio = 0;
    cu.DeviceGetAttribute(&ratio, CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO,
                          context->device);
    walkers->double_cost = Py_MAX(ratio, 2);
    return 0;
}

/* A reduction's axes are its reduced ones and its kept ones. */
static bool merge_into_two(Step *step)
{
    Walk *walk = &step->walk;
    bool reduces = step->kind == TASK_REDUCE;
    for (int axis = 0, side = 0; axis < step->rank; axis++) {
        for (int k = 0; k < step->view_count; k++)
            if (llabs(step->views[k].strides[axis]) > INT32_MAX / 2 / step->size)
                return false;
        side = reduces ? !(step->folding.reduced >> axis & 1) : side;
        if (walk->axes[side] >= 0 &&
            !step_axis_continues(step, walk->axes[side], walk->extents[side], axis) &&
            (reduces || ++side == 2))
            return false;
        if (walk->axes[side] < 0)
            walk->axes[side] = (int8_t)axis;
        walk->extents[side] *= step->extents[axis];
    }
    return true;
}

void walker_measure(Context *context, Step *step)
{
    const Expression *expression = step->expression;
    step->walk = (Walk){.axes = {-1, -1}, .extents = {1, 1}};
    if (step->size > MAX_SMALL_SIZE || !merge_into_two(step))
        return;
    int64_t work = step->size * expression->weight;
    if (expression->uses_doubles && work > MAX_SMALL_WORK / 64)
        work *= ((Walkers *)context_existing_local(context, &walkers_local))->double_cost;
    bool reduces = step->kind == TASK_REDUCE;
    const Folding *folding = &step->folding;
    if (work > MAX_SMALL_WORK ||
        (reduces && (folding->grid[1] > 1 || !positions_run_on(step) ||
                     step->walk.extents[1] << folding->plan.team_bits > MAX_FOLD_THREADS)))
        return;
    size_t scalar_words = (expression->scalar_size + sizeof(WalkWord) - 1) / sizeof(WalkWord);
    step->walk.words = 1 + (reduces || step->kind == TASK_ROLL) + step->view_count + scalar_words;
}

/* Kinds */

static Kind kind_of(const Step *step)
{
    if (step->kind == TASK_REDUCE)
        return (Kind){step->expression, TASK_REDUCE, step->folding.fold};
    return (Kind){step->expression, step->kind == TASK_ROLL ? TASK_ROLL : TASK_MAP, {0}};
}

/* By what is the same in every run of a program, so that the disk cache has the kernel. */
static int compare_kinds(const Kind *one, const Kind *other)
{
    if (one->expression != other->expression)
        return one->expression->id < other->expression->id ? -1 : 1;
    return memcmp(&one->task, &other->task, sizeof one->task + sizeof one->fold);
}

/* Its place, or else the complement of the place where it belongs. */
static int find_kind(const Walker *walker, const Kind *kind)
{
    int low = 0;
    for (int high = walker->count; low < high;) {
        int middle = (low + high) / 2;
        int order = compare_kinds(kind, &walker->kinds[middle]);
        if (order == 0)
            return middle;
        *(order < 0 ? &high : &low) = order < 0 ? middle : middle + 1;
    }
    return ~low;
}

static void add_kind(Walker *walker, const Kind *kind)
{
    int place = ~find_kind(walker, kind);
    if (place < 0 || walker->count == MAX_KINDS)
        return;
    memmove(&walker->kinds[place + 1], &walker->kinds[place],
            (walker->count++ - place) * sizeof(Kind));
    walker->kinds[place] = *kind;
}

static void note_stranger(Walkers *walkers, const Kind *kind)
{
    Sighting *oldest = walkers->strangers;
    Sighting *own = walkers->strangers;
    for (; own < walkers->strangers + MAX_KINDS && memcmp(&own->kind, kind, sizeof *kind) != 0;
         own++)
        oldest = own->last_use < oldest->last_use ? own : oldest;
    if (own == walkers->strangers + MAX_KINDS)
        *(own = oldest) = (Sighting){.kind = *kind};
    own->count = Py_MIN(own->count + 1, HOT_COUNT);
    own->last_use = ++walkers->clock;
}

/* The hot strangers, and as many of the current kinds as there is room for, the latest first. */
static void choose_next(const Walkers *walkers, Walker *next)
{
    next->count = 0;
    for (const Sighting *own = walkers->strangers; own < walkers->strangers + MAX_KINDS; own++)
        if (own->count == HOT_COUNT)
            add_kind(next, &own->kind);
    bool taken[MAX_KINDS] = {0};
    for (int turn = 0; next->count && turn < walkers->current.count; turn++) {
        int latest = -1;
        for (int k = 0; k < walkers->current.count; k++)
            if (!taken[k] && (latest < 0 || walkers->last_uses[k] > walkers->last_uses[latest]))
                latest = k;
        taken[latest] = true;
        add_kind(next, &walkers->current.kinds[latest]);
    }
}

static void adopt_next(Walkers *walkers)
{
    uint64_t last_uses[MAX_KINDS];
    for (int k = 0; k < walkers->next.count; k++) {
        int place = find_kind(&walkers->current, &walkers->next.kinds[k]);
        last_uses[k] = place >= 0 ? walkers->last_uses[place] : walkers->clock;
    }
    walkers->dropped += walkers->current.count == MAX_KINDS;
    walkers->current = walkers->next;
    walkers->next.count = 0;
    memcpy(walkers->last_uses, last_uses, walkers->current.count * sizeof *last_uses);
    memset(walkers->strangers, 0, sizeof walkers->strangers);
}

/* The kernel */

static void write_case(Text *source, const Kind *kind, int number)
{
    const Expression *expression = kind->expression;
    DType value = expression->output_dtypes[0];
    text_format(source, "        case %d:\n", number);
    if (kind->task == TASK_REDUCE) {
        text_format(source, "            walk_fold<Map%d, ", number);
        write_accumulator(source, kind->fold, value, true);
        text_format(source, ", %s, %s", device_type(value), device_type(kind->fold.result));
    } else {
        text_format(source, "            walk_map<Map%d, %d, %s", number, kind->task == TASK_ROLL,
                    device_type(value));
    }
    for (int k = 0; k < expression->input_count; k++)
        text_format(source, ", Operand<%d, %s, ACCESS_ELEMENTS, 1, 2>", 1 + k,
                    stored_type(expression->input_dtypes[k]));
    text_append(source, ">(step, head);\n            break;\n");
}

static void write_walker(Text *source, const char *name, const void *details)
{
    const Walker *walker = details;
    text_append(source, "#include \"moments.cuh\"\n#include \"walker.cuh\"\n");
    for (int k = 0; k < walker->count; k++) {
        char map[16];
        PyOS_snprintf(map, sizeof map, "Map%d", k);
        generate_named_map(source, walker->kinds[k].expression, map);
    }
    text_append(source, "struct Kinds {\n"
                        "    __device__ __forceinline__ static void run(const WalkWord *step,\n"
                        "                                               const WalkHead &head)\n"
                        "    {\n"
                        "        switch (head.kind) {\n");
    for (int k = 0; k < walker->count; k++)
        write_case(source, &walker->kinds[k], k);
    text_format(
        source,
        "        }\n"
        "    }\n"
        "};\n"
        "extern \"C\" __global__ void __launch_bounds__(WALK_THREADS, 1) %s(WALK_LIST list)\n"
        "{\n"
        "    await_earlier_work();\n"
        "    walk<Kinds>(list);\n"
        "}\n",
        name);
}

static void describe_walker(Text *operations, const void *Py_UNUSED(details))
{
    text_append(operations, " small_steps");
}

static int order_walker(Context *context, Walker *walker, int64_t saving, Launch *launch)
{
    walker->family = &walkers_local;
    KernelOrder order = {walker,       offsetof(Walker, kinds) + walker->count * sizeof(Kind),
                         saving,       describe_walker,
                         write_walker, walker};
    launch->kind = LAUNCH_KERNEL;
    return kernel_order(context, &order, &launch->kernel);
}

/* The list */

/* Gives the threads that the step can use. */
static unsigned write_step(WalkWord *words, const Step *step, int kind)
{
    const Walk *walk = &step->walk;
    WalkHead *head = &words++->head;
    unsigned threads = (step->size + 1) / 2;
    *head = (WalkHead){kind, walk->words, step->size, walk->extents[0], 0};
    if (step->kind == TASK_REDUCE) {
        const Folding *folding = &step->folding;
        Tiling tiling = folding->tiling;
        head->size = walk->extents[0];
        head->inner = walk->extents[1];
        words++->fold = (WalkFold){folding->plan.divisor, folding->plan.team_bits,
                                   tiling.across ? 1 : tiling.lanes, tiling.steps};
        threads = head->inner << folding->plan.team_bits;
    } else if (walk->axes[1] >= 0) {
        head->multiplier = UINT32_MAX / walk->extents[0] + 1;
    }
    for (const View *view = step->views; view < step->views + step->view_count; view++)
        words++->operand =
            (WalkOperand){view->address,
                          {walk->axes[0] < 0 ? 0 : (int)view->strides[walk->axes[0]],
                           walk->axes[1] < 0 ? 0 : (int)view->strides[walk->axes[1]]}};
    for (int side = 0; step->kind == TASK_ROLL && side < 2; side++) {
        words->roll.shifts[side] = walk->axes[side] < 0 ? 0 : step->along[walk->axes[side]];
        words->roll.extents[side] = walk->extents[side];
    }
    for (int offset = 0; offset < step->expression->scalar_size; offset += sizeof *words)
        memcpy(words++, step->scalars + offset, sizeof *words);
    return threads;
}

static void describe_steps(Launch *launch, int start, int count)
{
    static Text operations;
    text_truncate(&operations, 0);
    launch->rank = 1;
    launch->extents[0] = launch->bytes = 0;
    for (int index = start; index < start + count; index++) {
        const Step *step = step_at(index);
        if (step->kind == TASK_ROLL)
            text_append(&operations, " roll");
        else if (step->kind != TASK_REDUCE || step->expression->weight)
            generate_names(&operations, step->expression);
        if (step->kind == TASK_REDUCE)
            text_format(&operations, " %s", reduction_names[step->folding.fold.kind]);
        launch->extents[0] = Py_MAX(launch->extents[0], step->size);
        for (int k = 0; k < step->view_count; k++)
            launch->bytes += view_bytes(step, k);
    }
    launch->operations = text_string(&operations);
}

/* Lists the steps that a walker has cases for, and gives their number. */
static int write_list(Walkers *walkers, const Walker *walker, int start, int stop, Launch *launch)
{
    WalkList *list = (WalkList *)launch->plan.argument;
    unsigned threads = 1 << WARP_BITS;
    int words = 0;
    int end = start;
    for (walkers->clock++; end < stop; end++) {
        const Step *step = step_at(end);
        Kind kind = kind_of(step);
        int place = step->walk.words ? find_kind(walker, &kind) : -1;
        if (place < 0 || words + step->walk.words > WALK_WORDS)
            break;
        if (walker == &walkers->current)
            walkers->last_uses[place] = walkers->clock;
        for (unsigned wanted = write_step(list->words + words, step, place); threads < wanted;)
            threads *= 2;
        words += step->walk.words;
    }
    list->count.head.length = words;
    launch->grid[0] = launch->grid[1] = 1;
    launch->threads = Py_MIN(threads, WALK_THREADS);
    launch->argument_size = sizeof *list;
    launch->arguments[0] = list;
    if (history_readers)
        describe_steps(launch, start, end - start);
    return end - start;
}

static int plan_forced(Context *context, Walkers *walkers, int start, Launch *launch)
{
    Walker walker = {0};
    for (int index = start, words = 0; index < steps_pending; index++) {
        const Step *step = step_at(index);
        Kind kind = kind_of(step);
        if (!step->walk.words || (words += step->walk.words) > WALK_WORDS)
            break;
        add_kind(&walker, &kind);
    }
    int count = write_list(walkers, &walker, start, steps_pending, launch);
    return order_walker(context, &walker, KERNEL_FORCED, launch) < 0 ? -1 : count;
}

/* Counts the steps from `start` on that have no case, and orders a walker that has. */
static int plan_strangers(Context *context, Walkers *walkers, int start, Launch *launch)
{
    int end = start;
    for (; end < steps_pending && end - start < WALK_WORDS / 4 && step_at(end)->walk.words; end++) {
        Kind kind = kind_of(step_at(end));
        if (find_kind(&walkers->current, &kind) >= 0)
            break;
        note_stranger(walkers, &kind);
    }
    launch->kind = LAUNCH_KERNEL;
    launch->kernel = NULL;
    Walker *next = &walkers->next;
    if (!next->count)
        choose_next(walkers, next);
    /* A program with more hot kinds than a walker has cases must not compile for ever. */
    int64_t saving = (int64_t)(end - start) * LAUNCH_NS >> Py_MIN(walkers->dropped, 32);
    if (next->count && saving && order_walker(context, next, saving, launch) < 0)
        return -1;
    if (launch_is_ready(launch)) {
        adopt_next(walkers);
        return walker_plan(context, start, false, launch);
    }
    if (!launch->kernel || launch->kernel->failed)
        next->count = 0;
    return end - start;
}

int walker_plan_one(Context *context, int index, Launch *launch)
{
    Walker walker = {.count = 1};
    walker.kinds[0] = kind_of(step_at(index));
    write_list(context_existing_local(context, &walkers_local), &walker, index, index + 1, launch);
    return order_walker(context, &walker, KERNEL_NEEDED, launch);
}

int walker_plan(Context *context, int start, bool forced, Launch *launch)
{
    Walkers *walkers = context_existing_local(context, &walkers_local);
    if (forced)
        return plan_forced(context, walkers, start, launch);
    int count = write_list(walkers, &walkers->current, start, steps_pending, launch);
    if (count == 0)
        return plan_strangers(context, walkers, start, launch);
    return order_walker(context, &walkers->current, (int64_t)count * LAUNCH_NS, launch) < 0 ? -1
                                                                                            : count;
}
