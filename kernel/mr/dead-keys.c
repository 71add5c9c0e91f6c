// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A dead key is the key of an MR that was deregistered. This file keeps a new
 * MR from getting a dead key that someone may still use.
 *
 * mlx5 gives the key of the user MR that was deregistered last to the next MR
 * of that size, and other drivers reuse at least a key's index. If the iova is
 * the same too, a peer that was cut off has access again, and an RDMA READ that
 * was queued for the old region lands in the new one. So a domain remembers the
 * keys that a peer may know, and those that an unfinished work request still
 * carries.
 *
 * For a fast registration we choose the key's low byte, and so can avoid the
 * dead keys. The driver chooses the key of a user MR. So we let temporary
 * placeholder MRs take the dead keys, until the real MR has been given another
 * key.
 */
#include <linux/bitmap.h>
#include <linux/random.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "dead-keys.h"
#include "pagelist.h"

/*
 * How many times a key in the ring is refused for a new user MR at overlapping
 * iovas, before it is accepted again. Each refusal costs one registration, so
 * this cannot be large.
 */
#define RDMAREG_KEY_REFUSALS 4

/*
 * Another task can free a dead key after our last placeholder and before our real
 * MR, which then gets that key. This limits how often we start again.
 */
#define RDMAREG_KEY_RACES 16

#define RDMAREG_KEY_VARIANTS 256 /* the values of a key's low byte */

#define RDMAREG_DEAD_KEYS 1024

/* A domain's record of its dead keys. */
struct rdmareg_dead_keys {
	struct rdmareg_feature feature;
	/* Guards the fields below, and each node in with_users. */
	spinlock_t lock;
	struct list_head with_users; /* of struct rdmareg_lkey_users */
	unsigned int next; /* the ring's oldest entry, overwritten next */
	/* The latest dead keys that a peer may know. */
	struct rdmareg_dead_key ring[RDMAREG_DEAD_KEYS];
};

struct rdmareg_placeholder {
	struct list_head node;
	struct ib_mr *mr;
};

/* The arguments of one call of rdmareg_dead_keys_reg_user_mr(). */
struct rdmareg_user_mr {
	struct rdmareg_dead_keys *dead;
	struct ib_pd *pd;
	u64 addr;
	u64 length;
	u64 iova;
	int access;
	struct list_head placeholders;
};

static void rdmareg_dead_keys_init(struct rdmareg_feature *feature)
{
	struct rdmareg_dead_keys *dead =
		container_of(feature, struct rdmareg_dead_keys, feature);

	spin_lock_init(&dead->lock);
	INIT_LIST_HEAD(&dead->with_users);
}

static const struct rdmareg_feature_ops rdmareg_dead_keys_ops = {
	.size = sizeof(struct rdmareg_dead_keys),
	.cost = sizeof(struct rdmareg_dead_keys),
	.init = rdmareg_dead_keys_init,
};

static struct rdmareg_dead_keys *
rdmareg_dead_keys_of(struct rdmareg_domain *domain)
{
	return rdmareg_feature_find(domain, &rdmareg_dead_keys_ops);
}

int rdmareg_dead_keys_prepare(struct rdmareg_domain *domain,
			      struct rdmareg_error *err)
{
	if (rdmareg_has_quirk(domain, RDMAREG_QUIRK_KEYS_DO_NOT_REPEAT))
		return 0;
	return PTR_ERR_OR_ZERO(rdmareg_feature_get(domain,
						   &rdmareg_dead_keys_ops,
						   err));
}

void rdmareg_dead_keys_add(struct rdmareg_domain *domain,
			   struct rdmareg_lkey_users *users, u32 key, u64 iova,
			   u64 length, bool remote)
{
	struct rdmareg_dead_keys *dead = rdmareg_dead_keys_of(domain);
	struct rdmareg_dead_key entry = { iova, length, key,
					  RDMAREG_KEY_REFUSALS };

	if (!dead)
		return;
	spin_lock(&dead->lock);
	if (remote) {
		dead->ring[dead->next] = entry;
		dead->next = (dead->next + 1) % RDMAREG_DEAD_KEYS;
	}
	if (atomic_read(&users->count) && list_empty(&users->node)) {
		users->key = entry;
		list_add(&users->node, &dead->with_users);
	}
	spin_unlock(&dead->lock);
}

