// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The calls that return an AH. Each turns its arguments into a request. If the cache
 * has no AH for the request, we choose a source GID and find the next hop's MAC
 * address, which rdma_create_ah() leaves to its caller. There is no lock here.
 */
#include <linux/string.h>
#include <net/ipv6.h>

#include "../base/device.h"
#include "../base/error.h"
#include "../base/gid.h"
#include "../compat/compat.h"
#include "cache.h"
#include "grh.h"
#include "stale.h"
#include "tos.h"

#define RDMAREG_MAX_SERVICE_LEVEL 15
#define RDMAREG_MAX_FLOW_LABEL 0xfffff
/* How many times to resolve a request whose new AH is stale at once. */
#define RDMAREG_RESOLVE_TRIES 4

static bool rdmareg_ah_has_grh(const struct rdmareg_address_attr *attr)
{
	return !ipv6_addr_any((const struct in6_addr *)attr->dgid);
}

/* Checks @attr, and turns port 0 into the first port. */
static int rdmareg_ah_check_attr(struct ib_device *device,
				 struct rdmareg_address_attr *attr,
				 struct rdmareg_error *err)
{
	bool has_lid = attr->dlid && attr->dlid <= U16_MAX;
	bool has_grh = rdmareg_ah_has_grh(attr);
	int ret;

	if (attr->reserved[0] || attr->reserved[1] || attr->reserved[2])
		return rdmareg_fail(err, RDMAREG_CAUSE_RESERVED);
	if (attr->service_level > RDMAREG_MAX_SERVICE_LEVEL)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_BAD_SERVICE_LEVEL,
					  attr->service_level,
					  RDMAREG_MAX_SERVICE_LEVEL);
	if (attr->flow_label > RDMAREG_MAX_FLOW_LABEL)
		return rdmareg_fail_limit(err, RDMAREG_CAUSE_BAD_FLOW_LABEL,
					  attr->flow_label,
					  RDMAREG_MAX_FLOW_LABEL);
	ret = rdmareg_device_port(device, &attr->port, err);
	if (ret)
		return ret;
	if (rdma_protocol_iwarp(device, attr->port))
		return rdmareg_fail(err, RDMAREG_CAUSE_DEVICE_UNABLE);
	if (rdma_protocol_roce(device, attr->port) ?
		    !has_grh :
		    !has_lid || (!has_grh &&
				 rdma_is_grh_required(device, attr->port)))
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_DESTINATION);
	return 0;
}

static bool rdmareg_ah_by_ip(const struct rdmareg_ah_request *request)
{
	return request->source == RDMAREG_AH_SOURCE_ROUTE ||
	       request->source == RDMAREG_AH_SOURCE_IP;
}

/* On success, the caller must put path->sgid. */
static int rdmareg_ah_find_sgid(struct rdmareg_ah_path *path,
				struct rdmareg_domain *domain,
				const struct rdmareg_ah_request *request,
				struct rdmareg_error *err)
{
	struct net *net = rdmareg_domain_net(domain);
	struct ib_device *device = domain->device;

	if (rdmareg_ah_by_ip(request)) {
		struct rdmareg_ip src = { .zone = request->zone }, dst = src;
		struct rdmareg_gid_query query = {
			.type = RDMAREG_GID_ROCE_V2,
			.vlan = -1,
		};
		int ret;

		memcpy(&src.addr, &request->sgid, sizeof(src.addr));
		memcpy(&dst.addr, request->attr.dgid, sizeof(dst.addr));
		ret = rdmareg_source_complete(&src, net, device, &dst, err);
		if (ret)
			return ret;
		memcpy(&query.gid, &src.addr, sizeof(query.gid));
		query.ifindex = src.zone;
		path->sgid = rdmareg_gid_find(device, net, &query);
	} else if (request->source == RDMAREG_AH_SOURCE_REPLY) {
		struct rdmareg_gid_query query = {
			.gid = request->sgid,
			.type = request->gid_type,
			.port = request->attr.port,
			.vlan = request->vlan,
		};

		path->sgid = rdmareg_gid_find(device, net, &query);
	} else {
		path->sgid = rdmareg_gid_get(device, net, request->attr.port,
					     request->attr.sgid_index);
	}
	return path->sgid ? 0 : rdmareg_fail(err, RDMAREG_CAUSE_NO_GID);
}

