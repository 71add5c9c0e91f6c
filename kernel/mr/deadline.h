/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_CORE_DEADLINE_H
#define RDMAREG_CORE_DEADLINE_H

#include "region.h"

int rdmareg_deadlines_init(void);
void rdmareg_deadlines_exit(void);

/* Tells whether a region has a deadline, and how far off; in any context. */
bool rdmareg_deadline_left(const struct rdmareg_region *region, u64 *ms);
/* Waits for its worker, so the region must not be locked. */
void rdmareg_deadline_free(struct rdmareg_deadline *deadline);

#endif
