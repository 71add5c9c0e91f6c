// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Sharing addresses, and keeping idle ones within bounds.
 *
 * An address's count passes between 0 and 1 only under cache->lock, which is
 * all that a hit or a put takes. Only idle addresses are freed, and only under
 * rdmareg_caches_lock, which nests outside cache->lock. So its holder can visit
 * any address, and knows that no handle is about to return to the device.
 */
#include <linux/hash.h>

#include "address.h"

#define RDMAREG_DOMAIN_MAX_IDLE 1024
/* Other users of a device cannot evict ours, so a client keeps only 1 in: */
#define RDMAREG_DEVICE_IDLE_SHARE 8

static DEFINE_MUTEX(rdmareg_caches_lock);
static LIST_HEAD(rdmareg_caches);

static struct rdmareg_domain *to_domain(struct rdmareg_address_cache *cache)
{
	return container_of(cache, struct rdmareg_domain, addresses);
}

static bool rdmareg_binding_has_excess(const struct rdmareg_binding *binding)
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

static void rdmareg_cache_trim(struct rdmareg_address_cache *cache, bool sweep)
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

/* It only spares the tree comparisons, so a collision does no harm. */
static __always_inline u32
rdmareg_request_hash(const struct rdmareg_address_request *request)
{
	const u64 *word = (const u64 *)request;

	return hash_64(word[0] + 3 * word[1] + rol64(word[2] ^ word[6], 17) +
			       rol64(word[3] ^ word[7], 29) +
			       rol64(word[4] ^ word[8], 43),
		       32);
}

/* A third of the cost of memcmp(), which matters for a hit. */
static __always_inline bool
rdmareg_request_equal(const struct rdmareg_address_request *first,
		      const struct rdmareg_address_request *second)
{
	const u64 *a = (const u64 *)first, *b = (const u64 *)second;

	BUILD_BUG_ON(sizeof(*first) != 11 * sizeof(u64));
	return a[0] == b[0] && a[1] == b[1] && a[2] == b[2] && a[3] == b[3] &&
	       a[4] == b[4] && a[5] == b[5] && a[6] == b[6] && a[7] == b[7] &&
	       a[8] == b[8] && a[9] == b[9] && a[10] == b[10];
}

struct rdmareg_cache_key {
	const struct rdmareg_address_request *request;
	u32 hash;
};

static __always_inline int rdmareg_cache_cmp(const void *arg,
					     const struct rb_node *node)
{
	const struct rdmareg_address *address =
		rb_entry(node, struct rdmareg_address, node);
	const struct rdmareg_cache_key *key = arg;

	if (key->hash != address->hash)
		return key->hash < address->hash ? -1 : 1;
	if (likely(rdmareg_request_equal(key->request, &address->request)))
		return 0;
	return memcmp(key->request, &address->request, sizeof(*key->request));
}

static int rdmareg_cache_order(struct rb_node *a, const struct rb_node *b)
{
	struct rdmareg_address *address = rb_entry(a, typeof(*address), node);
	struct rdmareg_cache_key key = { &address->request, address->hash };

	return rdmareg_cache_cmp(&key, b);
}

/* Holds the address at @node, unless there is none or it has one of @flags. */
static __always_inline struct rdmareg_address *
rdmareg_cache_hold(struct rb_node *node, unsigned long flags)
{
	struct rdmareg_address *address =
		rb_entry_safe(node, struct rdmareg_address, node);

	if (!address || READ_ONCE(address->flags) & flags)
		return NULL;
	if (refcount_read(&address->refs))
		return rdmareg_address_get(address);
	rdmareg_idle_del(address);
	refcount_set(&address->refs, 1);
	refcount_inc(&address->domain->refs);
	return address;
}

static __always_inline struct rdmareg_address *
rdmareg_cache_find(struct rdmareg_address_cache *cache,
		   const struct rdmareg_address_request *request,
		   unsigned long unwanted)
{
	struct rdmareg_cache_key key = { request,
					 rdmareg_request_hash(request) };
	struct rdmareg_address *address;
	struct rb_node *node;

	spin_lock_irq(&cache->lock);
	node = rb_find(&key, &cache->tree, rdmareg_cache_cmp);
	address = rdmareg_cache_hold(node, unwanted);
	spin_unlock_irq(&cache->lock);
	return address;
}

/* Returns @fresh, or in its stead a good address that got there first. */
static struct rdmareg_address *
rdmareg_cache_insert(struct rdmareg_address_cache *cache,
		     struct rdmareg_address *fresh)
{
	struct rdmareg_address *first;
	struct rb_node *node;

