// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Making entries: watch, register, record the pages, and then make sure that the
 * watch has not fired. The record is then of the pages that the driver pinned.
 *
 * Our own pin fires it if it breaks copy-on-write. The pages are then in place
 * for a second try, which spares every other miss a pass to fault them in.
 */
#include <stdlib.h>

#include "cache.h"

#define TRIES 3

struct job {
	struct request range;
	bool exact;
	struct buffer *buffer; /* with a reference, which the entry takes over */
	struct entry *entry;
	uint32_t epoch; /* in which it began */
	bool watched;
	bool no_room;
};

/* Only a key that outlives its put is worth the system call. */
static void record(struct rdmareg_cache *cache, struct job *job)
{
	unsigned int access = job->range.access;
	/* ib_umem_get() also pins for writing if a window may be bound. */
	bool write = access &
		     (RDMAREG_ACCESS_LOCAL_WRITE | RDMAREG_ACCESS_MW_BIND);

	job->entry->uninherited = job->watched && !job->exact &&
				  !(access & RDMAREG_ACCESS_ON_DEMAND) &&
				  watch_record(&cache->watches,
					       slot_of(cache, job->entry),
					       write);
}

static int watch_and_register(struct rdmareg_cache *cache, struct job *job)
{
	struct entry *entry = job->entry;
	struct request range = job->range;

	for (int tries = 1;; tries++) {
		uint64_t generation = 0;
		int ret;

		job->watched = in_array(cache, entry) &&
			       watch_set(&cache->watches, slot_of(cache, entry),
					 range.start, range.end, &generation);
		poke(entry->generation, generation);
		poke(entry->access, range.access);
		ret = key_create(cache, entry, range.start,
				 range.end - range.start, range.access);
		if (ret)
			return ret;
		events_track_key(cache, entry);
		record(cache, job);
		if (!job->watched || tries == TRIES ||
		    entry_is_fresh(cache, entry))
			return 0;
		ret = key_destroy(cache, entry);
		if (ret) {
			pthread_mutex_lock(&cache->lock);
			if (job->buffer)
				job->buffer->failed = true;
			pthread_mutex_unlock(&cache->lock);
			return ret;
		}
	}
}

static bool make_room(struct rdmareg_cache *cache, struct job *job,
		      struct burial *doomed)
{
	uint64_t bytes = entry_bytes(cache, job->entry);

	if (bytes > cache->max_bytes)
		return false;
	if (!job->exact && !job->buffer) {
		if (entry_locked_bytes(cache, job->entry) > idle_budget(cache))
			return false;
		overlap_retire(cache, job->range, doomed);
	}
	while (cache->stats.entries >= cache->max_entries ||
	       cache->cached_bytes > cache->max_bytes - bytes) {
		if (!peek(cache->heap_size))
			return false;
		evict_oldest(cache, doomed);
	}
	return true;
}

/*
 * A user's processes cannot evict each other's entries. So past half of the
 * user's limit, a region is kept only in place of two of this process's own.
 */
static bool user_has_room(struct rdmareg_cache *cache, const struct job *job)
{
	return job->exact || job->buffer || !cache->shares_kmem ||
	       !events_user_is_crowded(cache) || process_evict_regions(2);
}

/* Gives the entry its one lease, and if it can, lets later gets find it. */
static void publish(struct rdmareg_cache *cache, struct job *job)
{
	uint64_t bytes = page_bytes(cache, job->range.start, job->range.end);
	struct entry *entry = job->entry;
	struct buffer *buffer = job->buffer;
	uint64_t state = peek(entry->state) + 1;
	struct burial doomed = {};
	bool room = job->watched && user_has_room(cache, job);
	bool live;

	poke(entry->node.start, job->range.start);
	poke(entry->node.end, job->range.end);
	poke(entry->used, peek(cache->clock));
	poke(entry->preregistered, !!buffer);
	entry->buffer = buffer;
	entry->heap_pos = 0;

	pthread_mutex_lock(&cache->lock);
	cache->stats.pinned_bytes += bytes;
	entry->epoch = cache->epoch;
	tree_insert(&cache->keys, &entry->node);
	/*
	 * Under the lock, so that the reaper cannot pass over a later event. An
	 * invalidation that came meanwhile may have been meant for this key.
	 */
	live = job->watched && job->epoch == cache->epoch &&
	       entry_is_fresh(cache, entry);
	job->no_room = !room || (live && !make_room(cache, job, &doomed));
	live = live && !job->no_room;
	if (live) {
		state |= STATE_LIVE;
		cache->stats.entries++;
		cache->cached_bytes += bytes;
	} else {
		cache->stats.uncached++;
		cache->loose += !in_array(cache, entry);
	}

	if (!live || job->exact)
		state |= STATE_SETTLE | (job->exact ? STATE_EXACT : 0);
	else if (!buffer)
		lru_add(cache, slot_of(cache, entry));
	if (!live)
		buffer_rest(buffer);
	atomic_store_explicit(&entry->state, state, memory_order_release);
	pthread_mutex_unlock(&cache->lock);

	bury(cache, &doomed);
	if (live && !job->exact && !buffer)
		process_trim(cache);
}

