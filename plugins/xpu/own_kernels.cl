#include "common/kernels.h"