/* Fills in the parts of @path that follow from its source GID and the route. */
static int rdmareg_ah_find_hop(struct rdmareg_ah_path *path,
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
rdmareg_ah_resolve(struct rdmareg_domain *domain,
		   const struct rdmareg_ah_request *request, int timeout_ms,
		   struct rdmareg_error *err)
{
	struct rdmareg_ah_path path = {
		.attr = request->attr,
		.default_hop_limit = request->source !=
					     RDMAREG_AH_SOURCE_INDEX &&
				     !request->attr.hop_limit,
	};
	struct rdmareg_address *address;
	int ret;

	if (!rdmareg_ah_has_grh(&path.attr))
		return rdmareg_ah_cache_add(domain, request, &path, err);

	ret = rdmareg_ah_find_sgid(&path, domain, request, err);
	if (ret)
		return ERR_PTR(ret);
	ret = rdmareg_ah_find_hop(&path, domain, timeout_ms, err);
	if (!ret && !path.attr.traffic_class && rdmareg_ah_by_ip(request))
		ret = rdmareg_default_tos(rdmareg_domain_net(domain), path.sgid,
					  &path.attr.traffic_class, err);
	address = ret ? ERR_PTR(ret) :
			rdmareg_ah_cache_add(domain, request, &path, err);
	rdma_put_gid_attr(path.sgid);
	return address;
}

/* Checks and completes @request, and returns a reference to its AH. */
static struct rdmareg_address *
rdmareg_ah_get(struct rdmareg_domain *domain,
	       struct rdmareg_ah_request *request, int timeout_ms,
	       struct rdmareg_error *err)
{
	struct rdmareg_address *address;
	int ret, tries;

	ret = rdmareg_ah_check_attr(domain->device, &request->attr, err);
	if (ret)
		return ERR_PTR(ret);
	request->net_cookie = rdmareg_net_cookie(rdmareg_domain_net(domain));
	address = rdmareg_ah_cache_lookup(domain, request);
	if (address)
		return address;

	for (tries = 0; tries < RDMAREG_RESOLVE_TRIES; tries++) {
		unsigned long began = jiffies;

		address = rdmareg_ah_resolve(domain, request, timeout_ms, err);
		if (IS_ERR(address) || !rdmareg_address_stale(address))
			return address;
		rdmareg_address_put_sync(address);
		if (timeout_ms > 0)
			timeout_ms -= min_t(u32, timeout_ms,
					    jiffies_to_msecs(jiffies - began));
	}
	return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_STALE_ADDRESS));
}

struct rdmareg_address *
rdmareg_address_create(struct rdmareg_domain *domain,
		       const struct rdmareg_address_attr *attr, int timeout_ms,
		       struct rdmareg_error *err)
{
	struct rdmareg_ah_request request = {
		.attr = *attr,
		.source = RDMAREG_AH_SOURCE_INDEX,
	};

	return rdmareg_ah_get(domain, &request, timeout_ms, err);
}
EXPORT_SYMBOL_GPL(rdmareg_address_create);

struct rdmareg_address *
rdmareg_address_resolve(struct rdmareg_domain *domain,
			const struct sockaddr *dst,
			const struct rdmareg_resolve_attr *attr, int timeout_ms,
			struct rdmareg_error *err)
{
	static const struct rdmareg_resolve_attr zero;
	struct rdmareg_ah_request request = { .source =
						      RDMAREG_AH_SOURCE_ROUTE };
	struct rdmareg_ip to, from;
	int ret;

	attr = attr ?: &zero;
	ret = rdmareg_ip_read_ends(&to, &from, dst,
				   (const struct sockaddr *)&attr->src, err);
	if (ret)
		return ERR_PTR(ret);
	if (memcmp(attr->reserved, zero.reserved, sizeof(zero.reserved)))
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_RESERVED));
	if (!rdma_protocol_roce(domain->device,
				rdma_start_port(domain->device)))
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_DEVICE_UNABLE));

	memcpy(request.attr.dgid, &to.addr, sizeof(request.attr.dgid));
	request.attr.flow_label = attr->flow_label;
	request.attr.service_level = attr->service_level;
	request.attr.hop_limit = attr->hop_limit;
	request.attr.traffic_class = attr->traffic_class;
	request.zone = to.zone;
	if (!rdmareg_ip_is_any(&from.addr)) {
		request.source = RDMAREG_AH_SOURCE_IP;
		memcpy(&request.sgid, &from.addr, sizeof(request.sgid));
	}
	return rdmareg_ah_get(domain, &request, timeout_ms, err);
}
EXPORT_SYMBOL_GPL(rdmareg_address_resolve);

struct rdmareg_address *
rdmareg_address_reply(struct rdmareg_domain *domain,
		      const struct rdmareg_sender *sender, int timeout_ms,
		      struct rdmareg_error *err)
{
	struct rdmareg_ah_request request = {
		.attr.port = sender->port,
		.attr.flow_label = sender->flow_label,
		.attr.dlid = sender->slid,
		.attr.service_level = sender->service_level,
		.attr.traffic_class = sender->traffic_class,
		.attr.path_bits = sender->path_bits,
		.gid_type = sender->gid_type,
		.vlan = sender->vlan,
		.source = RDMAREG_AH_SOURCE_REPLY,
	};

	if (memchr_inv(sender->reserved, 0, sizeof(sender->reserved)))
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_RESERVED));
	memcpy(request.attr.dgid, sender->sgid, sizeof(request.attr.dgid));
	memcpy(&request.sgid, sender->dgid, sizeof(request.sgid));
	return rdmareg_ah_get(domain, &request, timeout_ms, err);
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