/* Slots run out only if very many retired entries are still leased. */
static int run(struct rdmareg_cache *cache, struct job *job, slot_t slot)
{
	bool prepared;
	int ret;

	job->entry = slot ? &cache->entries[slot] :
			    calloc(1, sizeof(*job->entry));
	if (!job->entry) {
		rr_fail(RDMAREG_CAUSE_NO_MEMORY, 0, 0);
		rr_cannot("lease a key");
		return -ENOMEM;
	}
	prepared = key_prepare(cache, job->range);
	ret = watch_and_register(cache, job);
	if (prepared)
		key_unprepare(job->range);
	if (ret && !slot)
		free(job->entry);
	return ret;
}

static void give_up(struct rdmareg_cache *cache, slot_t slot)
{
	if (!slot)
		return;
	watch_set(&cache->watches, slot, 0, 0, NULL);
	pthread_mutex_lock(&cache->lock);
	slot_give(cache, slot);
	pthread_mutex_unlock(&cache->lock);
}

static void give_up_buffer(struct rdmareg_cache *cache, struct buffer *buffer)
{
	struct buffer_list done = SLIST_HEAD_INITIALIZER(done);

	pthread_mutex_lock(&cache->lock);
	buffer_rest(buffer);
	buffer_put(buffer, &done);
	pthread_mutex_unlock(&cache->lock);
	buffers_release(cache, &done);
}

static struct job job_for_buffer(struct buffer *buffer)
{
	return (struct job){
		.range = { peek(buffer->node.start), peek(buffer->node.end),
			   buffer->access },
		.buffer = buffer,
	};
}

static struct job job_for_get(const struct rdmareg_cache *cache,
			      struct request request)
{
	uintptr_t mask = ((uintptr_t)1 << cache->page_shift) - 1;
	struct job job = { .range = request };

	/* A zero-based key cannot serve a request that starts elsewhere. */
	if (request.access & RDMAREG_ACCESS_ZERO_BASED) {
		job.exact = true;
	} else if (request.access & ACCESS_REMOTE) {
		job.exact = !(cache->flags & RDMAREG_CACHE_KEEP_REMOTE);
	} else if (request.end > request.start &&
		   request.end <= UINTPTR_MAX - mask) {
		/* No peer sees this key, and whole pages are pinned anyway. */
		job.range.start &= ~mask;
		job.range.end = (request.end + mask) & ~mask;
	}
	return job;
}

/* Refuses an empty or wrapping buffer, in the back end's words if it has any. */
static int refuse_range(struct rdmareg_cache *cache, uintptr_t start,
			size_t length, unsigned int access)
{
	struct entry entry = {};
	int ret = key_create(cache, &entry, start, length, access);

	if (ret)
		return ret;
	key_destroy(cache, &entry);
	rr_fail(length ? RDMAREG_CAUSE_WRAPS : RDMAREG_CAUSE_ZERO_LENGTH, start,
		0);
	return rr_cannot("register %zu bytes at 0x%" PRIxPTR, length, start);
}

