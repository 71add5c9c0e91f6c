/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef STRESS_CENSUS_H
#define STRESS_CENSUS_H

#include <stdbool.h>

enum census_kind {
	CENSUS_PD,
	CENSUS_CQ,
	CENSUS_QP,
	CENSUS_CM_ID,
	CENSUS_MR,
	CENSUS_PINS,
	/* ib_core counts no AHs, but each of ours is in the listing. */
	CENSUS_LISTED,
	CENSUS_KINDS
};

/* What is held on the rig's device, and pinned in the whole guest. */
struct census {
	long count[CENSUS_KINDS];
};

struct census census_take(void);
/* Waits until no count is above that in @before. */
bool census_returns_to(const struct census *before);

#endif