	fresh->hash = rdmareg_request_hash(&fresh->request);
	spin_lock_irq(&cache->lock);
	node = rb_find_add(&fresh->node, &cache->tree, rdmareg_cache_order);
	first = rdmareg_cache_hold(node, BIT(RDMAREG_ADDRESS_IS_STALE));
	if (node && !first) {
		rb_replace_node(node, &fresh->node, &cache->tree);
		RB_CLEAR_NODE(node);
	}
	spin_unlock_irq(&cache->lock);
	if (!first)
		return fresh;

	set_bit(RDMAREG_ADDRESS_IS_STALE, &fresh->flags);
	rdmareg_address_put_sync(fresh);
	return first;
}

/* Passes @address on, unless it is NULL or stale. */
static struct rdmareg_address *rdmareg_if_good(struct rdmareg_address *address)
{
	if (!address || !rdmareg_address_stale(address))
		return address;
	rdmareg_address_put_sync(address);
	return NULL;
}

struct rdmareg_address *
rdmareg_address_lookup(struct rdmareg_domain *domain,
		       const struct rdmareg_address_request *request)
{
	return rdmareg_if_good(rdmareg_cache_find(&domain->addresses, request,
						  ULONG_MAX));
}

/* Makes an address, at the cost of idle ones if the device has no room. */
static struct rdmareg_address *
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

struct rdmareg_address *
rdmareg_address_share(struct rdmareg_domain *domain,
		      const struct rdmareg_address_request *request,
		      const struct rdmareg_address_key *key,
		      struct rdmareg_error *err)
{
	struct rdmareg_address *address;

	address = rdmareg_cache_find(&domain->addresses, request,
				     BIT(RDMAREG_ADDRESS_IS_STALE));
	if (address) {
		clear_bit(RDMAREG_ADDRESS_IN_DOUBT, &address->flags);
		rdmareg_address_verify(address);
		if (rdmareg_if_good(address))
			return address;
	}

	address = rdmareg_cache_make(domain, request, key, err);
	if (IS_ERR(address))
		return address;
	return rdmareg_cache_insert(&domain->addresses, address);
}

struct rdmareg_address *rdmareg_address_get(struct rdmareg_address *address)
{
	refcount_inc(&address->refs);
	return address;
}
EXPORT_SYMBOL_GPL(rdmareg_address_get);

static __always_inline void
rdmareg_address_drop(struct rdmareg_address *address, bool sync)
{
	struct rdmareg_domain *domain = address->domain;
	struct rdmareg_address_cache *cache = &domain->addresses;
	unsigned long flags;
	bool marked, trim;

	if (refcount_read(&address->refs) > 1 &&
	    refcount_dec_not_one(&address->refs))
		return;
	spin_lock_irqsave(&cache->lock, flags);
	if (!refcount_dec_and_test(&address->refs)) {
		spin_unlock_irqrestore(&cache->lock, flags);
		return;
	}
	rdmareg_idle_add(address);
	marked = READ_ONCE(address->flags);
	trim = marked || cache->nr_idle > RDMAREG_DOMAIN_MAX_IDLE ||
	       rdmareg_binding_has_excess(domain->binding);
	spin_unlock_irqrestore(&cache->lock, flags);

	if (sync) {
		if (trim)
			rdmareg_cache_trim(cache, marked);
		rdmareg_domain_put(domain);
	} else {
		if (trim)
			queue_work(rdmareg_wq, &cache->trim_work);
		rdmareg_domain_put_async(domain);
	}
}

void rdmareg_address_put(struct rdmareg_address *address)
{
	if (address)
		rdmareg_address_drop(address, false);
}
EXPORT_SYMBOL_GPL(rdmareg_address_put);

void rdmareg_address_put_sync(struct rdmareg_address *address)
{
	might_sleep();
	rdmareg_address_drop(address, true);
}

/* If it is held now, either its last put sees the flag or the sweep sees it. */
void rdmareg_address_mark(struct rdmareg_address *address,
			  enum rdmareg_address_bit bit)
{
	if (!test_and_set_bit(bit, &address->flags))
		queue_work(rdmareg_wq, &address->domain->addresses.trim_work);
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

void rdmareg_addresses_visit(struct rdmareg_binding *binding,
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

		if (binding && domain->binding != binding)
			continue;
		for (id = 0; (address = rdmareg_address_next(domain, &id));
		     id++)
			visit(address, arg);
	}
	mutex_unlock(&rdmareg_caches_lock);
}