struct entry *cache_miss(struct rdmareg_cache *cache, uintptr_t start,
			 size_t length, unsigned int access)
{
	struct request request = { start, start + length, access };
	/* An empty or wrapping range gets no slot, and the back end judges it. */
	bool valid = request.end > start;
	struct buffer *buffer;
	uint32_t epoch;
	struct job plain = job_for_get(cache, request), job;
	struct request wide = plain.range;
	slot_t slot;
	int ret = -1;

	cache_reap_if_fired(cache);
	pthread_mutex_lock(&cache->lock);
	cache->stats.misses++;
	epoch = cache->epoch;
	buffer = valid ? buffer_wake(cache, request) : NULL;
	slot = valid ? slot_take(cache) : 0;
	if (slot && !plain.exact)
		wide = overlap_widen(cache, plain.range);
	pthread_mutex_unlock(&cache->lock);

	if (buffer) {
		job = job_for_buffer(buffer);
		ret = run(cache, &job, slot);
		if (ret)
			give_up_buffer(cache, buffer);
	}
	if (ret &&
	    wide.end - wide.start > plain.range.end - plain.range.start) {
		job = (struct job){ .range = wide };
		ret = run(cache, &job, slot);
	}
	/* Part of a wider range may be gone, and yet this get be good. */
	if (ret) {
		job = plain;
		ret = run(cache, &job, slot);
	}
	if (ret) {
		give_up(cache, slot);
		errno = -ret;
		return NULL;
	}
	job.epoch = epoch;
	publish(cache, &job);
	return job.entry;
}

static int check_buffer(struct rdmareg_cache *cache, struct buffer *buffer)
{
	if (buffer->access & RDMAREG_ACCESS_ZERO_BASED)
		return rr_fail_because(RDMAREG_CAUSE_ZERO_BASED,
				       "a zero-based key cannot be shared");
	if (page_bytes(cache, peek(buffer->node.start),
		       peek(buffer->node.end)) > cache->max_bytes)
		return rr_fail(RDMAREG_CAUSE_CACHE_FULL, 0, cache->max_bytes);
	return 0;
}

/* Takes over @buffer, whose callback is set only once nothing can fail. */
static int add_buffer(struct rdmareg_cache *cache, struct buffer *buffer,
		      void (*release)(void *context))
{
	struct job job = job_for_buffer(buffer);
	struct rdmareg_lease lease = { .private_cache = cache };
	struct buffer_list done = SLIST_HEAD_INITIALIZER(done);
	uint64_t limit;
	slot_t slot;
	int ret;

	cache_reap_and_wait(cache);
	pthread_mutex_lock(&cache->lock);
	tree_insert(&cache->buffers, &buffer->node);
	buffer->refs = 3; /* its own, its entry's and this call's */
	job.epoch = cache->epoch;
	slot = slot_take(cache);
	pthread_mutex_unlock(&cache->lock);

	ret = run(cache, &job, slot);
	if (ret) {
		give_up(cache, slot);
	} else {
		/* If its pages merely changed again, the next get mends that. */
		publish(cache, &job);
		lease.private_entry = job.entry;
		rdmareg_cache_put(cache, &lease);
	}

	pthread_mutex_lock(&cache->lock);
	limit = job.watched && cache->stats.entries < cache->max_entries ?
			cache->max_bytes :
			cache->max_entries;
	buffer->refs -= ret != 0;
	if (!ret && !job.no_room)
		buffer->release = release;
	else
		buffer_cancel(buffer, &done);
	buffer_put(buffer, &done);
	pthread_mutex_unlock(&cache->lock);
	buffers_release(cache, &done);

	if (!job.no_room)
		return ret;
	rr_fail(RDMAREG_CAUSE_CACHE_FULL, 0, limit);
	return rr_cannot("preregister a buffer");
}

int rdmareg_cache_preregister(struct rdmareg_cache *cache, void *addr,
			      size_t length, unsigned int access,
			      void (*release)(void *context), void *context)
{
	struct buffer wanted = {
		.node.start = (uintptr_t)addr,
		.node.end = (uintptr_t)addr + length,
		.access = access,
		.context = context,
	};
	struct buffer *buffer;

	if (cache_check(cache))
		goto fail;
	if (wanted.node.end <= wanted.node.start)
		return refuse_range(cache, (uintptr_t)addr, length, access);
	if (check_buffer(cache, &wanted))
		goto fail;
	buffer = malloc(sizeof(*buffer));
	if (buffer) {
		*buffer = wanted;
		return add_buffer(cache, buffer, release);
	}
	rr_fail(RDMAREG_CAUSE_NO_MEMORY, 0, 0);
fail:
	return rr_cannot("preregister %zu bytes at %p", length, addr);
}
