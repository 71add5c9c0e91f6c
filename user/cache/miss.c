// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Choosing what a miss registers. The choice is made under cache->lock, and the
 * registration without it. In order of preference, the key covers:
 *
 *   1. a preregistered buffer around the get, if that buffer has lost its entry;
 *   2. the get, widened over the entries that it overlaps;
 *   3. the get alone.
 *
 * Part of a wider range may have been unmapped while the get's own range is good,
 * so each failure falls back to the next choice.
 */
#include "buffer.h"
#include "entry.h"
#include "miss.h"
#include "overlap.h"
#include "reap.h"
#include "register.h"

static struct registration registration_for(const struct rdmareg_cache *cache,
					    const struct range *want)
{
	struct registration reg = { .range = *want };

	if (want->access & RDMAREG_ACCESS_ZERO_BASED) {
		/* A zero-based key cannot serve a get that starts elsewhere. */
		reg.exact = true;
	} else if (want->access & ACCESS_REMOTE) {
		reg.exact = !(cache->flags & RDMAREG_CACHE_KEEP_REMOTE);
	} else if (range_is_valid(want)) {
		uintptr_t mask = page_offset_mask();

		/*
		 * Round out to whole pages, which are pinned anyway. No peer
		 * can use this key, so that exposes nothing.
		 */
		if (want->end <= UINTPTR_MAX - mask) {
			reg.range.start &= ~mask;
			reg.range.end = (want->end + mask) & ~mask;
		}
	}
	return reg;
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
			      const struct range *want)
{
	struct registration alone = registration_for(cache, want), reg;
	struct range wide = alone.range;
	struct buffer *buffer = NULL;
	uint32_t epoch, index = 0;
	int ret = -ENOENT;

	cache_reap_if_fired(cache);
	pthread_mutex_lock(&cache->lock);
	cache->stats.misses++;
	epoch = cache->epoch;
	/*
	 * An empty or wrapping range is never cached. It still goes to
	 * librdmareg or libibverbs, which decides whether it is an error.
	 */
	if (range_is_valid(want)) {
		buffer = buffer_get_unregistered(cache, want);
		index = entry_index_alloc(&cache->array);
	}
	if (index && !alone.exact)
		wide = overlap_widen(cache, &alone.range);
	pthread_mutex_unlock(&cache->lock);

	if (buffer)
		ret = register_buffer(cache, buffer, &reg, index);
	if (ret && range_length(&wide) > range_length(&alone.range)) {
		reg = (struct registration){ .range = wide };
		ret = registration_run(cache, &reg, index);
	}
	if (ret) {
		reg = alone;
		ret = registration_run(cache, &reg, index);
	}
	if (ret) {
		registration_abort(cache, index);
		errno = -ret;
		return NULL;
	}
	registration_insert(cache, &reg, epoch);
	return reg.entry;
}
