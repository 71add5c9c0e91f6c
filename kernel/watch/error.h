/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Reporting a failure. Each macro stores an enum rdmareg_cause and its details
 * in *@err, and returns the negative errno that belongs to that cause. They
 * have the names of rdmareg.ko's macros, so that the headers in common/ serve
 * both modules.
 */
#ifndef RDMAREG_WATCH_ERROR_H
#define RDMAREG_WATCH_ERROR_H

#include <linux/rdmareg.h>

int watch_fail(struct rdmareg_error *err, enum rdmareg_cause cause, u64 value,
	       u64 limit);

#define rdmareg_fail_limit watch_fail
#define rdmareg_fail_value(err, cause, value) watch_fail(err, cause, value, 0)
#define rdmareg_fail(err, cause) watch_fail(err, cause, 0, 0)

#endif
