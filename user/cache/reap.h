/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * To "reap" a cache is to free the entries whose pages have changed. The reaper
 * is the thread that does so. Callers hold no lock.
 */
#ifndef RDMAREG_CACHE_REAP_H
#define RDMAREG_CACHE_REAP_H

#include "types.h"

#pragma GCC visibility push(hidden)

void cache_reap_if_fired(struct rdmareg_cache *cache);
/* Also waits for the keys that other threads are deregistering. */
void cache_reap_and_wait(struct rdmareg_cache *cache);
int reaper_start(struct rdmareg_cache *cache);
void reaper_stop(struct rdmareg_cache *cache);

#pragma GCC visibility pop

#endif
