// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Times getting a cached AH, and creating one with ib_core alone. */
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "bench.h"

#define TIMEOUT_MS 1000
#define HOP_LIMIT 64

/* One destination, in each form that a call takes. */
struct target {
	struct rdmareg_domain *domain;
	struct rdmareg_address_attr attr;
	struct rdmareg_sender sender;
	struct sockaddr_storage ip;
	struct rdma_ah_attr ah_attr;
};

static int target_init(struct target *target, struct rdmareg_domain *domain,
		       u32 index)
{
	struct ib_device *device = rdmareg_domain_pd(domain)->device;
	union ib_gid gid;
	int ret;

	ret = rdma_query_gid(device, 1, index, &gid);
	if (ret)
		return ret;
	*target = (struct target){
		.domain = domain,
		.attr = { .sgid_index = index, .hop_limit = HOP_LIMIT },
		.sender = { .gid_type = RDMAREG_GID_ROCE_V2, .vlan = 0xffff },
		.ah_attr.type = rdma_ah_find_type(device, 1),
	};
	memcpy(target->attr.dgid, &gid, sizeof(gid));
	memcpy(target->sender.sgid, &gid, sizeof(gid));
	memcpy(target->sender.dgid, &gid, sizeof(gid));
	rdma_gid2ip((struct sockaddr *)&target->ip, &gid);
	rdma_ah_set_port_num(&target->ah_attr, 1);
	rdma_ah_set_grh(&target->ah_attr, &gid, 0, index, HOP_LIMIT, 0);
	return 0;
}

static int put(struct rdmareg_address *address)
{
	if (IS_ERR(address))
		return PTR_ERR(address);
	rdmareg_address_put(address);
	return 0;
}

static int destroy(struct ib_ah *ah)
{
	if (IS_ERR(ah))
		return PTR_ERR(ah);
	rdma_destroy_ah(ah, RDMA_DESTROY_AH_SLEEPABLE);
	return 0;
}

static int cycle(struct target *target, enum bench_address_way way)
{
	struct rdmareg_domain *domain = target->domain;

	switch (way) {
	case BENCH_ADDRESS_BY_ATTR:
		return put(rdmareg_address_create(domain, &target->attr,
						  TIMEOUT_MS, NULL));
	case BENCH_ADDRESS_BY_IP:
		return put(rdmareg_address_resolve(domain,
						   (struct sockaddr *)&target
							   ->ip,
						   NULL, TIMEOUT_MS, NULL));
	case BENCH_ADDRESS_REPLY:
		return put(rdmareg_address_reply(domain, &target->sender,
						 TIMEOUT_MS, NULL));
	case BENCH_ADDRESS_UNCACHED:
		return destroy(rdma_create_user_ah(rdmareg_domain_pd(domain),
						   &target->ah_attr, NULL));
	case BENCH_ADDRESS_UNRESOLVED:
		return destroy(rdma_create_ah(rdmareg_domain_pd(domain),
					      &target->ah_attr,
					      RDMA_CREATE_AH_SLEEPABLE));
	}
	return -EINVAL;
}

int bench_address(struct bench *bench, struct bench_address *job)
{
	struct target target;
	u64 start;
	int ret;
	u32 i;

	ret = target_init(&target, bench->domain, job->gid_index);
	for (i = 0; !ret && i < job->others; i++) {
		target.attr.flow_label = i + 1;
		ret = cycle(&target, BENCH_ADDRESS_BY_ATTR);
	}
	target.attr.flow_label = 0;
	ret = ret ?: cycle(&target, job->way);

	/* Resolving sleeps, so softirqs stay on for every way. */
	start = bench_clock_start();
	for (i = 0; !ret && i < BENCH_MAX_DEPTH; i++)
		ret = cycle(&target, job->way);
	job->calls = bench_clock_stop(start);
	return ret;
}
