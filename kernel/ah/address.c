// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Making and describing an address handle. */
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <trace/events/rdmareg.h>

#include "address.h"
#include "../base/device.h"
#include "../base/error.h"
#include "../base/gid.h"

#define to_address(ptr, field) container_of(ptr, struct rdmareg_address, field)

static void rdmareg_address_describe(struct rdmareg_member *member,
				     struct rdmareg_entry *entry)
{
	rdmareg_address_query(to_address(member, member), &entry->info.address);
}

static const struct rdmareg_member_ops rdmareg_address_ops = {
	.type = RDMAREG_TYPE_ADDRESS,
	.describe = rdmareg_address_describe,
};

struct rdmareg_address *rdmareg_member_address(struct rdmareg_member *member)
{
	return member->ops == &rdmareg_address_ops ?
		       to_address(member, member) :
		       NULL;
}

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
		memcpy(ah_attr.roce.dmac, key->hop.mac, ETH_ALEN);
	return rdma_create_ah(pd, &ah_attr, RDMA_CREATE_AH_SLEEPABLE);
}

struct rdmareg_address *
rdmareg_address_alloc(struct rdmareg_domain *domain,
		      const struct rdmareg_address_request *request,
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
	RB_CLEAR_NODE(&address->node);
	address->domain = domain;
	address->request = *request;
	address->key = *key;
	if (rdma_protocol_roce(device, key->attr.port))
		address->net = rdmareg_domain_net(domain);

	address->ah = rdmareg_create_ah(domain->pd, key);
	if (IS_ERR(address->ah)) {
		ret = rdmareg_fail_create(err, domain->dev,
					  PTR_ERR(address->ah),
					  device->attrs.max_ah);
		goto err_free;
	}
	ret = rdmareg_member_add(domain, &address->member, &rdmareg_address_ops,
				 err);
	if (ret)
		goto err_destroy;
	trace_rdmareg_address_create(address);
	rdmareg_domain_get(domain);
	rdmareg_address_watch(address);
	return address;

err_destroy:
	rdma_destroy_ah(address->ah, RDMA_DESTROY_AH_SLEEPABLE);
err_free:
	kfree(address);
	return ERR_PTR(ret);
}

void rdmareg_address_free(struct rdmareg_address *address)
{
	unsigned int noio;

	trace_rdmareg_address_free(address);
	/* First, since describing it may renew its routes. */
	rdmareg_member_remove(address->domain, &address->member);
	rdmareg_address_unwatch(address);
	/* A driver's recovery can wait for this, when it puts its domain. */
	noio = memalloc_noio_save();
	rdma_destroy_ah(address->ah, RDMA_DESTROY_AH_SLEEPABLE);
	memalloc_noio_restore(noio);
	kfree(address);
	cond_resched();
}

struct ib_ah *rdmareg_address_ah(const struct rdmareg_address *address)
{
	return address->ah;
}
EXPORT_SYMBOL_GPL(rdmareg_address_ah);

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
	memcpy(info->dmac, key->hop.mac, sizeof(info->dmac));
	if (key->sgid) {
		memcpy(info->sgid, key->sgid->gid.raw, sizeof(info->sgid));
		info->gid_type = rdmareg_gid_type(key->sgid);
		info->vlan = rdmareg_gid_vlan(key->sgid);
	}
	if (rdmareg_address_stale(address))
		info->state = RDMAREG_ADDRESS_STALE;
}
EXPORT_SYMBOL_GPL(rdmareg_address_query);
