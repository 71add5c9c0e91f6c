// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The ioctls for domains, and the choice of a new domain's device. */
#include "../base/domain.h"
#include "../ah/link.h"
#include "../ah/route.h"
#include "../mr/fastreg.h"
#include "handlers.h"

static void rdmareg_domain_kind_get(void *domain)
{
	rdmareg_domain_get(domain);
}

static void rdmareg_domain_kind_put(void *domain)
{
	rdmareg_domain_put(domain);
}

static void rdmareg_domain_kind_usage(void *object, struct rdmareg_usage *usage)
{
	const struct rdmareg_domain *domain = object;

	usage->charged += READ_ONCE(domain->process.charge.bytes);
	usage->charged += rdmareg_fastreg_charged(domain);
}

static int rdmareg_domain_kind_revoke(void *domain, struct rdmareg_error *err)
{
	return rdmareg_domain_revoke(domain, err);
}

static const struct rdmareg_kind rdmareg_domain_kind = {
	.type = RDMAREG_TYPE_DOMAIN,
	.get = rdmareg_domain_kind_get,
	.put = rdmareg_domain_kind_put,
	.usage = rdmareg_domain_kind_usage,
	.revoke = rdmareg_domain_kind_revoke,
};

/* How well a device suits an IP address; the best fit wins. */
enum rdmareg_fit {
	RDMAREG_FIT_NONE,
	RDMAREG_FIT_ROUTE, /* it has some route to the peer */
	RDMAREG_FIT_BEST, /* it has the address, or the route that sockets take */
};

struct rdmareg_device_filter {
	const char *name; /* or empty */
	const struct rdmareg_ip *ip; /* or NULL */
	bool local; /* ip is an address of this host */
	enum rdmareg_cause cause; /* to report if no device fits */
};

static enum rdmareg_fit rdmareg_device_fit(struct ib_device *device,
					   struct net *net,
					   struct rdmareg_device_filter *filter)
{
	struct rdmareg_ip src;
	int ret;

	if (*filter->name &&
	    strncmp(filter->name, device->name, RDMAREG_NAME_MAX))
		return RDMAREG_FIT_NONE;
	if (!filter->ip)
		return RDMAREG_FIT_BEST;
	if (filter->local)
		return rdmareg_link_find(net, device, filter->ip) ?
			       RDMAREG_FIT_BEST :
			       RDMAREG_FIT_NONE;
	if (rdmareg_route_prefers(net, device, filter->ip))
		return RDMAREG_FIT_BEST;
	ret = rdmareg_route_source(&src, net, device, filter->ip, NULL);
	/* -ENOTUNIQ means that several links of this one device could be used. */
	if (!ret || ret == -ENOTUNIQ)
		return RDMAREG_FIT_ROUTE;
	if (ret != -EXDEV)
		filter->cause = rdmareg_route_cause(ret);
	return RDMAREG_FIT_NONE;
}

/* Returns a reference to the one device that best fits @name and @ip, if given. */
static struct rdmareg_binding *rdmareg_pick_device(struct net *net,
						   const char *name,
						   const struct rdmareg_ip *ip,
						   struct rdmareg_error *err)
{
	struct rdmareg_device_filter filter = {
		.name = name,
		.ip = ip,
		.local = ip && rdmareg_link_find(net, NULL, ip),
		.cause = RDMAREG_CAUSE_UNKNOWN_DEVICE,
	};
	enum rdmareg_fit fit, best = RDMAREG_FIT_NONE;
	struct rdmareg_binding *binding, *chosen = NULL;
	unsigned int visible = 0, matches = 0;
	u64 cursor = 0;

	while ((binding = rdmareg_binding_next(&rdmareg_dev_client, &cursor))) {
		if (rdma_dev_access_netns(binding->device, net)) {
			visible++;
			fit = rdmareg_device_fit(binding->device, net, &filter);
			if (fit > best) {
				swap(chosen, binding);
				best = fit;
				matches = 0;
			}
			matches += fit && fit == best;
		}
		if (binding)
			rdmareg_binding_put(binding);
	}

	if (matches == 1)
		return chosen;
	if (!matches)
		return ERR_PTR(rdmareg_fail(err,
					    visible ? filter.cause :
						      RDMAREG_CAUSE_NO_DEVICE));
	rdmareg_binding_put(chosen);
	if (ip && !ip->zone && rdmareg_ip_needs_zone(&ip->addr))
		return ERR_PTR(rdmareg_fail(err, RDMAREG_CAUSE_NEEDS_ZONE));
	return ERR_PTR(rdmareg_fail_value(err, RDMAREG_CAUSE_SEVERAL_DEVICES,
					  matches));
}

int rdmareg_ioctl_domain_create(struct rdmareg_call *call)
{
	struct rdmareg_ioc_domain_create *cmd = call->cmd;
	const struct sockaddr *ip = rdmareg_sockaddr(&cmd->ip);
	struct net *net = current->nsproxy->net_ns;
	struct rdmareg_error *err = &call->err;
	struct rdmareg_binding *binding;
	struct rdmareg_domain *domain;
	struct rdmareg_ip dst, src;
	int ret;

	if (cmd->reserved)
		return rdmareg_fail(err, RDMAREG_CAUSE_RESERVED);
	if (ip) {
		ret = rdmareg_ip_read_ends(&dst, &src, ip, NULL, err) ?:
			      rdmareg_zone_check(net, dst.zone, err);
		if (ret)
			return ret;
	}

	binding = rdmareg_pick_device(net, cmd->device, ip ? &dst : NULL, err);
	if (IS_ERR(binding))
		return PTR_ERR(binding);
	domain = rdmareg_domain_create_user(binding, err);
	rdmareg_binding_put(binding);
	if (IS_ERR(domain))
		return PTR_ERR(domain);

	ret = rdmareg_call_reserve(call, &rdmareg_domain_kind, domain,
				   &cmd->out_handle);
	if (ret) {
		rdmareg_domain_put(domain);
		return ret;
	}
	return rdmareg_call_fill(call, domain);
}

int rdmareg_ioctl_query_device(struct rdmareg_call *call)
{
	struct rdmareg_domain *domain = call->target.object;
	struct rdmareg_device_info info;

	rdmareg_device_query(domain->device, &info);
	return rdmareg_call_reply(call, &info, sizeof(info),
				  offsetofend(typeof(info), max_fast_length));
}
