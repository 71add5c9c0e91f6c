// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The constructors of addresses. Each picks a source GID, and then finds the
 * next hop's MAC address, which rdma_create_ah() leaves to its caller.
 */
#include <linux/string.h>
#include <net/ipv6.h>

#include "address.h"
#include "device.h"
#include "error.h"
#include "gid.h"
#include "route.h"

#define RDMAREG_MAX_SERVICE_LEVEL 15
#define RDMAREG_MAX_FLOW_LABEL 0xfffff

/* What a source GID must be; 0 for the port or interface allows any. */
struct rdmareg_gid_query {
	union ib_gid gid;
	enum rdmareg_gid_type type;
	u32 port;
	int ifindex;
	int vlan; /* or -1 */
};

static bool rdmareg_is_zero(const void *bytes, size_t size)
{
	return !memchr_inv(bytes, 0, size);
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

/* Starts a key from @attr, which it checks. */
static int rdmareg_key_init(struct rdmareg_address_key *key,
			    struct ib_device *device,
			    const struct rdmareg_address_attr *attr,
			    struct rdmareg_error *err)
{
	bool global = !rdmareg_is_zero(attr->dgid, sizeof(attr->dgid));
	bool has_lid = attr->dlid && attr->dlid <= U16_MAX;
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

	memset(key, 0, sizeof(*key));
	key->attr = *attr;
	key->attr.port = port;
	return 0;
}

static bool rdmareg_key_is_global(const struct rdmareg_address_key *key)
{
	return !rdmareg_is_zero(key->attr.dgid, sizeof(key->attr.dgid));
}

static int rdmareg_key_route(struct rdmareg_address_key *key,
			     struct rdmareg_domain *domain, bool route_hops,
			     int timeout_ms, struct rdmareg_error *err)
{
	const struct ib_gid_attr *sgid = key->sgid;
	struct rdmareg_route route;
	union ib_gid dgid;
	int ret;

	if (!rdma_protocol_roce(domain->device, sgid->port_num)) {
		if (route_hops)
			key->attr.hop_limit = U8_MAX;
		return 0;
	}

	memcpy(&dgid, key->attr.dgid, sizeof(dgid));
	if (ipv6_addr_v4mapped((const struct in6_addr *)&sgid->gid) !=
	    ipv6_addr_v4mapped((const struct in6_addr *)&dgid))
		return rdmareg_fail(err, RDMAREG_CAUSE_MIXED_FAMILIES);
	ret = rdmareg_route_next_hop(&route, domain, sgid, &dgid, timeout_ms,
				     err);
	if (ret)
		return ret;
	memcpy(key->dmac, route.link.dst_dev_addr, ETH_ALEN);
	if (route_hops)
		key->attr.hop_limit = route.link.hoplimit;
	return 0;
}

/* Finishes a global route from @sgid, which may be NULL, and puts that. */
static struct rdmareg_address *
rdmareg_address_via(struct rdmareg_domain *domain,
		    struct rdmareg_address_key *key,
		    const struct ib_gid_attr *sgid, bool route_hops,
		    int timeout_ms, struct rdmareg_error *err)
{
	struct rdmareg_address *address;
	int ret;

	if (!sgid)
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_NO_GID));
	key->sgid = sgid;
	key->attr.port = sgid->port_num;
	key->attr.sgid_index = sgid->index;

	ret = rdmareg_key_route(key, domain, route_hops, timeout_ms, err);
	address = ret ? ERR_PTR(ret) : rdmareg_address_share(domain, key, err);
	rdma_put_gid_attr(sgid);
	return address;
}

struct rdmareg_address *
rdmareg_address_create(struct rdmareg_domain *domain,
		       const struct rdmareg_address_attr *attr, int timeout_ms,
		       struct rdmareg_error *err)
{
	struct rdmareg_address_key key;
	const struct ib_gid_attr *sgid;
	int ret;

	ret = rdmareg_key_init(&key, domain->device, attr, err);
	if (ret)
		return ERR_PTR(ret);
	if (!rdmareg_key_is_global(&key))
		return rdmareg_address_share(domain, &key, err);

	sgid = rdmareg_gid_get(domain->device, rdmareg_domain_net(domain),
			       key.attr.port, attr->sgid_index);
	return rdmareg_address_via(domain, &key, sgid, false, timeout_ms, err);
}
EXPORT_SYMBOL_GPL(rdmareg_address_create);

