/* A contiguous copy, in host memory, that stands in for an array with strides. Nothing here needs the GIL. */
#pragma once

#include "layout.h"

typedef struct strided strided;

/* Null without memory. The array has `count` elements, and at least one. */
strided *strided_create(const layout *array, size_t count);
void strided_destroy(strided *s);

void *strided_copy(const strided *s);

/* Leaves all but these blocks of the copy out of unpacking. False without memory. */
bool strided_confine(strided *s, size_t block_count, const size_t *offsets, const size_t *counts, size_t unit_bytes);

/* Copy from the array and back to it, in the C order of its indices. A device's part follows the work on `stream`. */
tutti_status strided_pack(const strided *s, void *stream);
tutti_status strided_unpack(const strided *s, void *stream);
