/* The part of cuBLAS that pycudac calls, as its manual describes it, for float32 and complex128 in
 * the simulator's memory. It lets the layouts that we hand to cuBLAS be tested with no GPU. */
#include <complex.h>
#include <stddef.h>

#include "cuda/cublas_api.h"

enum {
    INVALID_VALUE = 7
};

/* The test sets the two driver calls, and reads the count. */
CUresult (*copy_to_host)(void *host, CUdeviceptr device, size_t size, CUstream stream);
CUresult (*synchronize)(CUstream stream);
int products;

struct cublasContext {
    CUstream stream;
    void *workspace;
};

BlasStatus cublasCreate_v2(BlasHandle *handle)
{
    static struct cublasContext only;
    *handle = &only;
    return 0;
}

BlasStatus cublasDestroy_v2(BlasHandle handle)
{
    return handle ? 0 : INVALID_VALUE;
}

BlasStatus cublasSetStream_v2(BlasHandle handle, CUstream stream)
{
    *handle = (struct cublasContext){.stream = stream};
    return 0;
}

BlasStatus cublasSetWorkspace_v2(BlasHandle handle, void *workspace, size_t size)
{
    handle->workspace = workspace;
    return (uintptr_t)workspace % 256 || size < 16384 ? INVALID_VALUE : 0;
}

BlasStatus cublasSetMathMode(BlasHandle handle, unsigned mode)
{
    return handle && mode == BLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION ? 0 : INVALID_VALUE;
}

const char *cublasGetStatusString(BlasStatus status)
{
    return status ? "an unsupported value or parameter was passed to the function" : "success";
}

static double complex load(const void *array, unsigned type, int64_t index)
{
    return type == BLAS_R_32F ? ((const float *)array)[index]
                              : ((const double complex *)array)[index];
}

BlasStatus cublasGemmStridedBatchedEx_64(BlasHandle handle, unsigned a_op, unsigned b_op, int64_t m,
                                         int64_t n, int64_t k, const void *alpha, const void *a,
                                         unsigned type, int64_t lda, long long a_stride,
                                         const void *b, unsigned b_type, int64_t ldb,
                                         long long b_stride, const void *beta, void *c,
                                         unsigned c_type, int64_t ldc, long long c_stride,
                                         int64_t count, unsigned compute_type, int algorithm)
{
    if (type != BLAS_R_32F && type != BLAS_C_64F)
        return BLAS_STATUS_NOT_SUPPORTED;
    bool real = type == BLAS_R_32F;
    if (lda < (a_op ? k : m) || ldb < (b_op ? n : k) || ldc < m || b_type != type ||
        c_type != type || compute_type != (real ? BLAS_COMPUTE_32F : BLAS_COMPUTE_64F) ||
        ((uintptr_t)a | (uintptr_t)b | (uintptr_t)c) % (real ? 4 : 16) ||
        load(beta, type, 0) != 0 || algorithm != BLAS_GEMM_DEFAULT || !handle->workspace)
        return INVALID_VALUE;
    /* The simulator poisons new memory when it first sees it used, which must not be after us. */
    char byte;
    if (copy_to_host(&byte, (uintptr_t)c, 1, handle->stream) || synchronize(handle->stream))
        return INVALID_VALUE;
    products++;
    for (int64_t index = 0; index < count * m * n; index++) {
        int64_t batch = index / (m * n), i = index / n % m, j = index % n;
        double complex sum = 0;
        for (int64_t l = 0; l < k; l++) {
            sum += load(a, type, batch * a_stride + (a_op ? l + i * lda : i + l * lda)) *
                   load(b, type, batch * b_stride + (b_op ? j + l * ldb : l + j * ldb));
        }
        int64_t place = batch * c_stride + i + j * ldc;
        if (real)
            ((float *)c)[place] = (float)creal(sum * load(alpha, type, 0));
        else
            ((double complex *)c)[place] = sum * load(alpha, type, 0);
    }
    return 0;
}
