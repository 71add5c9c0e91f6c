// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Keeping the rkey of a lease that has ended from coming back with the next one.
 *
 * mlx5 gives the key of the MR that was deregistered last to the next MR of that
 * size. For the same buffer, the last lease's peer would have access again. So the
 * cache remembers where each dead key used to work. A registration there first keeps
 * the dead keys busy with placeholder MRs.
 *
 * A placeholder counts against RLIMIT_MEMLOCK, so a key is refused only once. The
 * module does more than this for the regions of a domain.
 */
#include <stdlib.h>

#include <infiniband/verbs.h>

#include "cache.h"

#define VENDOR_RXE 0xffffff
#define VENDOR_SIW 0x626d74

struct placeholder {
	struct placeholder *next;
	struct ibv_mr *mr;
};

/* Only the software drivers are known to give each MR a fresh key. */
bool driver_repeats_keys(struct ibv_pd *pd)
{
	struct ibv_device_attr attr;

	return ibv_query_device(pd->context, &attr) ||
	       (attr.vendor_id != VENDOR_RXE && attr.vendor_id != VENDOR_SIW);
}

static uint64_t iova_of(uintptr_t start, unsigned int access)
{
	return access & RDMAREG_ACCESS_ZERO_BASED ? 0 : start;
}

void dead_key_note(struct rdmareg_cache *cache, const struct ibv_mr *mr,
		   unsigned int access)
{
	uint64_t start = iova_of((uintptr_t)mr->addr, access);

	if (!cache->repeats_keys)
		return;
	pthread_mutex_lock(&cache->lock);
	cache->dead_keys[cache->deaths++ % DEAD_KEYS] =
		(struct dead_key){ start, start + mr->length, mr->rkey };
	pthread_mutex_unlock(&cache->lock);
}

/*
 * Tells whether the key of @mr, or without @mr any key, is dead in this range.
 * With @forget, that key may return there the next time.
 */
static bool is_dead(struct rdmareg_cache *cache, const struct ibv_mr *mr,
		    uint64_t iova, size_t length, bool forget)
{
	bool found = false;

	pthread_mutex_lock(&cache->lock);
	for (int i = 0; i < DEAD_KEYS; i++) {
		struct dead_key *dead = &cache->dead_keys[i];

		if ((mr && dead->rkey != mr->rkey) || iova >= dead->end ||
		    dead->start >= iova + length)
			continue;
		found = true;
		if (forget)
			dead->end = 0;
	}
	pthread_mutex_unlock(&cache->lock);
	return found;
}

/*
 * Adds placeholders to @held until the key that the driver offers next is a good
 * one. Their iova is far away, so an access meant for the last lease misses them.
 * They keep the atomic right, as mlx5 may have other keys for MRs with it.
 * Returns 0 or an errno.
 */
static int occupy_dead_keys(struct rdmareg_cache *cache, void *addr,
			    size_t length, unsigned int access,
			    struct placeholder **held)
{
	uint64_t iova = iova_of((uintptr_t)addr, access);
	unsigned int dropped = RDMAREG_ACCESS_ZERO_BASED |
			       RDMAREG_ACCESS_REMOTE_READ |
			       RDMAREG_ACCESS_REMOTE_WRITE;

	for (;;) {
		struct placeholder *placeholder;
		struct ibv_mr *mr;

		mr = ibv_reg_mr_iova2(cache->pd, addr, length,
				      iova + (UINT64_C(1) << 62),
				      access & ~dropped);
		if (!mr)
			return errno ?: EIO;
		if (!is_dead(cache, mr, iova, length, true))
			return ibv_dereg_mr(mr);
		placeholder = malloc(sizeof(*placeholder));
		if (!placeholder) {
			dead_key_note(cache, mr, access);
			return ibv_dereg_mr(mr) ?: ENOMEM;
		}
		*placeholder = (struct placeholder){ *held, mr };
		*held = placeholder;
	}
}

struct ibv_mr *reg_mr_with_new_key(struct rdmareg_cache *cache, void *addr,
				   size_t length, unsigned int access)
{
	uint64_t iova = iova_of((uintptr_t)addr, access);
	struct placeholder *held = NULL;
	struct ibv_mr *mr = NULL;
	int err = 0;

	if (!cache->repeats_keys || !(access & ACCESS_REMOTE))
		return ibv_reg_mr_iova2(cache->pd, addr, length, iova, access);

	while (!mr && !err) {
		if (is_dead(cache, NULL, iova, length, false))
			err = occupy_dead_keys(cache, addr, length, access,
					       &held);
		if (err)
			break;
		mr = ibv_reg_mr_iova2(cache->pd, addr, length, iova, access);
		if (!mr) {
			err = errno ?: EIO;
		} else if (is_dead(cache, mr, iova, length, false)) {
			/* Another thread freed this key after the probe. */
			err = ibv_dereg_mr(mr);
			mr = NULL;
		}
	}

	while (held) {
		struct placeholder *next = held->next;

		/* Without the new MR, the dead key must still be refused. */
		if (!mr)
			dead_key_note(cache, held->mr, access);
		ibv_dereg_mr(held->mr);
		free(held);
		held = next;
	}
	errno = err;
	return mr;
}
