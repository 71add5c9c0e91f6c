// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Keeping the rkey of a lease that has ended from coming back with the next one.
 *
 * mlx5 gives the key of the MR that was deregistered last to the next MR of that
 * size. For the same buffer, the last lease's peer would have access again. So the
 * cache remembers where each dead key used to work. Once the driver has repeated a
 * key, each registration first keeps the dead keys busy with placeholder MRs.
 *
 * A placeholder counts against RLIMIT_MEMLOCK, so a key is refused only once. The
 * module does more than this for the regions of a domain.
 */
#include <stdlib.h>

#include <infiniband/verbs.h>

#include "cache.h"

struct placeholder {
	struct placeholder *next;
	struct ibv_mr *mr;
};

/* Drivers hand out the upper 24 bits densely, so few keys share an entry. */
static struct dead_key *dead_key_of(struct rdmareg_cache *cache, uint32_t rkey)
{
	return &cache->dead_keys[(rkey >> 8) % DEAD_KEYS];
}

static uint64_t iova_of(uintptr_t start, unsigned int access)
{
	return access & RDMAREG_ACCESS_ZERO_BASED ? 0 : start;
}

void dead_key_note(struct rdmareg_cache *cache, const struct ibv_mr *mr,
		   unsigned int access)
{
	struct dead_key *dead = dead_key_of(cache, mr->rkey);
	uint64_t start = iova_of((uintptr_t)mr->addr, access);
	uint64_t end = start + mr->length;

	pthread_mutex_lock(&cache->lock);
	/* The key may have served another buffer since it last died. */
	if (dead->end && dead->rkey == mr->rkey) {
		start = start < dead->start ? start : dead->start;
		end = end > dead->end ? end : dead->end;
	}
	*dead = (struct dead_key){ start, end, mr->rkey };
	pthread_mutex_unlock(&cache->lock);
}

/* With @forget, a key that is dead at these iovas may return the next time. */
static bool is_dead(struct rdmareg_cache *cache, const struct ibv_mr *mr,
		    uint64_t iova, bool forget)
{
	struct dead_key *dead = dead_key_of(cache, mr->rkey);
	bool found;

	pthread_mutex_lock(&cache->lock);
	found = dead->rkey == mr->rkey && iova < dead->end &&
		dead->start < iova + mr->length;
	if (found && forget)
		dead->end = 0;
	pthread_mutex_unlock(&cache->lock);
	return found;
}

/*
 * Adds placeholders to @held until the key that the driver offers next is a good
 * one. Their iova is far away, so an access meant for the last lease misses them.
 * Returns 0 or an errno.
 */
static int occupy_dead_keys(struct rdmareg_cache *cache, void *addr,
			    size_t length, unsigned int access,
			    struct placeholder **held)
{
	uint64_t iova = iova_of((uintptr_t)addr, access);

	for (;;) {
		struct placeholder *placeholder;
		struct ibv_mr *mr;

		mr = ibv_reg_mr_iova2(cache->pd, addr, length,
				      iova + (UINT64_C(1) << 62),
				      access & ~RDMAREG_ACCESS_ZERO_BASED);
		if (!mr)
			return errno ?: EIO;
		if (!is_dead(cache, mr, iova, true))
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

	if (!(access & ACCESS_REMOTE))
		return ibv_reg_mr_iova2(cache->pd, addr, length, iova, access);

	while (!mr && !err) {
		if (cache->repeats_keys)
			err = occupy_dead_keys(cache, addr, length, access,
					       &held);
		if (err)
			break;
		mr = ibv_reg_mr_iova2(cache->pd, addr, length, iova, access);
		if (!mr) {
			err = errno ?: EIO;
		} else if (is_dead(cache, mr, iova, false)) {
			cache->repeats_keys = true;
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
