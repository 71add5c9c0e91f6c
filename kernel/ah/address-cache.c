// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Sharing addresses: finding, holding and putting them.
 *
 * An address's count passes between 0 and 1 only under cache->lock, which is
 * all that a hit or a put takes.
 */
#include <linux/hash.h>
#include <trace/events/rdmareg.h>

#include "address-idle.h"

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
	if (test_and_set_bit(bit, &address->flags))
		return;
	if (bit == RDMAREG_ADDRESS_IS_STALE)
		trace_rdmareg_address_stale(address);
	queue_work(rdmareg_wq, &address->domain->addresses.trim_work);
}
