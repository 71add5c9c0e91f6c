// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Starting a preregistration: a new buffer, under cache->lock, and its first key. */
#include <inttypes.h>
#include <stdlib.h>

#include "buffer.h"
#include "entry.h"
#include "process.h"
#include "reap.h"
#include "register.h"

/*
 * Always fails, as @range is empty or wraps around. It tries the registration
 * so as to report the same error as the back end would without a cache.
 */
static int refuse_range(struct rdmareg_cache *cache, const struct range *range)
{
	size_t length = range_length(range);
	struct key key = {};
	int ret;

	ret = key_register(&cache->backend, &key, KEY_ORDINARY, range,
			   &cache->watches, process_make_room);
	if (ret)
		return ret;
	key_deregister(&cache->backend, &key, KEY_ORDINARY);
	rr_fail(length ? RDMAREG_CAUSE_WRAPS : RDMAREG_CAUSE_ZERO_LENGTH,
		range->start, 0);
	return rr_cannot("register %zu bytes at 0x%" PRIxPTR, length,
			 range->start);
}

/* On failure, records the cause (see error.h) and returns NULL. */
static struct buffer *buffer_new(struct rdmareg_cache *cache,
				 const struct range *range, void *context)
{
	struct buffer *buffer;

	if (range->access & RDMAREG_ACCESS_ZERO_BASED) {
		rr_fail_because(RDMAREG_CAUSE_ZERO_BASED,
				"a zero-based key cannot be shared");
		return NULL;
	}
	if (page_bytes(range->start, range->end) > cache->limits.max_bytes) {
		rr_fail(RDMAREG_CAUSE_CACHE_FULL, 0, cache->limits.max_bytes);
		return NULL;
	}
	buffer = malloc(sizeof(*buffer));
	if (!buffer) {
		rr_fail(RDMAREG_CAUSE_NO_MEMORY, 0, 0);
		return NULL;
	}
	*buffer = (struct buffer){
		.node.start = range->start,
		.node.end = range->end,
		.access = range->access,
		.context = context,
	};
	return buffer;
}

/*
 * Takes over @buffer. A failed preregistration must not call @release, so the
 * callback is set only when nothing can fail any more.
 */
static int add_buffer(struct rdmareg_cache *cache, struct buffer *buffer,
		      void (*release)(void *context))
{
	struct registration reg = { buffer_range(buffer), .buffer = buffer };
	struct buffer_list to_release = SLIST_HEAD_INITIALIZER(to_release);
	struct rdmareg_lease lease = { .private_cache = cache };
	const struct cache_limits *limits = &cache->limits;
	uint32_t epoch, index;
	uint64_t limit;
	int ret;

	cache_reap_and_wait(cache);
	pthread_mutex_lock(&cache->lock);
	tree_insert(&cache->buffers, &buffer->node);
	buffer->refs = 3; /* for the preregistration, its entry and this call */
	epoch = cache->epoch;
	index = entry_index_alloc(&cache->array);
	pthread_mutex_unlock(&cache->lock);

	ret = registration_run(cache, &reg, index);
	if (ret) {
		registration_abort(cache, index);
	} else {
		/*
		 * If the entry is not cached only because its pages changed,
		 * this call succeeds, and the next get registers them again.
		 */
		registration_insert(cache, &reg, epoch);
		lease.private_entry = reg.entry;
		rdmareg_cache_put(cache, &lease);
	}

	pthread_mutex_lock(&cache->lock);
	/*
	 * If there was no room, report max_entries if the cache is at that
	 * limit or the entry has no watch, and otherwise max_bytes.
	 */
	limit = reg.watched && cache->stats.entries < limits->max_entries ?
			limits->max_bytes :
			limits->max_entries;
	/* No entry was made, so drop the reference that was meant for it. */
	if (ret)
		buffer_put(buffer, &to_release);
	if (!ret && !reg.no_room) {
		buffer->release = release;
	} else if (!buffer->ended) {
		/*
		 * The call fails, so end the buffer. It has no release
		 * callback, and so need not wait for any key.
		 */
		buffer->ended = true;
		buffer_put(buffer, &to_release);
	}
	buffer_put(buffer, &to_release);
	pthread_mutex_unlock(&cache->lock);
	buffers_release(cache, &to_release);

	if (!reg.no_room)
		return ret;
	rr_fail(RDMAREG_CAUSE_CACHE_FULL, 0, limit);
	return rr_cannot("preregister a buffer");
}

int rdmareg_cache_preregister(struct rdmareg_cache *cache, void *addr,
			      size_t length, unsigned int access,
			      void (*release)(void *context), void *context)
{
	uintptr_t start = (uintptr_t)addr;
	struct range range = { start, start + length, access };
	struct buffer *buffer;

	if (cache_validate(cache))
		goto fail;
	if (!range_is_valid(&range))
		return refuse_range(cache, &range);
	buffer = buffer_new(cache, &range, context);
	if (!buffer)
		goto fail;
	return add_buffer(cache, buffer, release);

fail:
	return rr_cannot("preregister %zu bytes at %p", length, addr);
}
