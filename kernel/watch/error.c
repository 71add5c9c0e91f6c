// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/kernel.h>

#include "error.h"
#include "../../common/causes.h"

int watch_fail(struct rdmareg_error *err, enum rdmareg_cause cause, u64 value,
	       u64 limit)
{
	*err = (struct rdmareg_error){
		.cause = cause,
		.value = value,
		.limit = limit,
	};
	return -rdmareg_cause_errno(err);
}
