// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The AH cache of a domain: sharing AHs among equal requests, and evicting idle ones.
 *
 * An AH's reference count passes between 0 and 1 only under cache->lock. A hit or a
 * put takes no other lock of the cache, unless it has to free an AH. Only idle AHs are
 * freed, and only under the lock of struct rdmareg_ah_device, which nests outside
 * cache->lock.
 *
 * The index is a tree, because destroying an rhashtable waits for its resize worker.
 * That worker may do reclaim I/O, which a domain's last put must not wait for.
 */
#include <linux/slab.h>

#include "../base/error.h"
#include "../compat/compat.h"
#include "cache.h"
#include "handle.h"
#include "stale.h"

#define RDMAREG_DOMAIN_MAX_IDLE 1024
/*
 * Other users of a device cannot evict our idle AHs. So one client's idle AHs may
 * number at most the device's max_ah divided by this.
 */
#define RDMAREG_DEVICE_IDLE_SHARE 8

/* The idle AHs in all of one client's domains on one device. */
struct rdmareg_ah_quota {
	atomic_t nr_idle;
	int max_idle;
	refcount_t refs; /* one for each cache */
};

struct rdmareg_ah_cache {
	struct rdmareg_feature feature;

	/* Guards the next three fields, and is taken with interrupts off. */
	spinlock_t lock;
	struct rb_root tree;
	struct list_head idle; /* the AH that has been idle longest is first */
	unsigned int nr_idle;

	/* These three are set before the first AH is created. */
	struct rdmareg_ah_device *ahdev;
	struct list_head device_node;
	struct rdmareg_ah_quota *quota;

	struct work_struct trim_work;
};

static bool rdmareg_ah_over_quota(const struct rdmareg_ah_quota *quota)
{
	return atomic_read(&quota->nr_idle) > quota->max_idle;
}

static void rdmareg_ah_idle_add(struct rdmareg_ah_cache *cache,
				struct rdmareg_address *address)
{
	lockdep_assert_held(&cache->lock);
	list_add_tail(&address->entry.idle, &cache->idle);
	WRITE_ONCE(cache->nr_idle, cache->nr_idle + 1);
	atomic_inc(&cache->quota->nr_idle);
}

static void rdmareg_ah_idle_del(struct rdmareg_ah_cache *cache,
				struct rdmareg_address *address)
{
	lockdep_assert_held(&cache->lock);
	list_del(&address->entry.idle);
	WRITE_ONCE(cache->nr_idle, cache->nr_idle - 1);
	atomic_dec(&cache->quota->nr_idle);
}

/* Takes an idle AH out of the cache, so that no lookup can find it. */
static void rdmareg_ah_unlink(struct rdmareg_ah_cache *cache,
			      struct rdmareg_address *address)
{
	rdmareg_ah_idle_del(cache, address);
	if (!RB_EMPTY_NODE(&address->entry.node))
		rb_erase(&address->entry.node, &cache->tree);
}

static void rdmareg_ah_free(struct rdmareg_address *address)
{
	rdmareg_ah_destroy(address->entry.cache->ahdev, address);
	kfree(address);
	cond_resched();
}

/* Frees the AH that has been idle longest, if more than @keep are idle. */
static bool rdmareg_ah_evict_oldest(struct rdmareg_ah_cache *cache,
				    unsigned int keep)
{
	struct rdmareg_address *address = NULL;

	spin_lock_irq(&cache->lock);
	if (cache->nr_idle > keep) {
		address = list_first_entry(&cache->idle, struct rdmareg_address,
					   entry.idle);
		rdmareg_ah_unlink(cache, address);
	}
	spin_unlock_irq(&cache->lock);
	if (!address)
		return false;
	rdmareg_ah_free(address);
	return true;
}

/* Evicts one AH from the cache with the most idle AHs. A NULL @quota means any client. */
static bool rdmareg_ah_evict_fullest(struct rdmareg_ah_device *ahdev,
				     const struct rdmareg_ah_quota *quota)
{
	struct rdmareg_ah_cache *cache, *fullest;
	unsigned int most;

	lockdep_assert_held(&ahdev->lock);
	do {
		fullest = NULL;
		most = 0;
		list_for_each_entry(cache, &ahdev->caches, device_node) {
			unsigned int idle = READ_ONCE(cache->nr_idle);

			if (idle > most && (!quota || cache->quota == quota)) {
				fullest = cache;
				most = idle;
			}
		}
	} while (fullest && !rdmareg_ah_evict_oldest(fullest, 0));
	return fullest;
}

