// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The harness ends each test with _exit(), which would lose gcov's counters. */
#ifdef COVERAGE
#include <gcov.h>

_Noreturn void real_exit(int status) __asm__("__real__exit");
_Noreturn void wrapped_exit(int status) __asm__("__wrap__exit");

_Noreturn void wrapped_exit(int status)
{
	__gcov_dump();
	real_exit(status);
}
#endif
