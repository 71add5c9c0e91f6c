// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/kernel.h>
#include <linux/sched.h>
#include <trace/events/rdmareg.h>

#include "error.h"
#include "../../common/causes.h"

int rdmareg_fail_as(struct rdmareg_error *err,
		    const struct rdmareg_error *failure)
{
	if (err)
		*err = *failure;
	return -rdmareg_cause_errno(failure);
}

/* A trace must not show a Q_Key, or a kernel address that a driver gave by mistake. */
static bool rdmareg_value_is_secret(enum rdmareg_cause cause, u64 value)
{
	if (cause == RDMAREG_CAUSE_NOT_MAPPED || cause == RDMAREG_CAUSE_WRAPS)
		return value >= TASK_SIZE;
	return cause == RDMAREG_CAUSE_CONTROLLED_QKEY;
}

int __rdmareg_fail(struct rdmareg_error *err, enum rdmareg_cause cause,
		   u64 value, u64 limit, const char *caller)
{
	struct rdmareg_error failure = {
		.cause = cause,
		.value = value,
		.limit = limit,
	};
	int ret = rdmareg_fail_as(err, &failure);

	if (rdmareg_value_is_secret(cause, value))
		value = 0;
	trace_rdmareg_fail(cause, ret, value, limit, caller);
	return ret;
}

int __rdmareg_fail_device(struct rdmareg_error *err, long ret,
			  const char *caller)
{
	if (ret == -ENOMEM)
		return __rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY, 0, 0,
				      caller);
	return __rdmareg_fail(err, RDMAREG_CAUSE_DEVICE_FAILED, -ret, 0,
			      caller);
}

const char *rdmareg_cause_name(enum rdmareg_cause cause)
{
	return rdmareg_name_of_cause(cause);
}

const char *rdmareg_error_format(const struct rdmareg_error *err, char *buf,
				 size_t size)
{
	rdmareg_cause_text(err, buf, size);
	return buf;
}
EXPORT_SYMBOL_GPL(rdmareg_error_format);
