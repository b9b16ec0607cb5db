#include "sim/run/grid.h"

#include <pthread.h>
#include <signal.h>

#include "sim/api/device.h"
#include "sim/run/access.h"
#include "sim/run/block.h"

enum {
    SIGNAL_STACK_BYTES = 256 << 10,
};

Grid running;
bool in_kernel;
SimIndex pycudac_sim_thread_index;
SimIndex pycudac_sim_block_index;
SimIndex pycudac_sim_block_size;
SimIndex pycudac_sim_grid_size;

static void *arguments[MAX_ARGUMENT_BYTES]; /* each is at least a byte */
static uint64_t blocks_done;
static bool in_block;

/* What the checks cannot see coming still must not kill the process. */
static const int caught_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
static struct sigaction displaced_actions[LENGTH_OF(caught_signals)];
static stack_t displaced_stack;
static pthread_t runner;

static Context *running_context(void)
{
    return running.function->module->object.context;
}

void grid_report(CUresult status, const char *format, ...)
{
    static char text[DETAIL_CAPACITY];
    SimIndex block = pycudac_sim_block_index;
    SimIndex thread = pycudac_sim_thread_index;
    int length = snprintf(
        text, sizeof text, "kernel %.1000s, block (%u, %u, %u), thread (%u, %u, %u) ",
        running.function->kernel->name, block.x, block.y, block.z, thread.x, thread.y, thread.z);
    va_list values;
    va_start(values, format);
    vsnprintf(text + length, sizeof text - length, format, values);
    va_end(values);
    context_fault(running_context(), status, text);
}

static void release_signals(void)
{
    for (size_t i = 0; i < LENGTH_OF(caught_signals); i++)
        sigaction(caught_signals[i], &displaced_actions[i], NULL);
}

static void on_signal(int number, siginfo_t *info, void *state)
{
    (void)state;
    if (!pthread_equal(pthread_self(), runner) || info->si_code <= 0) {
        release_signals(); /* not ours, so it goes where it would have gone */
        raise(number);
    } else if (number == SIGFPE) {
        GRID_FAULT(
            CUDA_ERROR_LAUNCH_FAILED,
            "divided an integer by zero, or the lowest one by -1, which has no defined result");
    } else if (number == SIGILL) {
        GRID_FAULT(CUDA_ERROR_ILLEGAL_INSTRUCTION, "reached code that must never be reached");
    } else if (block_overflowed_stack((uintptr_t)info->si_addr)) {
        GRID_FAULT(CUDA_ERROR_ILLEGAL_ADDRESS, "overflowed its stack");
    } else {
        GRID_FAULT(CUDA_ERROR_ILLEGAL_ADDRESS, "made a forbidden access at %p", info->si_addr);
    }
}

static void catch_signals(void)
{
    static _Alignas(64) char signal_stack[SIGNAL_STACK_BYTES];
    runner = pthread_self();
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack},
                &displaced_stack);
    /* The handler never returns, so it must leave no signal blocked. */
    struct sigaction action = {.sa_sigaction = on_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    for (size_t i = 0; i < LENGTH_OF(caught_signals); i++)
        sigaction(caught_signals[i], &action, &displaced_actions[i]);
}

static void run_thread(void)
{
    running.function->entry->call(running.function->code, arguments);
}

void grid_start(const Grid *grid)
{
    running = *grid;
    const ImageKernel *kernel = grid->function->kernel;
    for (unsigned i = 0; i < kernel->parameter_count; i++)
        arguments[i] = grid->arguments + kernel->parameters[i].offset;
    pycudac_sim_block_size = grid->geometry.block;
    pycudac_sim_grid_size = grid->geometry.grid;
    blocks_done = 0;
    in_block = false;
    block_configure(run_thread);
}

static void start_block(uint64_t number)
{
    SimIndex size = running.geometry.grid;
    pycudac_sim_block_index =
        (SimIndex){number % size.x, number / size.x % size.y, number / size.x / size.y};
    access_poison_shared();
    block_start();
}

static bool run_blocks(int64_t deadline)
{
    SimIndex size = running.geometry.grid;
    uint64_t count = (uint64_t)size.x * size.y * size.z;
    for (;;) {
        if (!in_block)
            start_block(running.geometry.reversed ? count - 1 - blocks_done : blocks_done);
        in_block = !block_run();
        blocks_done += !in_block;
        if (running_context()->fault || blocks_done == count)
            return true;
        if (now_ns() > deadline)
            return false;
    }
}

bool grid_run(int64_t deadline)
{
    access_forget();
    catch_signals();
    in_kernel = true;
    bool done = run_blocks(deadline);
    in_kernel = false;
    release_signals();
    sigaltstack(&displaced_stack, NULL);
    return done;
}
