// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The constructors of addresses. Each turns its arguments into a request. If the
 * cache has no answer to that, we pick a source GID, and then find the next
 * hop's MAC address, which rdma_create_ah() leaves to its caller.
 */
#include <linux/string.h>
#include <net/ipv6.h>

#include "../base/device.h"
#include "../base/error.h"
#include "../base/gid.h"
#include "cache.h"
#include "grh.h"
#include "stale.h"
#include "tos.h"

#define RDMAREG_MAX_SERVICE_LEVEL 15
#define RDMAREG_MAX_FLOW_LABEL 0xfffff
/* How often a change in the network may overtake one request. */
#define RDMAREG_RESOLVE_TRIES 4

/* What a source GID must be; 0 for the port or interface allows any. */
struct rdmareg_gid_query {
	union ib_gid gid;
	enum rdmareg_gid_type type;
	u32 port;
	int ifindex;
	int vlan; /* or -1 */
};

/* For a few bytes, of a constant size, this is much cheaper than memchr_inv(). */
static __always_inline bool rdmareg_is_zero(const void *bytes, size_t size)
{
	u64 words[2] = {};

	BUILD_BUG_ON(size > sizeof(words));
	memcpy(words, bytes, size);
	return !(words[0] | words[1]);
}

static const struct ib_gid_attr *
rdmareg_find_gid(struct rdmareg_domain *domain,
		 const struct rdmareg_gid_query *query)
{
	struct net *net = rdmareg_domain_net(domain);
	const struct ib_gid_attr *gid;
	u64 cursor = 0;

	while ((gid = rdmareg_gid_next(domain->device, net, &cursor))) {
		if (!memcmp(&gid->gid, &query->gid, sizeof(gid->gid)) &&
		    rdmareg_gid_type(gid) == query->type &&
		    (!query->port || gid->port_num == query->port) &&
		    (!query->ifindex ||
		     rdmareg_gid_ifindex(gid) == query->ifindex) &&
		    (query->vlan < 0 || rdmareg_gid_vlan(gid) == query->vlan))
			break;
		rdma_put_gid_attr(gid);
	}
	return gid;
}

/* Starts a request from @attr, which it checks. */
static __always_inline int
rdmareg_request_init(struct rdmareg_ah_request *request,
		     enum rdmareg_ah_source source,
		     struct rdmareg_domain *domain,
		     const struct rdmareg_address_attr *attr,
		     struct rdmareg_error *err)
{
	bool global = !rdmareg_is_zero(attr->dgid, sizeof(attr->dgid));
	bool has_lid = attr->dlid && attr->dlid <= U16_MAX;
	struct ib_device *device = domain->device;
	u32 port = attr->port;
	int ret;

	if (!rdmareg_is_zero(attr->reserved, sizeof(attr->reserved)))
		return rdmareg_fail(err, RDMAREG_CAUSE_RESERVED);
	if (attr->service_level > RDMAREG_MAX_SERVICE_LEVEL)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_BAD_SERVICE_LEVEL,
					  attr->service_level,
					  RDMAREG_MAX_SERVICE_LEVEL);
	if (attr->flow_label > RDMAREG_MAX_FLOW_LABEL)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_BAD_FLOW_LABEL,
					  attr->flow_label,
					  RDMAREG_MAX_FLOW_LABEL);
	ret = rdmareg_device_port(device, &port, err);
	if (ret)
		return ret;
	if (rdma_protocol_iwarp(device, port))
		return rdmareg_fail(err, RDMAREG_CAUSE_DEVICE_UNABLE);
	if (rdma_protocol_roce(device, port) ?
		    !global :
		    !has_lid || (!global && rdma_is_grh_required(device, port)))
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_DESTINATION);

	*request = (struct rdmareg_ah_request){
		.attr = *attr,
		.net_cookie = rdmareg_domain_net(domain)->net_cookie,
		.source = source,
	};
	request->attr.port = port;
	return 0;
}

/* Finds the RoCE v2 GID for a request by IP address. */
static const struct ib_gid_attr *
rdmareg_ip_gid(struct rdmareg_domain *domain,
	       const struct rdmareg_ah_request *request,
	       struct rdmareg_error *err)
{
	struct rdmareg_gid_query query = { .type = RDMAREG_GID_ROCE_V2,
					   .vlan = -1 };
	struct rdmareg_ip src = { .zone = request->zone }, dst = src;
	struct net *net = rdmareg_domain_net(domain);
	int ret;

	memcpy(&src.addr, &request->sgid, sizeof(src.addr));
	memcpy(&dst.addr, request->attr.dgid, sizeof(dst.addr));
	ret = rdmareg_source_complete(&src, net, domain->device, &dst, err);
	if (ret)
		return ERR_PTR(ret);
	memcpy(&query.gid, &src.addr, sizeof(query.gid));
	query.ifindex = src.zone;
	return rdmareg_find_gid(domain, &query);
}

