// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The cache's epoll descriptor and the sources behind it. struct events does not
 * change once it is open, so there is no lock.
 *
 * Over a domain, the module maps a bitmap with a bit for each region. It sets
 * the bit before the call that revokes the region returns.
 *
 * Over a PD, only the removal of the device can end a key. The asynchronous event
 * that reports a removal belongs to the program, so the cache must not read it.
 * The cache opens a completion channel with no CQ instead. uverbs closes that
 * channel at the removal, and from then on poll() reports an error for it.
 */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <infiniband/verbs.h>

#include "../lib/objects.h"
#include "events.h"

/* No region has this handle. Its bit is set when the device is removed. */
#define DEVICE_HANDLE 0

static int listen_to(struct events *events, int fd, uint32_t mask)
{
	struct epoll_event event = { .events = mask, .data.fd = fd };

	if (epoll_ctl(events->epoll_fd, EPOLL_CTL_ADD, fd, &event))
		return rr_fail(RDMAREG_CAUSE_SYSTEM, errno, 0);
	return 0;
}

static int listen_to_domain(struct events *events,
			    struct rdmareg_domain *domain)
{
	struct rdmareg_device_info info;
	void *map;
	int ret;

	map = mmap(NULL, RDMAREG_ENDED_SIZE, PROT_READ, MAP_SHARED, domain->fd,
		   0);
	if (map == MAP_FAILED)
		return rr_fail(RDMAREG_CAUSE_SYSTEM, errno, 0);
	events->ended = map;
	ret = listen_to(events, domain->fd, EPOLLPRI);
	if (ret)
		return ret;
	/*
	 * The bitmap does not show a removal that came before it was mapped.
	 * This query fails in that case, so it must come after the mmap().
	 */
	return rdmareg_domain_query_device(domain, &info, sizeof(info));
}

static int listen_to_pd(struct events *events, struct ibv_pd *pd)
{
	events->channel = ibv_create_comp_channel(pd->context);
	if (!events->channel)
		return rr_fail(RDMAREG_CAUSE_SYSTEM, errno, 0);
	return listen_to(events, events->channel->fd, EPOLLIN);
}

int events_open(struct events *events, int watch_fd,
		struct rdmareg_domain *domain, struct ibv_pd *pd)
{
	int ret;

	events->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (events->epoll_fd < 0)
		return rr_fail(RDMAREG_CAUSE_SYSTEM, errno, 0);
	ret = listen_to(events, watch_fd, EPOLLIN);
	if (ret)
		return ret;
	return pd ? listen_to_pd(events, pd) : listen_to_domain(events, domain);
}

/*
 * A child of fork() only closes the descriptors. It does not inherit the bitmap,
 * and may have mapped something else at that address. It must not call libibverbs
 * either, since another thread may have held a lock there at the fork.
 */
void events_close(struct events *events, bool in_owner)
{
	if (events->ended && in_owner)
		munmap((void *)events->ended, RDMAREG_ENDED_SIZE);
	if (events->channel && in_owner)
		ibv_destroy_comp_channel(events->channel);
	else if (events->channel)
		close(events->channel->fd);
	if (events->epoll_fd >= 0)
		close(events->epoll_fd);
}

bool events_device_removed(const struct events *events)
{
	struct pollfd channel = {};

	if (events->ended)
		return events_region_ended(events, DEVICE_HANDLE);
	channel.fd = events->channel->fd;
	return poll(&channel, 1, 0) > 0 && (channel.revents & POLLERR);
}

bool events_user_kmem_is_low(const struct events *events)
{
	const struct rdmareg_ended_map *map = events->ended;
	uint64_t used, limit;

	if (!map)
		return false;
	used = __atomic_load_n(&map->user_kmem, __ATOMIC_RELAXED);
	limit = __atomic_load_n(&map->user_limit, __ATOMIC_RELAXED);
	return used > limit / 2;
}
