/* Makes the lanes of arithmetic.h vectors of VECTOR_BYTES, compiled for TARGET. The includer defines both. */
#pragma once

#include "base/compiler.h"

#define LANE_FUNCTION static ALWAYS_INLINE TARGET
#define LANES_OF(scalar) scalar __attribute__((vector_size(VECTOR_BYTES)))
#define CONVERT(value, type) __builtin_convertvector(value, type)

/* A comparison sets all bits of a lane, or none. */
#define ALL_BITS_IF(condition) (condition)
#define PICK(condition, yes, no)                                                                                       \
    ((__typeof__(no))(((condition) & (__typeof__(condition))(yes)) | (~(condition) & (__typeof__(condition))(no))))

#include "fold/arithmetic.h"