/* Returns a GID to put, an error, or NULL if there is no such GID. */
static const struct ib_gid_attr *
rdmareg_source_gid(struct rdmareg_domain *domain,
		   const struct rdmareg_ah_request *request,
		   struct rdmareg_error *err)
{
	struct rdmareg_gid_query query = { .gid = request->sgid };

	switch (request->source) {
	case RDMAREG_AH_SOURCE_INDEX:
		return rdmareg_gid_get(domain->device,
				       rdmareg_domain_net(domain),
				       request->attr.port,
				       request->attr.sgid_index);
	case RDMAREG_AH_SOURCE_ROUTE:
	case RDMAREG_AH_SOURCE_IP:
		return rdmareg_ip_gid(domain, request, err);
	case RDMAREG_AH_SOURCE_REPLY:
		query.type = request->gid_type;
		query.port = request->attr.port;
		query.vlan = request->vlan;
		break;
	}
	return rdmareg_find_gid(domain, &query);
}

static int rdmareg_key_route(struct rdmareg_ah_path *path,
			     struct rdmareg_domain *domain, int timeout_ms,
			     struct rdmareg_error *err)
{
	const struct ib_gid_attr *sgid = path->sgid;
	struct in6_addr dst;
	int ret;

	path->attr.port = sgid->port_num;
	path->attr.sgid_index = sgid->index;
	if (!rdma_protocol_roce(domain->device, sgid->port_num)) {
		if (path->default_hop_limit)
			path->attr.hop_limit = U8_MAX;
		return 0;
	}

	memcpy(&dst, path->attr.dgid, sizeof(dst));
	if (ipv6_addr_v4mapped((const struct in6_addr *)&sgid->gid) !=
	    ipv6_addr_v4mapped(&dst))
		return rdmareg_fail(err, RDMAREG_CAUSE_MIXED_FAMILIES);
	ret = rdmareg_hop_resolve(&path->hop, domain, sgid, &dst, timeout_ms,
				  err);
	if (!ret && path->default_hop_limit)
		path->attr.hop_limit = path->hop.hop_limit;
	return ret;
}

static struct rdmareg_address *
rdmareg_request_resolve(struct rdmareg_domain *domain,
			const struct rdmareg_ah_request *request,
			int timeout_ms, struct rdmareg_error *err)
{
	struct rdmareg_ah_path path = {
		.attr = request->attr,
		.default_hop_limit = request->source != RDMAREG_AH_SOURCE_INDEX &&
			      !request->attr.hop_limit,
	};
	struct rdmareg_address *address;
	int ret;

	if (rdmareg_is_zero(path.attr.dgid, sizeof(path.attr.dgid)))
		return rdmareg_ah_cache_add(domain, request, &path, err);

	path.sgid = rdmareg_source_gid(domain, request, err);
	if (!path.sgid)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_NO_GID));
	if (IS_ERR(path.sgid))
		return ERR_CAST(path.sgid);
	ret = rdmareg_key_route(&path, domain, timeout_ms, err);
	if (!ret && !path.attr.traffic_class &&
	    (request->source == RDMAREG_AH_SOURCE_ROUTE ||
	     request->source == RDMAREG_AH_SOURCE_IP))
		ret = rdmareg_default_tos(rdmareg_domain_net(domain), path.sgid,
					  &path.attr.traffic_class, err);
	address = ret ? ERR_PTR(ret) :
			rdmareg_ah_cache_add(domain, request, &path, err);
	rdma_put_gid_attr(path.sgid);
	return address;
}

static noinline struct rdmareg_address *
rdmareg_request_miss(struct rdmareg_domain *domain,
		     const struct rdmareg_ah_request *request,
		     int timeout_ms, struct rdmareg_error *err)
{
	struct rdmareg_address *address;
	unsigned long began;
	int tries;

	for (tries = 0; tries < RDMAREG_RESOLVE_TRIES; tries++) {
		began = jiffies;
		address = rdmareg_request_resolve(domain, request, timeout_ms,
						  err);
		if (IS_ERR(address) || !rdmareg_address_stale_sync(address))
			return address;
		rdmareg_address_put_sync(address);
		if (timeout_ms > 0)
			timeout_ms -= min_t(u32, timeout_ms,
					    jiffies_to_msecs(jiffies - began));
	}
	return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_STALE_ADDRESS));
}

static __always_inline struct rdmareg_address *
rdmareg_request_answer(struct rdmareg_domain *domain,
		       const struct rdmareg_ah_request *request,
		       int timeout_ms, struct rdmareg_error *err)
{
	return rdmareg_ah_cache_lookup(domain, request) ?:
		       rdmareg_request_miss(domain, request, timeout_ms, err);
}

