/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Failing with a cause. Each of these returns the cause's negative errno. */
#ifndef RDMAREG_WATCH_ERROR_H
#define RDMAREG_WATCH_ERROR_H

#include <linux/rdmareg.h>

int watch_fail_limit(struct rdmareg_error *err, enum rdmareg_cause cause,
		     u64 value, u64 limit);

#define watch_fail_value(err, cause, value) \
	watch_fail_limit(err, cause, value, 0)
#define watch_fail(err, cause) watch_fail_limit(err, cause, 0, 0)

#endif
