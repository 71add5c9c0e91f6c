/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_AH_ADDRESS_IDLE_H
#define RDMAREG_AH_ADDRESS_IDLE_H

#include "address.h"

#define RDMAREG_DOMAIN_MAX_IDLE 1024
/* Other users of a device cannot evict ours, so a client keeps only 1 in: */
#define RDMAREG_DEVICE_IDLE_SHARE 8

static inline bool
rdmareg_binding_has_excess(const struct rdmareg_binding *binding)
{
	return atomic_read(&binding->idle_addresses) >
	       binding->device->attrs.max_ah / RDMAREG_DEVICE_IDLE_SHARE;
}

static __always_inline void rdmareg_idle_add(struct rdmareg_address *address)
{
	struct rdmareg_domain *domain = address->domain;

	lockdep_assert_held(&domain->addresses.lock);
	list_add_tail(&address->idle, &domain->addresses.idle);
	WRITE_ONCE(domain->addresses.nr_idle, domain->addresses.nr_idle + 1);
	atomic_inc(&domain->binding->idle_addresses);
}

static __always_inline void rdmareg_idle_del(struct rdmareg_address *address)
{
	struct rdmareg_domain *domain = address->domain;

	lockdep_assert_held(&domain->addresses.lock);
	list_del(&address->idle);
	WRITE_ONCE(domain->addresses.nr_idle, domain->addresses.nr_idle - 1);
	atomic_dec(&domain->binding->idle_addresses);
}

/* Frees idle addresses beyond the bounds; with @sweep, those with a flag too. */
void rdmareg_cache_trim(struct rdmareg_address_cache *cache, bool sweep);
/* Makes an address, at the cost of idle ones if the device has no room. */
struct rdmareg_address *
rdmareg_cache_make(struct rdmareg_domain *domain,
		   const struct rdmareg_address_request *request,
		   const struct rdmareg_address_key *key,
		   struct rdmareg_error *err);

#endif