static void rdmareg_ah_evict_flagged(struct rdmareg_ah_cache *cache)
{
	struct rdmareg_address *address, *next;
	LIST_HEAD(to_free);

	spin_lock_irq(&cache->lock);
	list_for_each_entry_safe(address, next, &cache->idle, entry.idle) {
		if (!READ_ONCE(address->flags))
			continue;
		rdmareg_ah_unlink(cache, address);
		list_add(&address->entry.idle, &to_free);
	}
	spin_unlock_irq(&cache->lock);

	list_for_each_entry_safe(address, next, &to_free, entry.idle)
		rdmareg_ah_free(address);
}

/*
 * Frees the idle AHs beyond the domain's limit and the client's quota. With @flagged,
 * it also frees the idle AHs that are stale or unconfirmed.
 */
static void rdmareg_ah_trim(struct rdmareg_ah_cache *cache, bool flagged)
{
	mutex_lock(&cache->ahdev->lock);
	/* This comes first, to bound the list that is walked with interrupts off. */
	while (rdmareg_ah_evict_oldest(cache, RDMAREG_DOMAIN_MAX_IDLE))
		;
	if (flagged)
		rdmareg_ah_evict_flagged(cache);
	while (rdmareg_ah_over_quota(cache->quota) &&
	       rdmareg_ah_evict_fullest(cache->ahdev, cache->quota))
		;
	mutex_unlock(&cache->ahdev->lock);
}

static void rdmareg_ah_trim_work(struct work_struct *work)
{
	rdmareg_ah_trim(container_of(work, struct rdmareg_ah_cache, trim_work),
			true);
}

static void rdmareg_ah_cache_init(struct rdmareg_feature *feature)
{
	struct rdmareg_ah_cache *cache =
		container_of(feature, struct rdmareg_ah_cache, feature);

	spin_lock_init(&cache->lock);
	INIT_LIST_HEAD(&cache->idle);
	INIT_WORK(&cache->trim_work, rdmareg_ah_trim_work);
}

/* Every AH is idle by now, since an AH with references holds the domain. */
static void rdmareg_ah_cache_destroy(struct rdmareg_feature *feature)
{
	struct rdmareg_ah_cache *cache =
		container_of(feature, struct rdmareg_ah_cache, feature);
	struct rdmareg_ah_device *ahdev = cache->ahdev;

	if (!ahdev)
		return;
	mutex_lock(&ahdev->lock);
	while (rdmareg_ah_evict_oldest(cache, 0))
		;
	list_del(&cache->device_node);
	mutex_unlock(&ahdev->lock);
	/* With the AHs gone, no event can queue the work again. */
	cancel_work_sync(&cache->trim_work);
	if (refcount_dec_and_test(&cache->quota->refs))
		kfree(cache->quota);
	rdmareg_ah_device_put(ahdev);
}

static const struct rdmareg_feature_ops rdmareg_ah_cache_ops = {
	.size = sizeof(struct rdmareg_ah_cache),
	.init = rdmareg_ah_cache_init,
	.destroy = rdmareg_ah_cache_destroy,
};

/* Shares the quota of the client's other caches on the device, or allocates one. */
static struct rdmareg_ah_quota *
rdmareg_ah_quota_get(struct rdmareg_ah_device *ahdev,
		     const struct rdmareg_domain *domain)
{
	struct rdmareg_ah_quota *quota;
	struct rdmareg_ah_cache *cache;

	lockdep_assert_held(&ahdev->lock);
	list_for_each_entry(cache, &ahdev->caches, device_node) {
		if (cache->feature.domain->binding == domain->binding) {
			refcount_inc(&cache->quota->refs);
			return cache->quota;
		}
	}
	quota = kzalloc(sizeof(*quota), GFP_NOIO);
	if (!quota)
		return NULL;
	refcount_set(&quota->refs, 1);
	quota->max_idle = domain->device->attrs.max_ah /
			  RDMAREG_DEVICE_IDLE_SHARE;
	return quota;
}

