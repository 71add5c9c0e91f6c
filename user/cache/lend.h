/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Giving each lease of a parent a remote key of its own. Callers hold no lock. */
#ifndef RDMAREG_CACHE_LEND_H
#define RDMAREG_CACHE_LEND_H

#include "types.h"

#pragma GCC visibility push(hidden)

int lender_open(struct rdmareg_cache *cache);
/* No lease may be left. A child of fork() must not call this. */
void lender_close(struct lender *lender);
/* Frees the device objects that no lease is using, and counts that in frees.freed. */
void lender_shrink(struct rdmareg_cache *cache);

/* Whether a miss on @want, whose key must end at the put, should make a parent. */
bool lender_prepare(struct rdmareg_cache *cache, const struct range *want);
/* Puts a new key for @want into @lease. If it cannot, the caller must register. */
bool lend_key(struct rdmareg_cache *cache, struct entry *parent,
	      const struct range *want, struct rdmareg_lease *lease);
/* Ends the key that lend_key() made. The lease on its parent remains. */
int end_lent_key(struct rdmareg_cache *cache,
		 const struct rdmareg_lease *lease);

#pragma GCC visibility pop

#endif
