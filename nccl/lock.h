/* The one lock over what threads share here. It is held for a few instructions, and never across a call into Tutti. */
#pragma once

void lock(void);
void unlock(void);