/* Adds the cache to its device's list, unless it is there. Fails without memory. */
static bool rdmareg_ah_cache_join(struct rdmareg_ah_cache *cache)
{
	struct rdmareg_domain *domain = cache->feature.domain;
	struct rdmareg_ah_device *ahdev;
	bool joined;

	/* Pairs with the release below: if cache->ahdev is set, so is cache->quota. */
	if (smp_load_acquire(&cache->ahdev))
		return true;
	ahdev = rdmareg_ah_device_get(domain->device);
	if (!ahdev)
		return false;

	mutex_lock(&ahdev->lock);
	if (!cache->quota)
		cache->quota = rdmareg_ah_quota_get(ahdev, domain);
	joined = cache->quota;
	if (joined && !cache->ahdev) {
		list_add(&cache->device_node, &ahdev->caches);
		kref_get(&ahdev->refs);
		/* This pairs with the acquire above. */
		smp_store_release(&cache->ahdev, ahdev);
	}
	mutex_unlock(&ahdev->lock);
	rdmareg_ah_device_put(ahdev);
	return joined;
}

/* What the tree is ordered by. The hash saves most calls of memcmp(). */
struct rdmareg_ah_search {
	u32 hash;
	const struct rdmareg_ah_request *request;
};

/* The hash covers the fields that usually differ. A collision costs only a memcmp(). */
static u32 rdmareg_ah_hash(const struct rdmareg_ah_request *request)
{
	const struct rdmareg_address_attr *attr = &request->attr;

	return ipv6_addr_hash((const struct in6_addr *)attr->dgid) ^
	       attr->dlid ^ attr->flow_label ^ (request->source << 24);
}

static int rdmareg_ah_compare(const void *arg, const struct rb_node *node)
{
	const struct rdmareg_address *address =
		rb_entry(node, struct rdmareg_address, entry.node);
	const struct rdmareg_ah_search *search = arg;

	if (search->hash != address->entry.hash)
		return search->hash < address->entry.hash ? -1 : 1;
	return memcmp(search->request, &address->request,
		      sizeof(address->request));
}

static int rdmareg_ah_compare_nodes(struct rb_node *a, const struct rb_node *b)
{
	struct rdmareg_address *address = rb_entry(a, struct rdmareg_address,
						   entry.node);
	struct rdmareg_ah_search search = { address->entry.hash,
					    &address->request };

	return rdmareg_ah_compare(&search, b);
}

/* Takes a reference to the AH at @node, unless there is none or it has a flag in @mask. */
static struct rdmareg_address *rdmareg_ah_hold(struct rb_node *node,
					       unsigned long mask)
{
	struct rdmareg_address *address =
		rb_entry_safe(node, struct rdmareg_address, entry.node);

	if (!address || READ_ONCE(address->flags) & mask)
		return NULL;
	if (refcount_read(&address->refs))
		return rdmareg_address_get(address);
	rdmareg_ah_idle_del(address->entry.cache, address);
	refcount_set(&address->refs, 1);
	rdmareg_domain_get(address->domain);
	return address;
}

static struct rdmareg_address *
rdmareg_ah_find(struct rdmareg_ah_cache *cache,
		const struct rdmareg_ah_request *request, unsigned long mask)
{
	struct rdmareg_ah_search search = { rdmareg_ah_hash(request), request };
	struct rdmareg_address *address;
	struct rb_node *node;

	spin_lock_irq(&cache->lock);
	node = rb_find(&search, &cache->tree, rdmareg_ah_compare);
	address = rdmareg_ah_hold(node, mask);
	spin_unlock_irq(&cache->lock);
	return address;
}

/*
 * Adds @fresh to the tree and returns it. If another task has just added an AH for the
 * same request, and that AH is not stale, this frees @fresh and returns that AH.
 */
static struct rdmareg_address *rdmareg_ah_insert(struct rdmareg_ah_cache *cache,
						 struct rdmareg_address *fresh)
{
	struct rdmareg_address *other;
	struct rb_node *node;

	spin_lock_irq(&cache->lock);
	node = rb_find_add(&fresh->entry.node, &cache->tree,
			   rdmareg_ah_compare_nodes);
	other = rdmareg_ah_hold(node, BIT(RDMAREG_AH_STALE));
	if (node && !other) {
		rb_replace_node(node, &fresh->entry.node, &cache->tree);
		RB_CLEAR_NODE(node);
	}
	spin_unlock_irq(&cache->lock);
	if (!other)
		return fresh;

	set_bit(RDMAREG_AH_STALE, &fresh->flags);
	rdmareg_address_put_sync(fresh);
	return other;
}

/* Creates the device's AH, and evicts idle AHs if the device has no room for it. */
static int rdmareg_ah_create_or_evict(struct rdmareg_ah_device *ahdev,
				      struct rdmareg_address *address,
				      struct rdmareg_error *err)
{
	bool evicted;
	int ret;

