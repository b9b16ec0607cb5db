#include "array/matmul.h"
#include "array/random.h"
#include "layers.h"

int numerics_setup(PyObject *module)
{
    return matmul_setup(module) < 0 ? -1 : random_setup(module);
}
