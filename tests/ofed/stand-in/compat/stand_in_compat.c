// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Stands in for mlx_compat, on which every module built for OFED depends. */
#include <linux/module.h>

void stand_in_compat(void)
{
}
EXPORT_SYMBOL_GPL(stand_in_compat);

MODULE_DESCRIPTION("Part of rdmareg's stand-in for OFED");
MODULE_LICENSE("Dual BSD/GPL");
