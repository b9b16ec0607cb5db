#include "sim/calls.h"

#include "sim/controls.h"

/* Every entry that we serve takes only integers and pointers, eleven at most, so one signature
 * passes them all on: C's calling conventions let a callee ignore the extra ones. */
#define WORD_PARAMETERS                                                                            \
    uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, uintptr_t g,     \
        uintptr_t h, uintptr_t i, uintptr_t j, uintptr_t k
#define WORDS a, b, c, d, e, f, g, h, i, j, k
typedef CUresult (*AnyEntry)(WORD_PARAMETERS);

#define ENTRY_INDEX(name, version) ENTRY_##name,
typedef enum {
    DRIVER_ENTRIES(ENTRY_INDEX) ENTRY_COUNT
} EntryIndex;

#define ENTRY_NAME(name, version) "cu" #name,
static const char *const names[] = {DRIVER_ENTRIES(ENTRY_NAME)};

static void *functions[ENTRY_COUNT];

static OsMonitor lock = OS_MONITOR_INIT;
static bool initialized;
static int64_t counts[ENTRY_COUNT];

static struct {
    int64_t countdown;
    bool any_entry;
    EntryIndex entry;
    CUresult status;
    const char *victim;
} failure;

void simulator_lock(void)
{
    os_lock(&lock);
}

void simulator_unlock(void)
{
    os_unlock(&lock);
}

/* ENTRY_COUNT if there is none. */
static EntryIndex find_entry(const char *name)
{
    EntryIndex entry = 0;
    while (entry < ENTRY_COUNT && strcmp(names[entry], name) != 0)
        entry++;
    return entry;
}

/* The others do their work in the real driver whatever they return. */
static bool can_fail_in_vain(EntryIndex entry)
{
    return entry != ENTRY_CtxGetCurrent && entry != ENTRY_CtxPopCurrent &&
           entry != ENTRY_StreamEndCapture;
}

static CUresult admit(EntryIndex entry)
{
    if (starts_with(names[entry], "cuPycudac"))
        return CUDA_SUCCESS;
    /* A test should not have to know in which of the two ways a kernel is launched. */
    EntryIndex known_as = entry == ENTRY_LaunchKernelEx ? ENTRY_LaunchKernel : entry;
    counts[known_as]++;
    bool is_target = failure.any_entry ? can_fail_in_vain(entry) : failure.entry == known_as;
    if (failure.countdown && is_target && --failure.countdown == 0) {
        failure.victim = names[known_as];
        return fail(failure.status, "the simulator was told to fail this call");
    }
    if (!initialized && entry != ENTRY_Init && entry != ENTRY_DriverGetVersion)
        return CUDA_ERROR_NOT_INITIALIZED;
    return functions[entry] ? CUDA_SUCCESS : refuse(names[entry]);
}

NEVER_INLINE static CUresult gate(WORD_PARAMETERS, EntryIndex entry)
{
    AnyEntry function = (AnyEntry)functions[entry];
    if (entry == ENTRY_GetErrorName || entry == ENTRY_GetErrorString)
        return function(WORDS);
    simulator_lock();
    status_begin_call();
    CUresult status = admit(entry);
    if (!status)
        status = function(WORDS);
    status_end_call(status);
    simulator_unlock();
    return status;
}

#define DEFINE_GATED(name, version)                                                                \
    static CUresult gated_##name(WORD_PARAMETERS)                                                  \
    {                                                                                              \
        return gate(WORDS, ENTRY_##name);                                                          \
    }
DRIVER_ENTRIES(DEFINE_GATED)

#define ENTRY_GATED(name, version) gated_##name,
static const AnyEntry gated[] = {DRIVER_ENTRIES(ENTRY_GATED)};

/* By name, since Windows has no weak symbols to leave an entry undefined with. */
static void *find_function(EntryIndex entry)
{
    static void *own;
    Strings texts = {0};
    if (!own)
        own = os_library_open(shared_object_own_path(&texts));
    void *function =
        os_library_symbol(own, strings_format(&texts, "sim_%s", names[entry] + strlen("cu")));
    strings_free(&texts);
    return function;
}

EXPORTED CUresult cuGetProcAddress_v2(const char *name, void **function, int version,
                                      cuuint64_t flags, CUdriverProcAddressQueryResult *result)
{
    (void)version;
    (void)flags;
    EntryIndex entry = find_entry(name);
    if (entry < ENTRY_COUNT)
        functions[entry] = find_function(entry);
    *function = entry < ENTRY_COUNT ? (void *)gated[entry] : NULL;
    if (result)
        *result = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

/* If the variable is set, gives its place among the choices to `apply`. */
static CUresult apply_setting(const char *variable, const char *const *choices, int (*apply)(int),
                              const char *advice)
{
    const char *value = os_environment(variable);
    if (value && !is_one_of(value, choices))
        return fail(CUDA_ERROR_INVALID_VALUE, "%s is '%s'; set it to %s", variable, value, advice);
    for (int i = 0; value && choices[i]; i++) {
        if (strcmp(value, choices[i]) == 0)
            apply(i);
    }
    return CUDA_SUCCESS;
}

CUresult sim_Init(unsigned flags)
{
    static const char *const orders[] = {"forward", "reverse", NULL};
    static const char *const checks[] = {"off", "on", "all", NULL};
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    if (initialized)
        return CUDA_SUCCESS;
    TRY(apply_setting("PYCUDAC_SIM_ORDER", orders, pycudac_sim_reverse_threads,
                      "'forward' or 'reverse'"));
    TRY(apply_setting("PYCUDAC_SIM_SANITIZE", checks, pycudac_sim_set_checks,
                      "'on', 'off' or 'all'"));
    initialized = true;
    return CUDA_SUCCESS;
}

int64_t pycudac_sim_call_count(const char *name)
{
    int64_t total = 0;
    simulator_lock();
    for (EntryIndex entry = 0; entry < ENTRY_COUNT; entry++) {
        if (!name || strcmp(name, names[entry]) == 0)
            total += counts[entry];
    }
    simulator_unlock();
    return total;
}

void pycudac_sim_fail_call(int64_t nth, const char *name, int status)
{
    simulator_lock();
    failure.countdown = nth;
    failure.any_entry = !name;
    failure.entry = name ? find_entry(name) : ENTRY_COUNT;
    failure.status = (CUresult)status;
    failure.victim = NULL;
    simulator_unlock();
}

const char *pycudac_sim_stop_failing(void)
{
    simulator_lock();
    failure.countdown = 0;
    const char *victim = failure.victim;
    simulator_unlock();
    return victim;
}