struct rdmareg_address *
rdmareg_address_create(struct rdmareg_domain *domain,
		       const struct rdmareg_address_attr *attr, int timeout_ms,
		       struct rdmareg_error *err)
{
	struct rdmareg_ah_request request;
	int ret;

	ret = rdmareg_request_init(&request, RDMAREG_AH_SOURCE_INDEX, domain, attr,
				   err);
	if (ret)
		return ERR_PTR(ret);
	return rdmareg_request_answer(domain, &request, timeout_ms, err);
}
EXPORT_SYMBOL_GPL(rdmareg_address_create);

static int rdmareg_request_init_ip(struct rdmareg_ah_request *request,
				   struct rdmareg_domain *domain,
				   const struct rdmareg_ip *dst,
				   const struct rdmareg_ip *src,
				   const struct rdmareg_resolve_attr *options,
				   struct rdmareg_error *err)
{
	struct rdmareg_address_attr attr = {
		.flow_label = options->flow_label,
		.service_level = options->service_level,
		.hop_limit = options->hop_limit,
		.traffic_class = options->traffic_class,
	};
	bool routed = rdmareg_ip_is_any(&src->addr);
	struct ib_device *device = domain->device;
	int ret;

	if (!rdmareg_is_zero(options->reserved, sizeof(options->reserved)))
		return rdmareg_fail(err, RDMAREG_CAUSE_RESERVED);
	if (!rdma_protocol_roce(device, rdma_start_port(device)))
		return rdmareg_fail(err, RDMAREG_CAUSE_DEVICE_UNABLE);

	memcpy(attr.dgid, &dst->addr, sizeof(attr.dgid));
	ret = rdmareg_request_init(request,
				   routed ? RDMAREG_AH_SOURCE_ROUTE :
					    RDMAREG_AH_SOURCE_IP,
				   domain, &attr, err);
	if (ret)
		return ret;
	if (!routed)
		memcpy(&request->sgid, &src->addr, sizeof(request->sgid));
	request->zone = dst->zone;
	return 0;
}

struct rdmareg_address *
rdmareg_address_resolve(struct rdmareg_domain *domain,
			const struct sockaddr *dst,
			const struct rdmareg_resolve_attr *attr, int timeout_ms,
			struct rdmareg_error *err)
{
	static const struct rdmareg_resolve_attr defaults;
	struct rdmareg_ah_request request;
	struct rdmareg_ip to, from;
	int ret;

	attr = attr ?: &defaults;
	ret = rdmareg_ip_read_ends(&to, &from, dst,
				   (const struct sockaddr *)&attr->src, err);
	if (!ret)
		ret = rdmareg_request_init_ip(&request, domain, &to, &from,
					      attr, err);
	if (ret)
		return ERR_PTR(ret);
	return rdmareg_request_answer(domain, &request, timeout_ms, err);
}
EXPORT_SYMBOL_GPL(rdmareg_address_resolve);

struct rdmareg_address *
rdmareg_address_reply(struct rdmareg_domain *domain,
		      const struct rdmareg_sender *sender, int timeout_ms,
		      struct rdmareg_error *err)
{
	struct rdmareg_address_attr attr = {
		.port = sender->port,
		.flow_label = sender->flow_label,
		.dlid = sender->slid,
		.service_level = sender->service_level,
		.traffic_class = sender->traffic_class,
		.path_bits = sender->path_bits,
	};
	struct rdmareg_ah_request request;
	int ret;

	if (!rdmareg_is_zero(sender->reserved, sizeof(sender->reserved)))
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_RESERVED));
	memcpy(attr.dgid, sender->sgid, sizeof(attr.dgid));
	ret = rdmareg_request_init(&request, RDMAREG_AH_SOURCE_REPLY, domain,
				   &attr, err);
	if (ret)
		return ERR_PTR(ret);
	memcpy(&request.sgid, sender->dgid, sizeof(request.sgid));
	request.gid_type = sender->gid_type;
	request.vlan = sender->vlan;
	return rdmareg_request_answer(domain, &request, timeout_ms, err);
}
EXPORT_SYMBOL_GPL(rdmareg_address_reply);

/* Unlike ib_create_ah_from_wc(), this keeps an IPv4 packet's traffic class. */
struct rdmareg_address *
rdmareg_address_from_wc(struct rdmareg_domain *domain, u32 port,
			const struct ib_wc *wc, const struct ib_grh *grh,
			int timeout_ms, struct rdmareg_error *err)
{
	struct rdmareg_sender sender;
	int ret;

	ret = rdmareg_device_port(domain->device, &port, err);
	if (ret)
		return ERR_PTR(ret);
	rdmareg_sender_from_wc(&sender, domain->device, port, wc, grh);
	return rdmareg_address_reply(domain, &sender, timeout_ms, err);
}
EXPORT_SYMBOL_GPL(rdmareg_address_from_wc);
