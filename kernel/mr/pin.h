/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_MR_PIN_H
#define RDMAREG_MR_PIN_H

#include <linux/rdmareg.h>

/* Long-term pins of a process's pages, charged to its RLIMIT_MEMLOCK. */
struct rdmareg_pin {
	struct mm_struct *mm; /* NULL while nothing is pinned */
	struct page **pages;
	unsigned long npages;
	bool write;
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

int rdmareg_pin(struct rdmareg_pin *pin, unsigned long addr, size_t length,
		bool write, struct rdmareg_error *err);
/* Checks the range and its mappings as above, and pins it. */
int rdmareg_check_and_pin(struct rdmareg_pin *pin, u64 addr, u64 length,
			  bool write, struct rdmareg_error *err);
/* Any task may call this. It does nothing if nothing is pinned. */
void rdmareg_unpin(struct rdmareg_pin *pin);
/* For an MR that cannot be deregistered: its pages stay pinned and charged. */
void rdmareg_pin_abandon(struct rdmareg_pin *pin);

#endif
