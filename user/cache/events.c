// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The cache's descriptor, and learning that keys have died behind its back.
 *
 * Over a domain, the module sets a bit for each such key before the call that
 * kills it returns. Over a PD only a removal can do that, and uverbs reports it
 * as an asynchronous event. Those events are the program's to read, so each one
 * merely makes the cache ask whether the device still answers.
 */
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <infiniband/verbs.h>

#include "../lib/objects.h"
#include "cache.h"

#define SOURCES 2

static int listen_to(struct rdmareg_cache *cache, int op, int fd,
		     uint32_t events)
{
	struct epoll_event event = { .events = events, .data.fd = fd };

	if (epoll_ctl(cache->epoll_fd, op, fd, &event))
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
	return listen_to(cache, EPOLL_CTL_ADD, cache->domain->fd, EPOLLPRI);
}

int events_open(struct rdmareg_cache *cache)
{
	struct rdmareg_device_info info;
	int ret;

	cache->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (cache->epoll_fd < 0)
		return rr_fail(RDMAREG_CAUSE_SYSTEM, errno, 0);
	ret = listen_to(cache, EPOLL_CTL_ADD, cache->watches.fd, EPOLLIN);
	if (ret)
		return ret;
	if (cache->pd)
		return listen_to(cache, EPOLL_CTL_ADD,
				 cache->pd->context->async_fd,
				 EPOLLIN | EPOLLET);
	/* A removal that came before the mapping would never be reported. */
	return listen_to_domain(cache) ?:
		       rdmareg_domain_query_device(cache->domain, &info,
						   sizeof(info));
}

/* A child of fork() has no bitmap, and may have something else in its place. */
void events_close(struct rdmareg_cache *cache, bool mapped)
{
	if (mapped && cache->ended)
		munmap((void *)cache->ended, RDMAREG_ENDED_SIZE);
	if (cache->epoll_fd >= 0)
		close(cache->epoll_fd);
}

bool events_device_removed(struct rdmareg_cache *cache)
{
	struct epoll_event events[SOURCES];
	struct ibv_device_attr attr;
	int count;

	if (cache->domain)
		return __atomic_load_n(cache->ended->bits, __ATOMIC_RELAXED) &
		       1;

	count = epoll_wait(cache->epoll_fd, events, SOURCES, 0);
	for (int i = 0; i < count; i++) {
		if (events[i].data.fd == cache->watches.fd ||
		    ibv_query_device(cache->pd->context, &attr) != EIO)
			continue;
		/* The event queue is closed now, so it stays ready for good. */
		listen_to(cache, EPOLL_CTL_MOD, events[i].data.fd, EPOLLIN);
		return true;
	}
	return false;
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
