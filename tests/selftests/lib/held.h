/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_HELD_H
#define SELFTESTS_HELD_H

#include <stdbool.h>

/*
 * What is held in the whole guest, on all devices. The kernel counts no address
 * handles, but one that is left keeps its PD.
 */
struct held {
	long pins, pds, mrs, qps;
};

struct held held_now(void);
/* Gives deferred work time to end. Holding less than at the start is fine. */
bool held_returns_to(const struct held *start);

#endif