static void rdmareg_ip_to_gid(const struct sockaddr *addr, union ib_gid *gid)
{
	rdma_ip2gid((struct sockaddr *)addr, gid);
}

/* Finds the RoCE v2 GID of @src, or else of the route's source address. */
static const struct ib_gid_attr *
rdmareg_source_gid(struct rdmareg_domain *domain, const struct sockaddr *src,
		   const struct sockaddr *dst, struct rdmareg_error *err)
{
	struct rdmareg_gid_query query = { .type = RDMAREG_GID_ROCE_V2,
					   .vlan = -1 };
	const struct ib_gid_attr *sgid;
	struct rdmareg_route route;
	int ret;

	if (src) {
		rdmareg_ip_to_gid(src, &query.gid);
		if (src->sa_family == AF_INET6 &&
		    rdma_link_local_addr((struct in6_addr *)&query.gid))
			query.ifindex = ((const struct sockaddr_in6 *)src)
						->sin6_scope_id;
		return rdmareg_find_gid(domain, &query);
	}

	ret = rdmareg_route_find(&route, rdmareg_domain_net(domain), dst, err);
	if (ret)
		return ERR_PTR(ret);
	rdmareg_ip_to_gid(&route.src.sa, &query.gid);
	query.ifindex = route.link.bound_dev_if;
	sgid = rdmareg_find_gid(domain, &query);
	if (!sgid && !rdmareg_route_uses(&route, domain->device))
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_OTHER_DEVICE));
	return sgid;
}

static int rdmareg_key_init_ip(struct rdmareg_address_key *key,
			       struct ib_device *device,
			       const struct sockaddr *dst,
			       const struct rdmareg_resolve_attr *options,
			       struct rdmareg_error *err)
{
	struct rdmareg_address_attr attr = {
		.flow_label = options->flow_label,
		.service_level = options->service_level,
		.hop_limit = options->hop_limit,
		.traffic_class = options->traffic_class,
	};
	union ib_gid dgid;

	if (!rdmareg_is_zero(options->reserved, sizeof(options->reserved)))
		return rdmareg_fail(err, RDMAREG_CAUSE_RESERVED);
	if (!rdma_protocol_roce(device, rdma_start_port(device)))
		return rdmareg_fail(err, RDMAREG_CAUSE_DEVICE_UNABLE);
	if (dst->sa_family == AF_INET &&
	    !((const struct sockaddr_in *)dst)->sin_addr.s_addr)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_DESTINATION);

	rdmareg_ip_to_gid(dst, &dgid);
	memcpy(attr.dgid, &dgid, sizeof(attr.dgid));
	return rdmareg_key_init(key, device, &attr, err);
}

struct rdmareg_address *
rdmareg_address_resolve(struct rdmareg_domain *domain,
			const struct sockaddr *dst,
			const struct rdmareg_resolve_attr *attr, int timeout_ms,
			struct rdmareg_error *err)
{
	static const struct rdmareg_resolve_attr defaults;
	const struct sockaddr *src = NULL;
	struct rdmareg_address_key key;
	const struct ib_gid_attr *sgid;
	int ret;

	attr = attr ?: &defaults;
	if (attr->src.family != AF_UNSPEC)
		src = (const struct sockaddr *)&attr->src;
	ret = rdmareg_ip_check(dst, src, err);
	if (!ret)
		ret = rdmareg_key_init_ip(&key, domain->device, dst, attr, err);
	if (ret)
		return ERR_PTR(ret);

	sgid = rdmareg_source_gid(domain, src, dst, err);
	if (IS_ERR(sgid))
		return ERR_CAST(sgid);
	return rdmareg_address_via(domain, &key, sgid, !attr->hop_limit,
				   timeout_ms, err);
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
	struct rdmareg_gid_query query = {
		.type = sender->gid_type,
		.vlan = sender->vlan,
	};
	struct rdmareg_address_key key;
	int ret;

	if (!rdmareg_is_zero(sender->reserved, sizeof(sender->reserved)))
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_RESERVED));
	memcpy(attr.dgid, sender->sgid, sizeof(attr.dgid));
	ret = rdmareg_key_init(&key, domain->device, &attr, err);
	if (ret)
		return ERR_PTR(ret);
	if (!rdmareg_key_is_global(&key))
		return rdmareg_address_share(domain, &key, err);

	memcpy(&query.gid, sender->dgid, sizeof(query.gid));
	query.port = key.attr.port;
	return rdmareg_address_via(domain, &key,
				   rdmareg_find_gid(domain, &query), true,
				   timeout_ms, err);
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
