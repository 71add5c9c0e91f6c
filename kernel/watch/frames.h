/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_WATCH_FRAMES_H
#define RDMAREG_WATCH_FRAMES_H

#include "error.h"
#include "../../common/account.h"

/* The page frames that were mapped in a range of the current process. */
struct watch_frames;

/* Causes no page fault. @write says whether a check must pin for writing. */
struct watch_frames *watch_frames_record(struct rdmareg_account *account,
					 unsigned long addr,
					 unsigned long npages, bool write,
					 struct rdmareg_error *err);
/*
 * Returns 0 if a new registration would pin the same frames, -EINTR for a fatal
 * signal, and otherwise -ESTALE. Takes the mmap lock.
 */
int watch_frames_check(const struct watch_frames *frames, unsigned long addr);
/* The bytes that are charged for @frames. This call and the next accept NULL. */
size_t watch_frames_cost(const struct watch_frames *frames);
void watch_frames_free(struct watch_frames *frames,
		       struct rdmareg_account *account);

#endif
