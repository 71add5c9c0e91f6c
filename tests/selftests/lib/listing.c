// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Looking objects up in a listing. */
#include <stdlib.h>

#include "check.h"
#include "listing.h"

struct listing listing_take(void)
{
	static struct listing last;

	free(last.entries);
	last.count = rdmareg_list_objects(&last.entries, sizeof(*last.entries));
	if (last.count < 0)
		fatal("%s", rdmareg_last_error());
	return last;
}

int listing_count(struct listing listing, uint32_t domain,
		  enum rdmareg_type type)
{
	int count = 0;

	for (int i = 0; i < listing.count; i++)
		count += listing.entries[i].domain == domain &&
			 listing.entries[i].type == type;
	return count;
}

const struct rdmareg_entry *listing_region_at(struct listing listing,
					      const void *addr)
{
	for (int i = 0; i < listing.count; i++)
		if (listing.entries[i].type == RDMAREG_TYPE_REGION &&
		    listing.entries[i].info.region.addr == (uintptr_t)addr)
			return &listing.entries[i];
	return NULL;
}

const struct rdmareg_entry *listing_domain(struct listing listing,
					   uint32_t domain)
{
	for (int i = 0; i < listing.count; i++)
		if (listing.entries[i].type == RDMAREG_TYPE_DOMAIN &&
		    listing.entries[i].domain == domain)
			return &listing.entries[i];
	return NULL;
}

const struct rdmareg_entry *listing_domain_of(struct listing listing, pid_t pid)
{
	for (int i = 0; i < listing.count; i++)
		if (listing.entries[i].type == RDMAREG_TYPE_DOMAIN &&
		    listing.entries[i].info.domain.pid == (uint32_t)pid)
			return &listing.entries[i];
	return NULL;
}
