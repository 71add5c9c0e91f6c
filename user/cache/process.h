/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What the caches of a process do together. Callers hold no lock, and have no
 * entries on a to-free list.
 */
#ifndef RDMAREG_CACHE_PROCESS_H
#define RDMAREG_CACHE_PROCESS_H

#include "../lib/abi.h"
#include "types.h"

#pragma GCC visibility push(hidden)

int process_add(struct rdmareg_cache *cache);
/* Waits until no other thread is using @cache through the process's list. */
void process_remove(struct rdmareg_cache *cache);
/* Evicts until the process's idle entries are within idle_budget(@cache). */
void process_trim(struct rdmareg_cache *cache);
/* Evicts up to @count entries of domain caches. Returns false if there was none. */
bool process_evict_regions(uint64_t count);
/* Evicts for a call that has met a limit. Returns true if it should try again. */
bool process_make_room(struct rr_shortage *shortage);

#pragma GCC visibility pop

#endif
