/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Unlike libc's MIN() and MAX(), these evaluate each argument only once. */
#ifndef RDMAREG_CLI_MINMAX_H
#define RDMAREG_CLI_MINMAX_H

#define min(a, b)                                           \
	({                                                  \
		typeof((a) + (b)) min_a = (a), min_b = (b); \
		min_a < min_b ? min_a : min_b;              \
	})

#define max(a, b)                                           \
	({                                                  \
		typeof((a) + (b)) max_a = (a), max_b = (b); \
		max_a > max_b ? max_a : max_b;              \
	})

#endif
