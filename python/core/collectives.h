/* The collectives, as methods of Comm. */
#pragma once

#include "objects.h"

extern PyMethodDef collective_methods[];
