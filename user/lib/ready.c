// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Reports which conns and dgrams of a domain have an event for the program. The
 * module returns handles, which the domain's hash table maps to endpoints.
 * domain->endpoints_lock guards the table.
 *
 * A child of fork() may inherit that lock in the held state. The module refuses
 * a child's ioctls on its parent's descriptor, so the lock is taken only after
 * an ioctl that was not refused for that reason.
 */
#include "endpoint.h"

#define BUCKET(domain, handle) (&(domain)->endpoints[(handle) % RR_BUCKETS])

void rr_ready_add(struct rr_endpoint *ep)
{
	pthread_mutex_lock(&ep->domain->endpoints_lock);
	LIST_INSERT_HEAD(BUCKET(ep->domain, ep->handle), ep, link);
	pthread_mutex_unlock(&ep->domain->endpoints_lock);
}

void rr_ready_remove(struct rr_endpoint *ep)
{
	pthread_mutex_lock(&ep->domain->endpoints_lock);
	LIST_REMOVE(ep, link);
	pthread_mutex_unlock(&ep->domain->endpoints_lock);
}

static struct rr_endpoint *find(struct rdmareg_domain *domain, uint32_t handle)
{
	struct rr_endpoint *ep = LIST_FIRST(BUCKET(domain, handle));

	while (ep && ep->handle != handle)
		ep = LIST_NEXT(ep, link);
	return ep;
}

static int list_ready(struct rdmareg_domain *domain,
		      struct rdmareg_event *events, unsigned int max)
{
	struct rdmareg_ioc_event found[RDMAREG_MAX_ENDPOINTS];
	struct rdmareg_ioc_ready cmd = {
		.events.ptr = (uintptr_t)found,
		.events.count = max < RDMAREG_MAX_ENDPOINTS ?
					max :
					RDMAREG_MAX_ENDPOINTS,
		.events.size = sizeof(*found),
	};
	int count = 0, ret;

	if (!domain)
		return rr_missing("domain");
	if (!events && max)
		return rr_missing("events");
	ret = rr_ioctl(domain->fd, RDMAREG_IOC_READY, &cmd.hdr, sizeof(cmd));
	if (ret)
		return ret;

	pthread_mutex_lock(&domain->endpoints_lock);
	for (uint32_t i = 0; i < cmd.out_count && i < max; i++) {
		struct rr_endpoint *ep = find(domain, found[i].handle);

		/*
		 * Another thread is still creating this endpoint, or just
		 * closed it.
		 */
		if (!ep)
			continue;
		events[count++] = (struct rdmareg_event){
			.conn = ep->is_dgram ? NULL : (struct rdmareg_conn *)ep,
			.dgram = ep->is_dgram ? (struct rdmareg_dgram *)ep :
						NULL,
			.context = ep->context,
			.events = found[i].events,
		};
	}
	pthread_mutex_unlock(&domain->endpoints_lock);
	return count;
}

int rdmareg_domain_ready(struct rdmareg_domain *domain,
			 struct rdmareg_event *events, unsigned int max)
{
	int ret = list_ready(domain, events, max);

	if (ret < 0)
		return rr_cannot("list the ready endpoints on %s",
				 rr_device(domain));
	return ret;
}
