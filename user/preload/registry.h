/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A registry holds a watch for each registration that one library may have cached,
 * and tells that library which ranges to drop. registry.c explains the locking.
 */
#ifndef RDMAREG_PRELOAD_REGISTRY_H
#define RDMAREG_PRELOAD_REGISTRY_H

#include <pthread.h>

#include "../cache/interval-tree.h"
#include "../cache/watch.h"

#pragma GCC visibility push(hidden)

enum slot_state {
	SLOT_FREE,
	SLOT_REGISTERING, /* the watch is set, and ibv_reg_mr() has not returned */
	SLOT_LIVE, /* in the tree */
	SLOT_STALE, /* in the tree, and its pages have changed */
};

struct slot {
	struct interval range;
	enum slot_state state;
	uint64_t serial; /* changes whenever the slot gets a new meaning */
	uint64_t generation; /* of the watch with the slot's index */
	const void *mr; /* NULL if the registration did not pass through us */
	/* The range under which libfabric has cached it; otherwise empty. */
	uintptr_t key_start, key_end;
	struct slot *next_free;
};

/* A child of fork() finds this zeroed: unlocked, with no table and no slot in use. */
struct registry_state {
	pthread_mutex_t drain_lock;
	pthread_mutex_t lock; /* guards all that follows */
	struct watches watches;
	bool broken; /* no more watches can be set */
	struct interval *tree;
	struct slot *free;
	uint32_t used; /* slots that have ever been taken */
	uint32_t hand; /* the next slot to evict */
	uint64_t serial;

	/* For the report at exit, which takes no lock. */
	_Atomic uint64_t watched;
	_Atomic uint64_t caught;
	struct slot slots[];
};

struct registry {
	const char *library;
	/* Makes the library drop every cached entry that overlaps the range. */
	void (*invalidate)(uintptr_t start, uintptr_t end);

	/* The table's count of events, or &registry_no_events while there is no table. */
	const __u64 *_Atomic events;
	_Atomic uint64_t drained; /* the library knows of this many */
	struct registry_state *_Atomic state; /* NULL until first needed */
	_Atomic uint32_t size;
};

extern const __u64 registry_no_events;

/* Names a slot while no lock is held. It is void once the serial has changed. */
struct ticket {
	struct slot *slot;
	uint64_t serial;
};

/* Zeroed memory that a child of fork() finds zeroed again, or NULL. */
void *map_wiped_on_fork(size_t size);

/*
 * The next three may call the library's invalidate(), so they must not be called
 * under a lock that it takes.
 */

/* Sets a watch before the range is registered. Returns NULL if it cannot. */
struct slot *registry_begin(struct registry *registry, uintptr_t start,
			    uintptr_t end);
/* Invalidates what has changed. Returns once the library knows of it all. */
void registry_drain(struct registry *registry);
/* Invalidates everything that is watched. */
void registry_flush(struct registry *registry);

/*
 * Follows registry_begin(), with NULL for @mr if the registration failed. The ticket
 * has no slot if the registration must not be cached.
 */
struct ticket registry_finish(struct registry *registry, struct slot *slot,
			      const void *mr, bool writable);

/* Ends the watch of an MR that is about to be deregistered, if it has one. */
void registry_forget(struct registry *registry, const void *mr, uintptr_t start,
		     uintptr_t end);
/* A child of fork() has no table. */
void registry_after_fork(struct registry *registry);
/* Prints the line for --verbose. */
void registry_report(struct registry *registry, const char *version);

/* Returns the state, locked, or NULL if there is no memory for it. */
struct registry_state *registry_lock(struct registry *registry);
/* Watches a range that is registered already. It never evicts, so it may fail. */
struct slot *registry_add_locked(struct registry *registry, uintptr_t start,
				 uintptr_t end);
/* Whether the registered pages are still the mapped ones. */
bool registry_check_locked(struct registry *registry, struct slot *slot);
void registry_release_locked(struct registry *registry, struct slot *slot);

static inline struct slot *slot_of(struct interval *range)
{
	return (struct slot *)range;
}

/* Whether the library has been told of every change that has happened. */
static inline bool registry_is_quiet(struct registry *registry)
{
	return __atomic_load_n(registry->events, __ATOMIC_ACQUIRE) ==
	       registry->drained;
}

#pragma GCC visibility pop

#endif
