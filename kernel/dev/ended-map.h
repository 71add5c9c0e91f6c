/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_DEV_ENDED_MAP_H
#define RDMAREG_DEV_ENDED_MAP_H

#include "../base/charge.h"

struct rdmareg_ended {
	struct rdmareg_ended_map *map; /* set once, by the first mmap() */
	/* struct rdmareg_file holds the reference. */
	struct rdmareg_account *account;
};

int rdmareg_ended_mmap(struct rdmareg_ended *ended, struct vm_area_struct *vma);
void rdmareg_ended_destroy(struct rdmareg_ended *ended);

/* The rest work in any context, and do nothing before the first mmap(). */
void rdmareg_ended_clear(struct rdmareg_ended *ended, u32 id);
void rdmareg_ended_mark(struct rdmareg_ended *ended, u32 id);
void rdmareg_ended_mark_all(struct rdmareg_ended *ended);
/* Sets the bit that reports a device removal. Returns true if it was clear. */
bool rdmareg_ended_mark_removal(struct rdmareg_ended *ended);
bool rdmareg_ended_has_removal(struct rdmareg_ended *ended);
/* Writes the kernel memory charged to the user, and the caller's limit, to the map. */
void rdmareg_ended_update_charge(struct rdmareg_ended *ended);
/* The bytes that the map itself is charged. */
size_t rdmareg_ended_charged(struct rdmareg_ended *ended);

#endif
