/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_LISTING_H
#define SELFTESTS_LISTING_H

#include <sys/types.h>

#include <rdmareg.h>

struct listing {
	struct rdmareg_entry *entries;
	int count;
};

/* What the caller can see now; valid until the next call. */
struct listing listing_take(void);
/* Entries of a type, in one domain. */
int listing_count(struct listing listing, uint32_t domain,
		  enum rdmareg_type type);
/* These return NULL if there is none. */
const struct rdmareg_entry *listing_region_at(struct listing listing,
					      const void *addr);
const struct rdmareg_entry *listing_domain(struct listing listing,
					   uint32_t domain);
const struct rdmareg_entry *listing_domain_of(struct listing listing,
					      pid_t pid);

#endif
