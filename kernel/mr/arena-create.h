/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_MR_ARENA_CREATE_H
#define RDMAREG_MR_ARENA_CREATE_H

#include "arena.h"

/* Checks and pins the current process's memory, as a private arena. */
struct rdmareg_arena *rdmareg_arena_pin_private(u64 addr, u64 length,
						unsigned int access,
						struct rdmareg_error *err);
/* Pins a range that has passed rdmareg_pin_check() into an empty arena. */
int rdmareg_arena_pin(struct rdmareg_arena *arena, unsigned long addr,
		      size_t length, bool interruptible,
		      struct rdmareg_error *err);
/* Makes a private arena of whole pages. */
struct rdmareg_arena *rdmareg_arena_of_pages(struct page *const *pages,
					     unsigned long npages,
					     unsigned int access,
					     struct rdmareg_error *err);

/* As the exported constructors, but the arena belongs to the current process. */
struct rdmareg_arena *rdmareg_process_arena_create(u64 addr, u64 length,
						   unsigned int access,
						   struct rdmareg_error *err);
struct rdmareg_arena *rdmareg_process_arena_import(int fd, u64 offset,
						   u64 length,
						   unsigned int access,
						   struct rdmareg_error *err);

#endif
