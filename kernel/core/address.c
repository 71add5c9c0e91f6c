// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Sharing address handles; resolve.c works out what goes into one.
 *
 * domain->address_lock guards the tree of addresses, and an address leaves it
 * in the same critical section as its last reference goes.
 */
#include <linux/slab.h>

#include "address.h"
#include "device.h"
#include "error.h"
#include "gid.h"

#define to_address(ptr, field) container_of(ptr, struct rdmareg_address, field)

static int rdmareg_address_cmp(const void *key, const struct rb_node *node)
{
	return memcmp(key, &to_address(node, node)->key,
		      sizeof(struct rdmareg_address_key));
}

static int rdmareg_address_order(struct rb_node *a, const struct rb_node *b)
{
	return rdmareg_address_cmp(&to_address(a, node)->key, b);
}

static void rdmareg_address_describe(struct rdmareg_member *member,
				     struct rdmareg_entry *entry)
{
	rdmareg_address_query(to_address(member, member), &entry->info.address);
}

static const struct rdmareg_member_ops rdmareg_address_ops = {
	.type = RDMAREG_TYPE_ADDRESS,
	.describe = rdmareg_address_describe,
};

static struct ib_ah *rdmareg_create_ah(struct ib_pd *pd,
				       const struct rdmareg_address_key *key)
{
	const struct rdmareg_address_attr *attr = &key->attr;
	struct rdma_ah_attr ah_attr = {
		.type = rdma_ah_find_type(pd->device, attr->port),
	};

	rdma_ah_set_port_num(&ah_attr, attr->port);
	rdma_ah_set_sl(&ah_attr, attr->service_level);
	rdma_ah_set_dlid(&ah_attr, attr->dlid);
	rdma_ah_set_path_bits(&ah_attr, attr->path_bits);
	if (key->sgid) {
		rdma_ah_set_grh(&ah_attr, NULL, attr->flow_label,
				attr->sgid_index, attr->hop_limit,
				attr->traffic_class);
		rdma_ah_set_dgid_raw(&ah_attr, (void *)attr->dgid);
		ah_attr.grh.sgid_attr = key->sgid;
	}
	if (ah_attr.type == RDMA_AH_ATTR_TYPE_ROCE)
		memcpy(ah_attr.roce.dmac, key->dmac, ETH_ALEN);
	return rdma_create_ah(pd, &ah_attr, RDMA_CREATE_AH_SLEEPABLE);
}

static struct rdmareg_address *
rdmareg_address_alloc(struct rdmareg_domain *domain,
		      const struct rdmareg_address_key *key,
		      struct rdmareg_error *err)
{
	struct ib_device *device = domain->device;
	struct rdmareg_address *address;
	int ret;

	address = kzalloc(sizeof(*address), GFP_KERNEL_ACCOUNT);
	if (!address)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY));
	refcount_set(&address->refs, 1);
	memcpy(&address->key, key, sizeof(*key));

	address->ah = rdmareg_create_ah(domain->pd, key);
	if (IS_ERR(address->ah)) {
		ret = rdmareg_fail_create(err, device, PTR_ERR(address->ah),
					  device->attrs.max_ah);
		goto err_free;
	}
	ret = rdmareg_member_add(domain, &address->member, &rdmareg_address_ops,
				 err);
	if (ret)
		goto err_destroy;
	address->domain = rdmareg_domain_get(domain);
	return address;

err_destroy:
	rdma_destroy_ah(address->ah, RDMA_DESTROY_AH_SLEEPABLE);
err_free:
	kfree(address);
	return ERR_PTR(ret);
}

static void rdmareg_address_free(struct rdmareg_address *address)
{
	struct rdmareg_domain *domain = address->domain;

	rdmareg_member_remove(domain, &address->member);
	rdma_destroy_ah(address->ah, RDMA_DESTROY_AH_SLEEPABLE);
	kfree(address);
	rdmareg_domain_put(domain);
}

static void rdmareg_address_free_work(struct work_struct *work)
{
	rdmareg_address_free(to_address(work, free_work));
}

