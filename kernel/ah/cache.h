/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_AH_CACHE_H
#define RDMAREG_AH_CACHE_H

#include "address.h"

/* Returns a reference to the cached AH for @request if that is still good, or NULL. */
struct rdmareg_address *
rdmareg_ah_cache_lookup(struct rdmareg_domain *domain,
			const struct rdmareg_ah_request *request);
/*
 * Returns a reference to the AH for @request, which has just resolved to @path. The
 * AH is created unless a good one is cached. It is stale already if the network has
 * changed since @path was resolved.
 */
struct rdmareg_address *
rdmareg_ah_cache_add(struct rdmareg_domain *domain,
		     const struct rdmareg_ah_request *request,
		     const struct rdmareg_ah_path *path,
		     struct rdmareg_error *err);
/* As rdmareg_address_put(), but it sleeps, and leaves nothing to a worker. */
void rdmareg_address_put_sync(struct rdmareg_address *address);

#endif
