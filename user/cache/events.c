// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The cache's descriptor, and learning that keys have died behind its back.
 *
 * Over a domain, the module sets a bit for each such key before the call that
 * kills it returns. Over a PD only a removal can kill a key. The asynchronous event
 * that reports a removal is the program's to read, so the cache instead keeps a
 * completion channel with no CQ. uverbs closes that channel at the removal, and it
 * then polls with an error for good.
 */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <infiniband/verbs.h>

#include "../lib/objects.h"
#include "cache.h"

static int listen_to(struct rdmareg_cache *cache, int fd, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.fd = fd };

	if (epoll_ctl(cache->epoll_fd, EPOLL_CTL_ADD, fd, &event))
		return rr_fail(RDMAREG_CAUSE_SYSTEM, errno, 0);
	return 0;
}

static int listen_to_domain(struct rdmareg_cache *cache)
{
	void *map = mmap(NULL, RDMAREG_ENDED_SIZE, PROT_READ, MAP_SHARED,
			 cache->domain->fd, 0);

	if (map == MAP_FAILED)
		return rr_fail(RDMAREG_CAUSE_SYSTEM, errno, 0);
	cache->ended = map;
	return listen_to(cache, cache->domain->fd, EPOLLPRI);
}

static int listen_to_pd(struct rdmareg_cache *cache)
{
	cache->channel = ibv_create_comp_channel(cache->pd->context);
	if (!cache->channel)
		return rr_fail(RDMAREG_CAUSE_SYSTEM, errno, 0);
	return listen_to(cache, cache->channel->fd, EPOLLIN);
}

int events_open(struct rdmareg_cache *cache)
{
	struct rdmareg_device_info info;
	int ret;

	cache->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (cache->epoll_fd < 0)
		return rr_fail(RDMAREG_CAUSE_SYSTEM, errno, 0);
	ret = listen_to(cache, cache->watches.fd, EPOLLIN);
	if (ret)
		return ret;
	if (cache->pd)
		return listen_to_pd(cache);
	/* A removal that came before the mapping would never be reported. */
	return listen_to_domain(cache) ?:
		       rdmareg_domain_query_device(cache->domain, &info,
						   sizeof(info));
}

/*
 * A child of fork() has no bitmap, and may have something else in its place. It may
 * also have been born with a lock of libibverbs held.
 */
void events_close(struct rdmareg_cache *cache, bool mapped)
{
	if (mapped && cache->ended)
		munmap((void *)cache->ended, RDMAREG_ENDED_SIZE);
	if (cache->channel && mapped)
		ibv_destroy_comp_channel(cache->channel);
	else if (cache->channel)
		close(cache->channel->fd);
	if (cache->epoll_fd >= 0)
		close(cache->epoll_fd);
}

bool events_device_removed(struct rdmareg_cache *cache)
{
	struct pollfd channel = {};

	if (cache->domain)
		return __atomic_load_n(cache->ended->bits, __ATOMIC_RELAXED) &
		       1;
	channel.fd = cache->channel->fd;
	return poll(&channel, 1, 0) > 0 && (channel.revents & POLLERR);
}

void events_track_key(struct rdmareg_cache *cache, struct entry *entry)
{
	static const uint8_t never;
	uint32_t handle = entry->region ? entry->region->handle : 0;

	poke(entry->ended,
	     (uintptr_t)(handle ? &cache->ended->bits[handle / 8] : &never));
	poke(entry->ended_mask, 1 << handle % 8);
}

bool events_user_is_crowded(const struct rdmareg_cache *cache)
{
	return cache->ended &&
	       __atomic_load_n(&cache->ended->user_kmem, __ATOMIC_RELAXED) >
		       __atomic_load_n(&cache->ended->user_limit,
				       __ATOMIC_RELAXED) /
			       2;
}
