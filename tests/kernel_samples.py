"""Sources that several test files compile."""

TYPES = """
#include <pycuda-complex.hpp>
#define KERNEL __global__ void
#define DEFINE(name, type) __global__ void name(type *o, type value) { *o = value; }
typedef unsigned short index_t;
enum Mode { OFF, ON };
enum class Small : unsigned char { LARGE = 200 };
struct Pair { int a; double b; };

__global__ void scalars(bool b, char c, unsigned char u, long l, unsigned long long, double d) {}
__global__ void pointers(const float *__restrict__ in, void *raw, int **rows, float (*grid)[4],
                         const Pair *pairs, volatile index_t *flags, float last[]) {}
__global__ void records(double *o, Pair pair, Pair other, float3 v, pycuda::complex<float> z)
{
    *o = pair.b + z.imag();
}
__global__ void __launch_bounds__(64, 2) enums(int *o, Mode mode, Small small)
{
    *o = mode + (int)small;
}
__global__ void nothing(void) {}
KERNEL annotated(short *o, size_t n) {}
DEFINE(generated, double)
#ifdef NEVER
__global__ void absent(int *o) {}
__global__ void either(int *wrong, int *count) {}
#else
__global__ void either(float *right) {}
#endif
"""

HOST_CODE = """\
#include <stdio.h>
#include <vector>
#include <string>
#include <chrono>
#define HD __host__ __device__
#define CHECK(call) do { if ((call) != cudaSuccess) exit(1); } while (0)
using std::vector;
const int N = 4; int counter; const int ONLY_FOR_THE_HOST = 2;
static std::vector<std::string> names = {"{", "}"};
struct Timer {
    std::chrono::steady_clock::time_point start;
    Timer() : start{std::chrono::steady_clock::now()} {}
};
struct Point {
    int x;
    void print() const { printf("%d", x); }
    HD int twice() const { return 2 * x; }
} origin;
struct Shape { virtual int area() { return 0; } };
constexpr int square(int n) { return n * n; }
void prototype(int);
template <class T> std::vector<T> download(const T *p) { return {}; }
__host__ int only_host() { return counter++ + ONLY_FOR_THE_HOST; }

__global__ void k(int *o) { int cells[square(N)]; *o = Point{3}.twice() + sizeof cells; }

#ifdef _WIN32
void launch(int *o, bool) {
#else
void launch(int *o) {
#endif
    k << <1, 1>> > (o);
    CHECK(cudaDeviceSynchronize());
}
int main(int argc, char **argv) { launch(nullptr); return 0; }
"""
