/* Does not compile unless the library's own declarations of the driver agree with cuda.h. */
#include <cuda.h>

#include "memory/cuda_api.h"

#define SAME_VALUE(name, value) _Static_assert((name) == (value), #name);
CUDA_CONSTANTS(SAME_VALUE)

#define SAME_TYPE(name, ...)                                                                                           \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), CUresult(__VA_ARGS__)), #name);
CUDA_FUNCTIONS(SAME_TYPE)

#define IS(type, plain) __builtin_types_compatible_p(type, plain)
_Static_assert(IS(CUresult, unsigned) && IS(CUpointer_attribute, unsigned) && IS(CUstreamCaptureStatus, unsigned) &&
                   IS(CUstreamCaptureMode, unsigned) && IS(CUdevice, int) && IS(CUdeviceptr, unsigned long long),
               "numbers");
_Static_assert(sizeof(CUuuid) == 16 && sizeof(CUipcEventHandle) == 64 && sizeof(CUipcMemHandle) == 64, "structs");
