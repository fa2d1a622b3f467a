/* What nvcc made of fold/cuda.cu, which the build names as CUDA_IMAGE where it has one. */
#include "memory/cuda_api.h"

#ifdef CUDA_IMAGE
__asm__(".pushsection .rodata\n"
        ".balign 16\n"
        "cuda_image_bytes: .incbin \"" CUDA_IMAGE "\"\n"
        ".byte 0\n"
        ".popsection");
extern const char cuda_image_bytes[] __attribute__((visibility("hidden")));
#else
static const char *const cuda_image_bytes = NULL;
#endif

const void *cuda_image(void)
{
    return cuda_image_bytes;
}
