/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* How a cache learns of a fired watch, a revoked key or a device removal. */
#ifndef RDMAREG_CACHE_EVENTS_H
#define RDMAREG_CACHE_EVENTS_H

#include <stdbool.h>
#include <stdint.h>

#include <rdmareg.h>

#pragma GCC visibility push(hidden)

struct ibv_pd;

struct events {
	int epoll_fd; /* what rdmareg_cache_fd() returns */
	const struct rdmareg_ended_map *ended; /* NULL over a PD */
	struct ibv_comp_channel *channel; /* NULL over a domain */
};

/* Exactly one of @domain and @pd is set. */
int events_open(struct events *events, int watch_fd,
		struct rdmareg_domain *domain, struct ibv_pd *pd);
void events_close(struct events *events, bool in_owner);
bool events_device_removed(const struct events *events);
/*
 * Whether the module had charged the user more than half of its max_user_kmem
 * parameter when the domain last created an object. Always false over a PD.
 */
bool events_user_kmem_is_low(const struct events *events);

/*
 * Whether the region with @handle was revoked, was given a deadline or lost its
 * device. The bit guards no other data, so the load needs no ordering.
 */
static inline bool events_region_ended(const struct events *events,
				       uint32_t handle)
{
	uint8_t byte = __atomic_load_n(&events->ended->bits[handle / 8],
				       __ATOMIC_RELAXED);

	return (byte >> handle % 8) & 1;
}

#pragma GCC visibility pop

#endif
