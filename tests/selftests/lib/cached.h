/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_CACHED_H
#define SELFTESTS_CACHED_H

#include <pthread.h>

#include <rdmareg-cache.h>

#include "buffer.h"
#include "loopback.h"
#include "pair.h"

#define ACCESS_LOCAL RDMAREG_ACCESS_LOCAL_WRITE
/* What an open struct cached pins for itself; transfers pin nothing more. */
#define CACHED_SCRATCH (4 * PAGE)

/* A remote get of this length is lent its key from a parent, by either back end. */
#define LENT_LENGTH (128 * KIB)

/* A cache over either back end, and a connection on which its keys work. */
struct cached {
	/* A test that destroys the cache itself sets this to NULL. */
	struct rdmareg_cache *cache;
	bool verbs;
	/* Without verbs: the cache is over pair.owner. */
	struct pair pair;
	struct rdmareg_region *scratch_region;
	/* With verbs: the cache is over loopback.pd. */
	struct loopback loopback;
	struct ibv_mr *scratch_mr;
	/* Serializes the use of the connection and the scratch buffer. */
	pthread_mutex_t lock;
	uint8_t *scratch;
};

/* @attr may be NULL, and its size 0. */
bool cached_open(struct cached *c, bool verbs,
		 const struct rdmareg_cache_attr *attr);
/* Destroys the cache and makes another; the connection stays. */
bool cached_reopen(struct cached *c, const struct rdmareg_cache_attr *attr);
/* One more cache over the same back end, exactly as its constructor gives it. */
struct rdmareg_cache *cached_create(struct cached *c,
				    const struct rdmareg_cache_attr *attr);
bool cached_close(struct cached *c);

/*
 * The rxe of Linux 5.10 keeps an MR, and so its pins, for as long as a QP remembers an
 * RDMA read of it. There this replaces the QPs. Call it before counting pins.
 */
void cached_forget_reads(struct cached *c);

struct rdmareg_cache_stats cached_stats(struct cached *c);
/* A get that must count as a hit, or as a miss. No other thread may get. */
bool get_hits(struct cached *c, void *addr, size_t length, unsigned int access,
	      struct rdmareg_lease *lease);
bool get_misses(struct cached *c, void *addr, size_t length,
		unsigned int access, struct rdmareg_lease *lease);
/* The same, with the put. */
bool cache_hits(struct cached *c, void *addr, size_t length,
		unsigned int access);
bool cache_misses(struct cached *c, void *addr, size_t length,
		  unsigned int access);

/* @addr and @length are the get's. The key can be sliced, and outlives a put. */
struct key lease_key(const struct rdmareg_lease *lease, void *addr,
		     size_t length);

/* The bytes that come through the key, from the lease's iova, are @expected. */
bool lkey_reads(struct cached *c, const struct rdmareg_lease *lease,
		const void *expected, size_t length);
bool rkey_reads(struct cached *c, const struct rdmareg_lease *lease,
		const void *expected, size_t length);
/* Through the rkey if @access has ACCESS_READ, and else through the lkey. */
bool lease_reads(struct cached *c, const struct rdmareg_lease *lease,
		 unsigned int access, const void *expected, size_t length);
/* Changes every byte of @memory by a transfer into the lkey. */
bool lkey_writes(struct cached *c, const struct rdmareg_lease *lease,
		 void *memory, size_t length);

/* As peer_reads() and so on. A refusal is tried on CACHED_SCRATCH bytes at most. */
bool remote_reads(struct cached *c, struct key key);
bool remote_writes(struct cached *c, struct key key);
bool remote_cannot_read(struct cached *c, struct key key);
bool remote_cannot_write(struct cached *c, struct key key);
bool remote_is_dead(struct cached *c, struct key key);

#endif
