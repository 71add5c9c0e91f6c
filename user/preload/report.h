/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Messages on standard error. They take no lock, allocate nothing and keep errno. */
#ifndef RDMAREG_PRELOAD_REPORT_H
#define RDMAREG_PRELOAD_REPORT_H

#include <stdatomic.h>

#pragma GCC visibility push(hidden)

/* Prints one line. Pass text from outside through rr_escape(). */
void report(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define warn_once(...)                                        \
	do {                                                  \
		static atomic_flag warned = ATOMIC_FLAG_INIT; \
		if (!atomic_flag_test_and_set(&warned))       \
			report("warning: " __VA_ARGS__);      \
	} while (0)

#pragma GCC visibility pop

#endif
