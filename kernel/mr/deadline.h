/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_MR_DEADLINE_H
#define RDMAREG_MR_DEADLINE_H

#include <linux/types.h>

struct rdmareg_deadline;

int rdmareg_deadlines_init(void);
void rdmareg_deadlines_exit(void);

/*
 * Returns a deadline that is not set, or NULL. @expire runs in a worker. It can run
 * after the deadline was moved, so it must ask rdmareg_deadline_passed().
 */
struct rdmareg_deadline *rdmareg_deadline_alloc(void (*expire)(void *context),
						void *context);
/* Waits for @expire, so the caller must hold no lock that @expire takes. */
void rdmareg_deadline_free(struct rdmareg_deadline *deadline);

/* Sets the deadline to @ms from now, or clears it for 0. Callers serialize this. */
void rdmareg_deadline_set(struct rdmareg_deadline *deadline, u64 ms);

/* Both work in any context, and return false if @deadline is NULL or not set. */
bool rdmareg_deadline_passed(const struct rdmareg_deadline *deadline);
bool rdmareg_deadline_left(const struct rdmareg_deadline *deadline, u64 *ms);

#endif
