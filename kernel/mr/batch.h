/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_MR_BATCH_H
#define RDMAREG_MR_BATCH_H

#include "../base/error.h"

static inline int rdmareg_batch_check(u32 count, struct rdmareg_error *err)
{
	if (count > RDMAREG_BATCH_MAX)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_BATCH_SIZE, count,
					  RDMAREG_BATCH_MAX);
	return 0;
}

#endif
