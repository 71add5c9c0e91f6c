/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Every difference between the kernels that we support. */
#ifndef RDMAREG_COMPAT_H
#define RDMAREG_COMPAT_H

#include <linux/version.h>

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 1, 0)
#error "rdmareg needs Linux 6.1 or later"
#endif

/*
 * Whether a long-term pin for reading breaks copy-on-write. Where it does not,
 * private pages must be pinned for writing, and ib_umem_get() pins everything
 * so, which fails on a read-only shared mapping.
 */
#define RDMAREG_READ_PIN_UNSHARES \
	(LINUX_VERSION_CODE >= KERNEL_VERSION(6, 2, 0))

#endif
