/* Builds a recipe into a shared library with the host's C++ compiler, or finds it in the cache. */
#pragma once

#include "sim/host/files.h"
#include "sim/status.h"

/* The caller frees library->data. */
CUresult build_library(const char *recipe, Bytes *library);
