// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* This module compiles only against a kernel that has 64 KiB pages. */
#include <linux/mm.h>
#include <linux/module.h>

static_assert(PAGE_SIZE == 65536);

MODULE_DESCRIPTION("Proves the page size of a kernel tree");
MODULE_LICENSE("Dual BSD/GPL");