	do {
		ret = rdmareg_ah_create(ahdev, address, NULL);
		if (!ret)
			return 0;
		/* Many drivers return ENOMEM when their table is full. */
		if (ret != -ENOSPC && ret != -ENOMEM)
			break;
		mutex_lock(&ahdev->lock);
		evicted = rdmareg_ah_evict_fullest(ahdev, NULL);
		mutex_unlock(&ahdev->lock);
		/* ENOMEM may be a real lack of memory, so it evicts only one AH. */
	} while (evicted && ret == -ENOSPC);

	/* Retry even if we evicted nothing: another task may have freed an AH. */
	return rdmareg_ah_create(ahdev, address, err);
}

struct rdmareg_address *
rdmareg_ah_cache_lookup(struct rdmareg_domain *domain,
			const struct rdmareg_ah_request *request)
{
	struct rdmareg_address *address;
	struct rdmareg_ah_cache *cache;

	cache = rdmareg_feature_find(domain, &rdmareg_ah_cache_ops);
	if (!cache)
		return NULL;
	address = rdmareg_ah_find(cache, request, ULONG_MAX);
	if (!address || !rdmareg_ah_check(address))
		return address;
	rdmareg_address_put_sync(address);
	return NULL;
}

struct rdmareg_address *
rdmareg_ah_cache_add(struct rdmareg_domain *domain,
		     const struct rdmareg_ah_request *request,
		     const struct rdmareg_ah_path *path,
		     struct rdmareg_error *err)
{
	struct rdmareg_address *address;
	struct rdmareg_ah_cache *cache;
	int ret;

	cache = rdmareg_feature_get(domain, &rdmareg_ah_cache_ops, err);
	if (IS_ERR(cache))
		return ERR_CAST(cache);
	if (!rdmareg_ah_cache_join(cache))
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY));

	/* The neighbour has just answered, so an unconfirmed AH may be good again. */
	address = rdmareg_ah_find(cache, request, BIT(RDMAREG_AH_STALE));
	if (address) {
		clear_bit(RDMAREG_AH_UNCONFIRMED, &address->flags);
		ret = rdmareg_ah_revalidate(address);
		if (!ret)
			return address;
		rdmareg_address_put_sync(address);
		if (ret == -ENOMEM)
			return ERR_PTR(rdmareg_fail(err,
						    RDMAREG_CAUSE_NO_MEMORY));
	}

	address = kzalloc(sizeof(*address), GFP_KERNEL_ACCOUNT);
	if (!address)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY));
	refcount_set(&address->refs, 1);
	address->trim_work = &cache->trim_work;
	address->domain = domain;
	address->request = *request;
	address->path = *path;
	RB_CLEAR_NODE(&address->entry.node);
	address->entry.hash = rdmareg_ah_hash(request);
	address->entry.cache = cache;
	ret = rdmareg_ah_create_or_evict(cache->ahdev, address, err);
	if (ret) {
		kfree(address);
		return ERR_PTR(ret);
	}
	rdmareg_domain_get(domain);
	return rdmareg_ah_insert(cache, address);
}

struct rdmareg_address *rdmareg_address_get(struct rdmareg_address *address)
{
	refcount_inc(&address->refs);
	return address;
}
EXPORT_SYMBOL_GPL(rdmareg_address_get);

static void rdmareg_ah_put(struct rdmareg_address *address, bool sync)
{
	struct rdmareg_ah_cache *cache = address->entry.cache;
	struct rdmareg_domain *domain = address->domain;
	unsigned long irqflags;
	bool flagged, trim;

	/* This is refcount_dec_and_lock_irqsave(), whose locking sparse misreads. */
	if (refcount_dec_not_one(&address->refs))
		return;
	spin_lock_irqsave(&cache->lock, irqflags);
	if (!refcount_dec_and_test(&address->refs)) {
		spin_unlock_irqrestore(&cache->lock, irqflags);
		return;
	}
	rdmareg_ah_idle_add(cache, address);
	flagged = READ_ONCE(address->flags);
	trim = flagged || cache->nr_idle > RDMAREG_DOMAIN_MAX_IDLE ||
	       rdmareg_ah_over_quota(cache->quota);
	spin_unlock_irqrestore(&cache->lock, irqflags);

	if (sync) {
		if (trim)
			rdmareg_ah_trim(cache, flagged);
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
		rdmareg_ah_put(address, false);
}
EXPORT_SYMBOL_GPL(rdmareg_address_put);

void rdmareg_address_put_sync(struct rdmareg_address *address)
{
	might_sleep();
	rdmareg_ah_put(address, true);
}
