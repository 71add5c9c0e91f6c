// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Preregistered buffers, and when their owners may have them back.
 *
 * Gets inside a buffer can also be served by ordinary entries, such as one that
 * is older than the buffer. So a buffer that ends counts every key that reaches
 * into it and serves gets in its place, and waits for them all.
 */
#include <stdlib.h>

#include "cache.h"

/* What a search of either tree needs. */
struct walk {
	struct rdmareg_cache *cache;
	struct buffer *buffer;
	struct entry *entry;
	bool failed;
	struct burial *doomed;
	struct buffer_list *done;
};

static struct buffer *buffer_of(struct node *node)
{
	return (struct buffer *)node;
}

static bool can_wake(struct node *node, void *access)
{
	const struct buffer *buffer = buffer_of(node);

	return buffer->dormant && !buffer->ended &&
	       buffer_rights_serve(buffer->access, *(unsigned int *)access);
}

/* Holds a buffer that covers the request and has lost its entry, if any does. */
struct buffer *buffer_wake(struct rdmareg_cache *cache, struct request request)
{
	struct buffer *buffer = buffer_of(tree_covering(cache->buffers,
							request.start,
							request.end, can_wake,
							&request.access));

	if (buffer) {
		buffer->dormant = false;
		buffer->refs++;
	}
	return buffer;
}

void buffer_rest(struct buffer *buffer)
{
	if (buffer)
		buffer->dormant = true;
}

void buffer_put(struct buffer *buffer, struct buffer_list *done)
{
	if (buffer && !--buffer->refs)
		SLIST_INSERT_HEAD(done, buffer, link);
}

static bool stands_in_for(struct entry *entry, const struct buffer *buffer)
{
	unsigned int access = peek(entry->access);

	return entry->buffer ? access == buffer->access :
			       buffer_rights_serve(buffer->access, access);
}

static bool count_key(struct node *node, void *arg)
{
	struct entry *entry = entry_of(node);
	struct walk *walk = arg;

	if (!stands_in_for(entry, walk->buffer))
		return false;
	walk->buffer->refs++;
	/* An idle key must not put the release off until its eviction. */
	if (entry_is_live(entry) &&
	    (!entry->buffer || entry->buffer == walk->buffer))
		entry_retire(walk->cache, entry, walk->doomed);
	return false;
}

/* A preregistration that failed has no callback, and so waits for no key. */
void buffer_cancel(struct buffer *buffer, struct buffer_list *done)
{
	if (buffer->ended)
		return;
	buffer->ended = true;
	buffer_put(buffer, done);
}

static void buffer_end(struct rdmareg_cache *cache, struct buffer *buffer,
		       struct burial *doomed, struct buffer_list *done)
{
	struct walk walk = { cache, .buffer = buffer, .doomed = doomed };

	if (buffer->ended)
		return;
	buffer->ended = true;
	buffer->counts_keys = true;
	buffer->epoch = ++cache->epoch;
	tree_overlapping(cache->keys, peek(buffer->node.start),
			 peek(buffer->node.end), count_key, &walk);
	buffer_put(buffer, done);
}

static bool end_one(struct node *node, void *arg)
{
	struct walk *walk = arg;

	buffer_end(walk->cache, buffer_of(node), walk->doomed, walk->done);
	return false;
}

void buffers_end(struct rdmareg_cache *cache, uintptr_t start, uintptr_t end,
		 struct burial *doomed, struct buffer_list *done)
{
	struct walk walk = { cache, .doomed = doomed, .done = done };

	tree_overlapping(cache->buffers, start, end, end_one, &walk);
}

static bool uncount_key(struct node *node, void *arg)
{
	struct buffer *buffer = buffer_of(node);
	struct walk *walk = arg;

	if (buffer->counts_keys && stands_in_for(walk->entry, buffer) &&
	    (int32_t)(walk->entry->epoch - buffer->epoch) < 0) {
		buffer->failed |= walk->failed;
		buffer_put(buffer, walk->done);
	}
	return false;
}

void buffers_lose_key(struct rdmareg_cache *cache, struct entry *entry,
		      bool failed, struct buffer_list *done)
{
	struct walk walk = { .entry = entry, .failed = failed, .done = done };

	tree_overlapping(cache->buffers, peek(entry->node.start),
			 peek(entry->node.end), uncount_key, &walk);
	if (entry->buffer)
		entry->buffer->failed |= failed;
	buffer_put(entry->buffer, done);
}

void buffers_release(struct rdmareg_cache *cache, struct buffer_list *done)
{
	struct buffer *buffer, *next;

	if (SLIST_EMPTY(done))
		return;
	pthread_mutex_lock(&cache->lock);
	for (buffer = SLIST_FIRST(done); buffer;
	     buffer = SLIST_NEXT(buffer, link))
		tree_remove(&cache->buffers, &buffer->node);
	pthread_mutex_unlock(&cache->lock);

	for (buffer = SLIST_FIRST(done); buffer; buffer = next) {
		next = SLIST_NEXT(buffer, link);
		if (buffer->release && !buffer->failed)
			buffer->release(buffer->context);
		free(buffer);
	}
}