void rdmareg_dead_keys_unlink(struct rdmareg_domain *domain,
			      struct rdmareg_lkey_users *users)
{
	struct rdmareg_dead_keys *dead = rdmareg_dead_keys_of(domain);

	if (!dead)
		return;
	spin_lock(&dead->lock);
	list_del_init(&users->node);
	spin_unlock(&dead->lock);
}

/*
 * If @entry has the MR index of @key, marks the entry's low byte as taken. One low
 * byte is always left free.
 */
static void rdmareg_take_variant(unsigned long *taken,
				 const struct rdmareg_dead_key *entry, u32 key)
{
	if (entry->length && entry->key >> 8 == key >> 8 &&
	    bitmap_weight(taken, RDMAREG_KEY_VARIANTS) <
		    RDMAREG_KEY_VARIANTS - 1)
		__set_bit(entry->key & U8_MAX, taken);
}

u8 rdmareg_dead_keys_pick(struct rdmareg_domain *domain, u32 key)
{
	struct rdmareg_dead_keys *dead = rdmareg_dead_keys_of(domain);
	DECLARE_BITMAP(taken, RDMAREG_KEY_VARIANTS) = {};
	struct rdmareg_lkey_users *users;
	u8 variant = get_random_u32();
	unsigned int age;

	if (!dead)
		return variant;

	spin_lock(&dead->lock);
	list_for_each_entry(users, &dead->with_users, node)
		if (atomic_read(&users->count))
			rdmareg_take_variant(taken, &users->key, key);
	/*
	 * Go from newest to oldest. If all 256 low bytes are dead, the one that
	 * stays free is then the oldest.
	 */
	for (age = 1; age <= RDMAREG_DEAD_KEYS; age++)
		rdmareg_take_variant(taken,
				     &dead->ring[(dead->next - age) %
						 RDMAREG_DEAD_KEYS],
				     key);
	spin_unlock(&dead->lock);

	while (test_bit(variant, taken))
		variant++;
	return variant;
}

/* A NULL @mr matches any key. */
static bool rdmareg_key_matches(const struct rdmareg_dead_key *entry,
				const struct rdmareg_user_mr *request,
				const struct ib_mr *mr)
{
	return entry->refusals && (!mr || entry->key == mr->lkey) &&
	       entry->iova < request->iova + request->length &&
	       request->iova < entry->iova + entry->length;
}

/*
 * Tells whether the key of @mr, or without @mr any key, is dead at the request's
 * iovas. With @count, a match uses up one of that key's refusals.
 */
static bool rdmareg_key_is_dead(const struct rdmareg_user_mr *request,
				const struct ib_mr *mr, bool count)
{
	struct rdmareg_dead_keys *dead = request->dead;
	bool remote = request->access &
		      (IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE |
		       IB_ACCESS_REMOTE_ATOMIC);
	struct rdmareg_lkey_users *users;
	bool found = false;
	unsigned int i;

	spin_lock(&dead->lock);
	list_for_each_entry(users, &dead->with_users, node)
		found |= atomic_read(&users->count) &&
			 rdmareg_key_matches(&users->key, request, mr);
	for (i = 0; remote && i < RDMAREG_DEAD_KEYS; i++) {
		if (rdmareg_key_matches(&dead->ring[i], request, mr)) {
			dead->ring[i].refusals -= count;
			found = true;
		}
	}
	spin_unlock(&dead->lock);
	return found;
}

static int rdmareg_discard_mr(struct ib_mr *mr)
{
	struct ib_device *device = mr->device;
	int ret = ib_dereg_mr(mr);

	if (ret)
		dev_err_ratelimited(
			&device->dev,
			"rdmareg: an MR cannot be deregistered (%d), so its pages stay pinned\n",
			ret);
	return ret;
}

