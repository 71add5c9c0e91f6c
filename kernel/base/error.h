/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Reporting a failure. Each macro stores an enum rdmareg_cause and its details
 * in *@err, unless @err is NULL. It traces the failure, and returns the
 * negative errno that belongs to that cause. They are macros so that the
 * tracepoint can name their caller.
 */
#ifndef RDMAREG_BASE_ERROR_H
#define RDMAREG_BASE_ERROR_H

#include <linux/err.h>
#include <linux/rdmareg.h>

__cold int __rdmareg_fail(struct rdmareg_error *err, enum rdmareg_cause cause,
			  u64 value, u64 limit, const char *caller);
__cold int __rdmareg_fail_device(struct rdmareg_error *err, long ret,
				 const char *caller);

#define rdmareg_fail_limit(err, cause, value, limit) \
	__rdmareg_fail(err, cause, value, limit, __func__)
#define rdmareg_fail_value(err, cause, value) \
	rdmareg_fail_limit(err, cause, value, 0)
#define rdmareg_fail(err, cause) rdmareg_fail_limit(err, cause, 0, 0)
/* Reports @ret, a negative errno from ib_core or a driver. */
#define rdmareg_fail_device(err, ret) __rdmareg_fail_device(err, ret, __func__)

/* Copies to @err a failure that one of the macros above has already traced. */
int rdmareg_fail_as(struct rdmareg_error *err,
		    const struct rdmareg_error *failure);

const char *rdmareg_cause_name(enum rdmareg_cause cause);

#endif
