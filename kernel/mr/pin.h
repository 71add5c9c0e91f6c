/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_MR_PIN_H
#define RDMAREG_MR_PIN_H

#include "pagelist.h"

/*
 * Long-term pins of a process's pages, charged to its RLIMIT_MEMLOCK. A page list
 * beside it says which pages those are.
 */
struct rdmareg_pin {
	struct mm_struct *mm; /* NULL while nothing is pinned */
	unsigned long npages;
	bool write;
	bool charged; /* false while a user MR of the same pages pays for them */
};

/* Refuses an empty range, one that wraps around, and a caller with no mm. */
int rdmareg_user_range_check(u64 addr, u64 length, struct rdmareg_error *err);

/*
 * Checks the mappings and RLIMIT_MEMLOCK, and fails if the current process
 * could not pin the range. Sets *@needs_own_pin if the range can be pinned, but
 * not by ib_umem_get(): see RDMAREG_READ_PIN_UNSHARES.
 */
int rdmareg_pin_check(unsigned long addr, size_t length, bool write,
		      bool *needs_own_pin, struct rdmareg_error *err);

/*
 * Pins a range, and fills the zeroed @list. A fatal signal always ends the call. With
 * @interruptible, so does a signal whose handler lacks SA_RESTART.
 */
int rdmareg_pin(struct rdmareg_pin *pin, struct rdmareg_pagelist *list,
		unsigned long addr, size_t length, bool write,
		bool interruptible, struct rdmareg_error *err);
/* Fails unless the current process still maps the pinned pages at @addr. */
int rdmareg_pin_compare(const struct rdmareg_pin *pin,
			const struct rdmareg_pagelist *list, unsigned long addr,
			struct rdmareg_error *err);
/* Takes the pin's charge off RLIMIT_MEMLOCK, or puts it back with no check. */
void rdmareg_pin_set_charged(struct rdmareg_pin *pin, bool charged);
/* Any task may call this. It does nothing if nothing is pinned. */
void rdmareg_unpin(struct rdmareg_pin *pin,
		   const struct rdmareg_pagelist *list);
/* For an MR that cannot be deregistered: its pages stay pinned and charged. */
void rdmareg_pin_abandon(struct rdmareg_pin *pin);

#endif