/*
 * Returns the pages that ib_umem_get() charged to mm->pinned_vm for a
 * placeholder. We take that charge back while the placeholder exists: it pins
 * the same pages as the real MR will, and must not use up RLIMIT_MEMLOCK.
 */
static s64 rdmareg_charged_pages(const struct rdmareg_user_mr *request)
{
	if (request->access & IB_ACCESS_ON_DEMAND)
		return 0;
	return rdmareg_page_count(request->addr, request->length);
}

/*
 * Makes placeholders until the key that the driver offers next is not dead. Their
 * iova is far away, so an access that was meant for the old region misses them.
 * They keep the atomic right, because mlx5 may take the keys of MRs with that right
 * from another list.
 */
static int rdmareg_occupy_dead_keys(struct rdmareg_user_mr *request)
{
	int access = request->access &
		     ~(IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE);
	const u64 far = BIT_ULL(62);
	u64 iova = request->iova < far ? request->iova + far :
					 request->iova - far;

	while (!fatal_signal_pending(current)) {
		struct rdmareg_placeholder *placeholder;
		struct ib_mr *mr;

		mr = ib_reg_user_mr(request->pd, request->addr, request->length,
				    iova, access);
		if (IS_ERR(mr))
			return PTR_ERR(mr);
		if (!rdmareg_key_is_dead(request, mr, true))
			return rdmareg_discard_mr(mr);

		placeholder = kmalloc(sizeof(*placeholder), GFP_KERNEL_ACCOUNT);
		if (!placeholder)
			return rdmareg_discard_mr(mr) ?: -ENOMEM;
		placeholder->mr = mr;
		list_add_tail(&placeholder->node, &request->placeholders);
		atomic64_sub(rdmareg_charged_pages(request),
			     &current->mm->pinned_vm);
		cond_resched();
	}
	return -EINTR;
}

static void rdmareg_free_placeholders(struct rdmareg_user_mr *request)
{
	struct rdmareg_placeholder *placeholder, *next;

	list_for_each_entry_safe(placeholder, next, &request->placeholders,
				 node) {
		atomic64_add(rdmareg_charged_pages(request),
			     &current->mm->pinned_vm);
		rdmareg_discard_mr(placeholder->mr);
		kfree(placeholder);
		cond_resched();
	}
}

static struct ib_mr *rdmareg_reg_with_good_key(struct rdmareg_user_mr *request)
{
	unsigned int tries;
	struct ib_mr *mr;
	int ret = 0;

	for (tries = 0; !ret && tries < RDMAREG_KEY_RACES; tries++) {
		if (rdmareg_key_is_dead(request, NULL, false)) {
			ret = rdmareg_occupy_dead_keys(request);
			if (ret)
				break;
		}
		mr = ib_reg_user_mr(request->pd, request->addr, request->length,
				    request->iova, request->access);
		if (IS_ERR(mr) || !rdmareg_key_is_dead(request, mr, false))
			return mr;
		ret = rdmareg_discard_mr(mr);
	}
	return ERR_PTR(ret ?: -EAGAIN);
}

struct ib_mr *rdmareg_dead_keys_reg_user_mr(struct rdmareg_domain *domain,
					    u64 addr, u64 length, u64 iova,
					    int access)
{
	struct rdmareg_user_mr request = {
		.dead = rdmareg_dead_keys_of(domain),
		.pd = domain->pd,
		.addr = addr,
		.length = length,
		.iova = iova,
		.access = access,
		.placeholders = LIST_HEAD_INIT(request.placeholders),
	};
	struct ib_mr *mr;

	if (!request.dead)
		return ib_reg_user_mr(domain->pd, addr, length, iova, access);
	mr = rdmareg_reg_with_good_key(&request);
	rdmareg_free_placeholders(&request);
	return mr;
}