/* Holds the address for @key if there is one; else inserts @fresh, if given. */
static struct rdmareg_address *
rdmareg_address_find(struct rdmareg_domain *domain,
		     const struct rdmareg_address_key *key,
		     struct rdmareg_address *fresh)
{
	struct rdmareg_address *found = NULL;
	struct rb_node *node;
	unsigned long flags;

	spin_lock_irqsave(&domain->address_lock, flags);
	if (fresh)
		node = rb_find_add(&fresh->node, &domain->addresses,
				   rdmareg_address_order);
	else
		node = rb_find(key, &domain->addresses, rdmareg_address_cmp);
	if (node)
		found = rdmareg_address_get(to_address(node, node));
	spin_unlock_irqrestore(&domain->address_lock, flags);
	return found;
}

struct rdmareg_address *
rdmareg_address_share(struct rdmareg_domain *domain,
		      const struct rdmareg_address_key *key,
		      struct rdmareg_error *err)
{
	struct rdmareg_address *found, *fresh;

	found = rdmareg_address_find(domain, key, NULL);
	if (found)
		return found;

	fresh = rdmareg_address_alloc(domain, key, err);
	if (IS_ERR(fresh))
		return fresh;
	found = rdmareg_address_find(domain, key, fresh);
	if (!found)
		return fresh;
	rdmareg_address_free(fresh);
	return found;
}

struct rdmareg_address *rdmareg_address_get(struct rdmareg_address *address)
{
	refcount_inc(&address->refs);
	return address;
}
EXPORT_SYMBOL_GPL(rdmareg_address_get);

/* Returns true if that was the last reference. */
static bool rdmareg_address_drop(struct rdmareg_address *address)
{
	struct rdmareg_domain *domain = address->domain;
	unsigned long flags;
	bool last;

	if (refcount_dec_not_one(&address->refs))
		return false;
	spin_lock_irqsave(&domain->address_lock, flags);
	last = refcount_dec_and_test(&address->refs);
	if (last)
		rb_erase(&address->node, &domain->addresses);
	spin_unlock_irqrestore(&domain->address_lock, flags);
	return last;
}

void rdmareg_address_put(struct rdmareg_address *address)
{
	if (!address || !rdmareg_address_drop(address))
		return;
	INIT_WORK(&address->free_work, rdmareg_address_free_work);
	queue_work(rdmareg_wq, &address->free_work);
}
EXPORT_SYMBOL_GPL(rdmareg_address_put);

void rdmareg_address_put_sync(struct rdmareg_address *address)
{
	might_sleep();
	if (rdmareg_address_drop(address))
		rdmareg_address_free(address);
}

struct ib_ah *rdmareg_address_ah(const struct rdmareg_address *address)
{
	return address->ah;
}
EXPORT_SYMBOL_GPL(rdmareg_address_ah);

bool rdmareg_address_stale(const struct rdmareg_address *address)
{
	const struct ib_gid_attr *sgid = address->key.sgid;

	/* A RoCE GID loses its interface when it leaves the table. */
	return address->ah->type == RDMA_AH_ATTR_TYPE_ROCE &&
	       !rdmareg_gid_ifindex(sgid);
}
EXPORT_SYMBOL_GPL(rdmareg_address_stale);

void rdmareg_address_query(const struct rdmareg_address *address,
			   struct rdmareg_address_info *info)
{
	const struct rdmareg_address_key *key = &address->key;

	*info = (struct rdmareg_address_info){
		.attr = key->attr,
		.vlan = RDMAREG_NO_VLAN,
		.holders = refcount_read(&address->refs),
		.id = address->member.id,
	};
	memcpy(info->dmac, key->dmac, sizeof(info->dmac));
	if (key->sgid) {
		memcpy(info->sgid, key->sgid->gid.raw, sizeof(info->sgid));
		info->gid_type = rdmareg_gid_type(key->sgid);
		info->vlan = rdmareg_gid_vlan(key->sgid);
	}
	if (rdmareg_address_stale(address))
		info->state = RDMAREG_ADDRESS_STALE;
}
EXPORT_SYMBOL_GPL(rdmareg_address_query);
