/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A cache's back end is the library that registers its keys: librdmareg for
 * regions in a domain and for arenas, or libibverbs for MRs in a PD.
 */
#ifndef RDMAREG_CACHE_BACKEND_H
#define RDMAREG_CACHE_BACKEND_H

#include "../lib/abi.h"
#include "range.h"
#include "relaxed.h"
#include "watch.h"

/* libibverbs exports these, but declares them only for its providers. */
int ibv_dontfork_range(void *base, size_t size);
int ibv_dofork_range(void *base, size_t size);

#pragma GCC visibility push(hidden)

/* Exactly one of domain and pd is set. */
struct backend {
	struct rdmareg_domain *domain;
	struct ibv_pd *pd;
	struct rkey_history *old_rkeys; /* if the PD's driver may reuse rkeys */
};

struct key {
	/* These two are atomic because a hit reads them before it has a lease. */
	_Atomic unsigned int access;
	_Atomic uint32_t handle; /* of the region; 0 for an MR or an arena */
	uint32_t lkey;
	uint32_t rkey;
	union {
		struct ibv_mr *mr;
		struct rdmareg_region *region;
		struct rdmareg_arena *arena;
	};
};

enum key_role {
	KEY_ORDINARY,
	KEY_PREREGISTERED,
	/*
	 * An arena, or an MR to bind windows to. It gives peers no access, and
	 * key->access holds the rights of the keys that are lent from it.
	 */
	KEY_PARENT,
};

static inline enum key_role key_role(bool parent, bool preregistered)
{
	if (parent)
		return KEY_PARENT;
	return preregistered ? KEY_PREREGISTERED : KEY_ORDINARY;
}

int backend_open(struct backend *backend, struct rdmareg_domain *domain,
		 struct ibv_pd *pd);
void backend_close(struct backend *backend);

/*
 * Call this before setting the watch for a new key. If it returns true, call
 * backend_dofork() once the registration has succeeded or failed.
 */
bool backend_dontfork(const struct backend *backend, const struct range *range);
void backend_dofork(const struct range *range);

/*
 * If registering an MR meets a limit, @make_room is asked to evict entries, and
 * @watches tells how much of RLIMIT_MEMLOCK is left. On failure, both functions
 * record the thread's last error, with its message.
 */
int key_register(const struct backend *backend, struct key *key,
		 enum key_role role, const struct range *range,
		 const struct watches *watches, rr_room_maker make_room);
int key_deregister(const struct backend *backend, struct key *key,
		   enum key_role role);
/* Drops a reference to @region, whose key stops working now in any case. */
int region_revoke_and_put(struct rdmareg_region *region);

#pragma GCC visibility pop

#endif
