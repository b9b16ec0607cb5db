#include "array/numerics/matmul.h"
#include "array/numerics/random.h"
#include "layers.h"

int numerics_setup(PyObject *module)
{
    return matmul_setup(module) < 0 ? -1 : random_setup(module);
}
