/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BENCH_CHANGES_H
#define BENCH_CHANGES_H

#include <stddef.h>

#define BENCH_CHANGE_LENGTH ((size_t)256 << 10)

/* A way to put other pages behind an address. A failure exits. */
struct bench_change {
	const char *name;
	char *(*map)(void);
	void (*apply)(char *addr);
};

extern const struct bench_change bench_changes[];
extern const size_t bench_change_count;

#endif
