// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The "handle" is the ib_ah inside a struct rdmareg_address. This file creates,
 * destroys and describes it. cache.c allocates and frees the struct itself.
 */
#include <linux/sched/mm.h>
#include <trace/events/rdmareg.h>

#include "../base/device.h"
#include "../base/gid.h"
#include "events.h"
#include "handle.h"
#include "stale.h"

static void rdmareg_address_describe(struct rdmareg_member *member,
				     struct rdmareg_entry *entry)
{
	rdmareg_address_query(container_of(member, struct rdmareg_address,
					   member),
			      &entry->info.address);
}

static const struct rdmareg_member_ops rdmareg_address_ops = {
	.type = RDMAREG_TYPE_ADDRESS,
	.describe = rdmareg_address_describe,
};

static struct ib_ah *rdmareg_ah_from_path(struct ib_pd *pd,
					  const struct rdmareg_ah_path *path)
{
	const struct rdmareg_address_attr *attr = &path->attr;
	struct rdma_ah_attr ah_attr = {
		.type = rdma_ah_find_type(pd->device, attr->port),
	};

	rdma_ah_set_port_num(&ah_attr, attr->port);
	rdma_ah_set_sl(&ah_attr, attr->service_level);
	rdma_ah_set_dlid(&ah_attr, attr->dlid);
	rdma_ah_set_path_bits(&ah_attr, attr->path_bits);
	if (path->sgid) {
		rdma_ah_set_grh(&ah_attr, NULL, attr->flow_label,
				attr->sgid_index, attr->hop_limit,
				attr->traffic_class);
		rdma_ah_set_dgid_raw(&ah_attr, (void *)attr->dgid);
		ah_attr.grh.sgid_attr = path->sgid;
	}
	if (ah_attr.type == RDMA_AH_ATTR_TYPE_ROCE)
		memcpy(ah_attr.roce.dmac, path->hop.mac, ETH_ALEN);
	return rdma_create_ah(pd, &ah_attr, RDMA_CREATE_AH_SLEEPABLE);
}

int rdmareg_ah_create(struct rdmareg_ah_device *ahdev,
		      struct rdmareg_address *address,
		      struct rdmareg_error *err)
{
	struct rdmareg_domain *domain = address->domain;
	int ret;

	address->ah = rdmareg_ah_from_path(domain->pd, &address->path);
	if (IS_ERR(address->ah))
		return rdmareg_fail_create(err, domain->dev,
					   PTR_ERR(address->ah),
					   domain->device->attrs.max_ah);
	rdmareg_ah_routes_init(address);
	ret = rdmareg_member_add(domain, &address->member, &rdmareg_address_ops,
				 err);
	if (ret) {
		rdma_destroy_ah(address->ah, RDMA_DESTROY_AH_SLEEPABLE);
		return ret;
	}
	trace_rdmareg_address_create(address);
	rdmareg_ah_events_add(ahdev, address);
	return 0;
}

void rdmareg_ah_destroy(struct rdmareg_ah_device *ahdev,
			struct rdmareg_address *address)
{
	unsigned int noio = memalloc_noio_save();

	lockdep_assert_held(&ahdev->lock);
	trace_rdmareg_address_free(address);
	/* Leave the domain first: a listing that finds the AH can queue its work. */
	rdmareg_member_remove(address->domain, &address->member);
	rdmareg_ah_events_remove(address);
	rdmareg_ah_routes_destroy(address);
	rdma_destroy_ah(address->ah, RDMA_DESTROY_AH_SLEEPABLE);
	memalloc_noio_restore(noio);
}

struct ib_ah *rdmareg_address_ah(const struct rdmareg_address *address)
{
	return address->ah;
}
EXPORT_SYMBOL_GPL(rdmareg_address_ah);

void rdmareg_address_query(const struct rdmareg_address *address,
			   struct rdmareg_address_info *info)
{
	const struct rdmareg_ah_path *path = &address->path;

	*info = (struct rdmareg_address_info){
		.attr = path->attr,
		.vlan = RDMAREG_NO_VLAN,
		.holders = refcount_read(&address->refs),
		.id = address->member.id,
	};
	memcpy(info->dmac, path->hop.mac, sizeof(info->dmac));
	if (path->sgid) {
		memcpy(info->sgid, path->sgid->gid.raw, sizeof(info->sgid));
		info->gid_type = rdmareg_gid_type(path->sgid);
		info->vlan = rdmareg_gid_vlan(path->sgid);
	}
	if (rdmareg_address_stale(address))
		info->state = RDMAREG_ADDRESS_STALE;
}
EXPORT_SYMBOL_GPL(rdmareg_address_query);
