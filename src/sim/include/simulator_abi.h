/* Between the simulator and the kernels that it builds. Read as C by one, as C++ by the other. */
#pragma once

#define SIM_ENTRY_NAME "__sim_entry"
#define SIM_SHARED_SPACING 65536
#define SIM_SHARED_ATTRIBUTES "__attribute__((used, aligned(65536)))"

/* How to call a kernel whose arguments lie in memory. */
typedef struct {
    void (*call)(void *kernel, void *const *arguments);
    unsigned parameter_count;
    const unsigned *parameter_sizes;
} SimEntry;

typedef enum {
    SIM_WARP_SYNC,
    SIM_WARP_ACTIVE_MASK, /* its operand tells one call from another */
    SIM_WARP_SHUFFLE,
    SIM_WARP_SHUFFLE_UP,
    SIM_WARP_SHUFFLE_DOWN,
    SIM_WARP_SHUFFLE_XOR,
    SIM_WARP_BALLOT,
    SIM_WARP_MATCH,
    SIM_WARP_ADD,
    SIM_WARP_MIN, /* of signed 64-bit values */
    SIM_WARP_MAX,
    SIM_WARP_AND,
    SIM_WARP_OR,
    SIM_WARP_XOR,
} SimWarpOperation;

typedef enum {
    SIM_ROUND_NEAREST,
    SIM_ROUND_ZERO,
    SIM_ROUND_UP,
    SIM_ROUND_DOWN
} SimRounding;

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Waits for the whole block. Returns how many threads passed a true predicate. */
int pycudac_sim_barrier(int predicate, int line);
/* Waits for the lanes in the mask, and returns this lane's result. */
unsigned long long pycudac_sim_warp(SimWarpOperation operation, unsigned mask,
                                    unsigned long long value, int operand, int width);
/* Lets the block's other threads run, for a thread that may be spinning. */
void pycudac_sim_yield(void);
/* Loads and turns of loops left to a thread before it is taken to be spinning. */
extern int pycudac_sim_patience;
long long pycudac_sim_clock(void);
void *pycudac_sim_dynamic_shared(void);

/* These end the kernel. */
void pycudac_sim_refuse(const char *feature);
void pycudac_sim_assert(const char *condition, const char *file, int line);
void pycudac_sim_trap(void);

int pycudac_sim_printf(const char *format, ...);
void *pycudac_sim_malloc(__SIZE_TYPE__ size);
void pycudac_sim_free(void *memory);

float pycudac_sim_from_half(unsigned short bits);
unsigned short pycudac_sim_to_half(double value, SimRounding rounding);
/* One of + - * /, 'f' for a * b + c, 'r' for the root of a, or '=' for a; rounded once. */
float pycudac_sim_round_float(char operation, SimRounding rounding, double a, double b, double c);
double pycudac_sim_round_double(char operation, SimRounding rounding, double a, double b, double c);

double pycudac_sim_sinpi(double x);
double pycudac_sim_cospi(double x);
double pycudac_sim_erfinv(double x);
double pycudac_sim_erfcinv(double x);
double pycudac_sim_erfcx(double x);
double pycudac_sim_bessel_i(int order, double x);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
