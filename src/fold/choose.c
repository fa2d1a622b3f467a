/* The choice of instruction set. */
#include "base/failure.h"
#include "fold/kernels.h"

#include <pthread.h>
#include <stdatomic.h>

static const char *const isa_names[] = {
    [ISA_AUTO] = "auto", [ISA_PORTABLE] = "portable", [ISA_AVX2] = "avx2", [ISA_AVX512] = "avx512", [ISA_NEON] = "neon",
};

const kernel_set *_Atomic fold_chosen_set = &fold_portable_set;
static _Atomic isa_choice chosen_isa = ISA_AUTO;

/* Null where this processor lacks the set. */
static const kernel_set *set_of(isa_choice isa)
{
#ifdef __x86_64__
    __builtin_cpu_init();
    /* Every processor with AVX2 and FMA has F16C, which not all compilers can ask for. */
    if (isa == ISA_AVX2 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return &fold_avx2_set;
    if (isa == ISA_AVX512 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        return &fold_avx512_set;
#else
    if (isa == ISA_NEON)
        return &fold_neon_set;
#endif
    return isa == ISA_PORTABLE ? &fold_portable_set : NULL;
}

/* The choices are in order of preference, the best last. */
static isa_choice best_isa(void)
{
    isa_choice isa = ISA_NEON;
    while (!set_of(isa))
        isa--;
    return isa;
}

static void adopt_choice(void)
{
    fold_chosen_set = set_of(chosen_isa);
    fold_fill_tables();
}

tutti_status fold_init(isa_choice isa)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (isa == ISA_AUTO)
        isa = best_isa();
    if (!set_of(isa))
        return fail(TUTTI_INVALID_ARGUMENT, "TUTTI_ISA=\"%s\": this processor lacks it; its best is %s", isa_names[isa],
                    isa_names[best_isa()]);
    isa_choice none = ISA_AUTO;
    atomic_compare_exchange_strong(&chosen_isa, &none, isa);
    pthread_once(&once, adopt_choice);
    return TUTTI_OK;
}

const char *fold_isa_name(void)
{
    return isa_names[chosen_isa];
}
