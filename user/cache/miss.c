// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Choosing what a miss registers. The choice is made under cache->lock, and the
 * registration without it. In order of preference, the key covers:
 *
 *   1. a preregistered buffer around the get, if that buffer has lost its entry;
 *   2. the get, widened over the entries that it overlaps;
 *   3. the get alone.
 *
 * If the key must end at the put, 2 and 3 are tried for a parent (lend.c), and the
 * last resort is an exact key that is not kept.
 *
 * Part of a wider range may have been unmapped while the get's own range is good,
 * so each failure falls back to the next choice.
 */
#include "buffer.h"
#include "entry.h"
#include "lend.h"
#include "miss.h"
#include "overlap.h"
#include "reap.h"
#include "register.h"

/* Below this length, a watch adds a fifth or more to the cost of an exact key. */
#define MIN_WATCHED_LENGTH (64 * 1024UL)

/* These pages are pinned anyway. The caller's key must give peers no access. */
static void round_to_pages(struct range *range)
{
	uintptr_t mask = page_offset_mask();

	if (range_is_valid(range) && range->end <= UINTPTR_MAX - mask) {
		range->start &= ~mask;
		range->end = (range->end + mask) & ~mask;
	}
}

static struct registration registration_for(const struct rdmareg_cache *cache,
					    const struct range *want)
{
	struct registration reg = { .range = *want };

	/* A zero-based key cannot serve a get that starts elsewhere. */
	if (want->access & RDMAREG_ACCESS_ZERO_BASED)
		reg.exact = true;
	else if (want->access & ACCESS_REMOTE)
		reg.exact = !(cache->flags & RDMAREG_CACHE_KEEP_REMOTE);
	else
		round_to_pages(&reg.range);
	return reg;
}

static struct registration parent_for(const struct rdmareg_cache *cache,
				      const struct range *want)
{
	struct registration reg = { .range = *want, .parent = true };

	/* rxe checks a window's rights, but only the bounds of its MR. */
	if (cache->backend.pd)
		reg.exact = true;
	else
		round_to_pages(&reg.range);
	return reg;
}

static bool is_same_range(struct interval *node, void *arg)
{
	struct range have = entry_range(entry_of(node));
	const struct range *want = arg;

	return have.start == want->start && have.end == want->end &&
	       have.access == want->access;
}

/*
 * The watch of an exact key only lets identical gets share the key while it is
 * leased. A short key is therefore watched only if such a get has come: then many
 * leases of one buffer still pin it no more than twice.
 */
static bool is_worth_a_watch(struct rdmareg_cache *cache,
			     struct registration *reg)
{
	return !reg->exact || range_length(&reg->range) >= MIN_WATCHED_LENGTH ||
	       tree_covering(cache->keys, reg->range.start, reg->range.end,
			     is_same_range, &reg->range);
}

/* Registers @alone, widened if possible. */
static int register_widened(struct rdmareg_cache *cache,
			    const struct registration *alone,
			    struct registration *reg, uint32_t index)
{
	*reg = *alone;
	if (index && !alone->exact) {
		pthread_mutex_lock(&cache->lock);
		reg->range = overlap_widen(cache, &alone->range);
		pthread_mutex_unlock(&cache->lock);
		if (range_length(&reg->range) > range_length(&alone->range) &&
		    !registration_run(cache, reg, index))
			return 0;
		*reg = *alone;
	}
	return registration_run(cache, reg, index);
}

/* If this fails, it drops the caller's reference to @buffer. */
static int register_buffer(struct rdmareg_cache *cache, struct buffer *buffer,
			   struct registration *reg, uint32_t index)
{
	struct buffer_list to_release = SLIST_HEAD_INITIALIZER(to_release);
	int ret;

	*reg = (struct registration){ buffer_range(buffer), .buffer = buffer };
	ret = registration_run(cache, reg, index);
	if (!ret)
		return 0;

	pthread_mutex_lock(&cache->lock);
	buffer->needs_entry = true;
	buffer_put(buffer, &to_release);
	pthread_mutex_unlock(&cache->lock);
	buffers_release(cache, &to_release);
	return ret;
}

struct entry *lease_new_entry(struct rdmareg_cache *cache,
			      const struct range *want, bool may_lend)
{
	struct registration alone = registration_for(cache, want), reg;
	struct buffer *buffer = NULL;
	uint32_t epoch, index = 0;
	int ret = -ENOENT;

	cache_reap_if_fired(cache);
	pthread_mutex_lock(&cache->lock);
	epoch = cache->epoch;
	/*
	 * An empty or wrapping range is never cached. It still goes to
	 * librdmareg or libibverbs, which decides whether it is an error.
	 */
	if (range_is_valid(want)) {
		buffer = buffer_get_unregistered(cache, want);
		alone.unshared = !buffer && !is_worth_a_watch(cache, &alone);
		if (!alone.unshared)
			index = entry_index_alloc(&cache->array);
	}
	pthread_mutex_unlock(&cache->lock);

	if (buffer)
		ret = register_buffer(cache, buffer, &reg, index);
	if (ret && may_lend && index && alone.exact &&
	    lender_prepare(cache, want)) {
		struct registration parent = parent_for(cache, want);

		ret = register_widened(cache, &parent, &reg, index);
	}
	if (ret)
		ret = register_widened(cache, &alone, &reg, index);
	if (ret) {
		registration_abort(cache, index);
		errno = -ret;
		return NULL;
	}
	registration_insert(cache, &reg, epoch);
	return reg.entry;
}
