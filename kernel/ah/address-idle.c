// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Keeping idle addresses within bounds, in all domains together.
 *
 * Only idle addresses are freed, and only under rdmareg_caches_lock, which nests
 * outside cache->lock. So its holder can visit any address, and knows that no
 * handle is about to return to the device.
 *
 * No reclaim I/O under that lock: a domain's last put takes it, and a driver may
 * put its domain to recover the disk that the I/O would wait for. Visitors
 * allocate only atomically, and rdmareg_address_free() forbids I/O.
 */
#include "address-idle.h"

static DEFINE_MUTEX(rdmareg_caches_lock);
static LIST_HEAD(rdmareg_caches);

static struct rdmareg_domain *to_domain(struct rdmareg_address_cache *cache)
{
	return container_of(cache, struct rdmareg_domain, addresses);
}

/* Makes an idle address unfindable. */
static void rdmareg_cache_take(struct rdmareg_address *address)
{
	rdmareg_idle_del(address);
	if (!RB_EMPTY_NODE(&address->node))
		rb_erase(&address->node, &address->domain->addresses.tree);
}

/* Frees the longest idle address, if more than @keep are idle. */
static bool rdmareg_cache_evict(struct rdmareg_address_cache *cache,
				unsigned int keep)
{
	struct rdmareg_address *address = NULL;

	lockdep_assert_held(&rdmareg_caches_lock);
	spin_lock_irq(&cache->lock);
	if (cache->nr_idle > keep) {
		address = list_first_entry(&cache->idle, typeof(*address),
					   idle);
		rdmareg_cache_take(address);
	}
	spin_unlock_irq(&cache->lock);
	if (!address)
		return false;
	rdmareg_address_free(address);
	return true;
}

/* Evicts from the fullest cache on @device: of @binding, unless it is NULL. */
static bool rdmareg_evict_fullest(struct ib_device *device,
				  const struct rdmareg_binding *binding)
{
	struct rdmareg_address_cache *cache, *fullest;
	unsigned int most;

	lockdep_assert_held(&rdmareg_caches_lock);
	do {
		fullest = NULL;
		most = 0;
		list_for_each_entry(cache, &rdmareg_caches, node) {
			struct rdmareg_domain *domain = to_domain(cache);
			unsigned int idle = READ_ONCE(cache->nr_idle);

			if (domain->device == device && idle > most &&
			    (!binding || domain->binding == binding)) {
				fullest = cache;
				most = idle;
			}
		}
	} while (fullest && !rdmareg_cache_evict(fullest, 0));
	return fullest;
}

/* Frees the idle addresses that have a flag. */
static void rdmareg_cache_sweep(struct rdmareg_address_cache *cache)
{
	struct rdmareg_address *address, *next;
	LIST_HEAD(marked);

	lockdep_assert_held(&rdmareg_caches_lock);
	spin_lock_irq(&cache->lock);
	list_for_each_entry_safe(address, next, &cache->idle, idle) {
		if (!READ_ONCE(address->flags))
			continue;
		rdmareg_cache_take(address);
		list_add(&address->idle, &marked);
	}
	spin_unlock_irq(&cache->lock);

	list_for_each_entry_safe(address, next, &marked, idle)
		rdmareg_address_free(address);
}

void rdmareg_cache_trim(struct rdmareg_address_cache *cache, bool sweep)
{
	struct rdmareg_binding *binding = to_domain(cache)->binding;

	mutex_lock(&rdmareg_caches_lock);
	/* This comes first, to bound the sweep's time with interrupts off. */
	while (rdmareg_cache_evict(cache, RDMAREG_DOMAIN_MAX_IDLE))
		;
	if (sweep)
		rdmareg_cache_sweep(cache);
	while (rdmareg_binding_has_excess(binding) &&
	       rdmareg_evict_fullest(binding->device, binding))
		;
	mutex_unlock(&rdmareg_caches_lock);
}

static void rdmareg_cache_trim_work(struct work_struct *work)
{
	rdmareg_cache_trim(container_of(work, struct rdmareg_address_cache,
					trim_work),
			   true);
}

void rdmareg_address_cache_init(struct rdmareg_address_cache *cache)
{
	spin_lock_init(&cache->lock);
	cache->tree = RB_ROOT;
	INIT_LIST_HEAD(&cache->idle);
	INIT_LIST_HEAD(&cache->node);
	INIT_WORK(&cache->trim_work, rdmareg_cache_trim_work);
}

void rdmareg_address_cache_destroy(struct rdmareg_address_cache *cache)
{
	if (list_empty(&cache->node))
		return;

	mutex_lock(&rdmareg_caches_lock);
	while (rdmareg_cache_evict(cache, 0))
		;
	list_del(&cache->node);
	mutex_unlock(&rdmareg_caches_lock);
	/* With the addresses gone, no event can queue it again. */
	cancel_work_sync(&cache->trim_work);
}

struct rdmareg_address *
rdmareg_cache_make(struct rdmareg_domain *domain,
		   const struct rdmareg_address_request *request,
		   const struct rdmareg_address_key *key,
		   struct rdmareg_error *err)
{
	struct rdmareg_address *address;
	bool evicted;

	if (list_empty_careful(&domain->addresses.node)) {
		mutex_lock(&rdmareg_caches_lock);
		list_move(&domain->addresses.node, &rdmareg_caches);
		mutex_unlock(&rdmareg_caches_lock);
	}

	do {
		address = rdmareg_address_alloc(domain, request, key, NULL);
		if (!IS_ERR(address))
			return address;
		/* Many drivers say ENOMEM when their table is full. */
		if (PTR_ERR(address) != -ENOSPC && PTR_ERR(address) != -ENOMEM)
			break;
		mutex_lock(&rdmareg_caches_lock);
		evicted = rdmareg_evict_fullest(domain->device, NULL);
		mutex_unlock(&rdmareg_caches_lock);
		/* A shortage of memory must not empty everybody's cache. */
	} while (evicted && PTR_ERR(address) == -ENOSPC);

	/* Whoever had the lock before us may have made room, too. */
	return rdmareg_address_alloc(domain, request, key, err);
}

/* Finds the first address from *@id on. */
static struct rdmareg_address *
rdmareg_address_next(struct rdmareg_domain *domain, unsigned long *id)
{
	struct rdmareg_address *address = NULL;
	struct rdmareg_member *member;

	lockdep_assert_held(&rdmareg_caches_lock);
	for (;; ++*id) {
		xa_lock(&domain->members);
		member = xa_find(&domain->members, id, ULONG_MAX, XA_PRESENT);
		if (member)
			address = rdmareg_member_address(member);
		xa_unlock(&domain->members);
		cond_resched();
		if (address || !member)
			return address;
	}
}

void rdmareg_addresses_visit(struct ib_device *device,
			     void (*visit)(struct rdmareg_address *address,
					   void *arg),
			     void *arg)
{
	struct rdmareg_address_cache *cache;
	struct rdmareg_address *address;
	unsigned long id;

	mutex_lock(&rdmareg_caches_lock);
	list_for_each_entry(cache, &rdmareg_caches, node) {
		struct rdmareg_domain *domain = to_domain(cache);

		if (device && domain->device != device)
			continue;
		for (id = 0; (address = rdmareg_address_next(domain, &id));
		     id++)
			visit(address, arg);
	}
	mutex_unlock(&rdmareg_caches_lock);
}
