/* Spares a finished schedule passes over memory. What it sends and computes stays the same. */
#pragma once

#include "plan/schedule.h"

void schedule_polish(schedule *s, const call *c, int size);
