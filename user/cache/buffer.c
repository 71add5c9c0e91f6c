// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The references to preregistered buffers, under cache->lock. They decide when a
 * buffer's release callback runs, after which its owner may free the memory.
 *
 * A get inside a buffer can also be served by an ordinary entry, such as one that
 * is older than the buffer. So a buffer that ends takes a reference for every key
 * that overlaps it and could have served such a get (see invalidate.c), and is
 * released only when all those keys are deregistered.
 */
#include <stdlib.h>

#include "buffer.h"
#include "entry.h"

static bool needs_entry_for(struct interval *node, void *arg)
{
	const struct buffer *buffer = buffer_of(node);
	const unsigned int *access = arg;

	return buffer->needs_entry && !buffer->ended &&
	       preregistered_rights_serve(buffer->access, *access);
}

struct buffer *buffer_get_unregistered(struct rdmareg_cache *cache,
				       const struct range *want)
{
	unsigned int access = want->access;
	struct buffer *buffer;

	buffer = buffer_of(tree_covering(cache->buffers, want->start, want->end,
					 needs_entry_for, &access));
	if (buffer) {
		buffer->needs_entry = false;
		buffer->refs++;
	}
	return buffer;
}

void buffer_put(struct buffer *buffer, struct buffer_list *to_release)
{
	if (!--buffer->refs)
		SLIST_INSERT_HEAD(to_release, buffer, link);
}

bool buffer_must_wait_for(const struct buffer *buffer,
			  const struct entry *entry)
{
	unsigned int access = load_relaxed(&entry->key.access);

	if (entry->buffer)
		return access == buffer->access;
	return preregistered_rights_serve(buffer->access, access);
}

struct dropped_key {
	struct entry *entry;
	bool failed;
	struct buffer_list *to_release;
};

static bool put_if_waiting(struct interval *node, void *arg)
{
	struct buffer *buffer = buffer_of(node);
	struct dropped_key *key = arg;

	/* The buffer took no reference for an entry inserted after it ended. */
	if (buffer->waits_for_keys &&
	    buffer_must_wait_for(buffer, key->entry) &&
	    (int32_t)(key->entry->epoch - buffer->end_epoch) < 0) {
		buffer->dereg_failed |= key->failed;
		buffer_put(buffer, key->to_release);
	}
	return false;
}

void buffers_drop_key(struct rdmareg_cache *cache, struct entry *entry,
		      bool failed, struct buffer_list *to_release)
{
	struct dropped_key key = { entry, failed, to_release };
	struct range range = entry_range(entry);

	tree_overlapping(cache->buffers, range.start, range.end, put_if_waiting,
			 &key);
	if (entry->buffer) {
		entry->buffer->dereg_failed |= failed;
		buffer_put(entry->buffer, to_release);
	}
}

void buffers_release(struct rdmareg_cache *cache,
		     struct buffer_list *to_release)
{
	struct buffer *buffer, *next;

	if (SLIST_EMPTY(to_release))
		return;
	pthread_mutex_lock(&cache->lock);
	for (buffer = SLIST_FIRST(to_release); buffer;
	     buffer = SLIST_NEXT(buffer, link))
		tree_remove(&cache->buffers, &buffer->node);
	pthread_mutex_unlock(&cache->lock);

	for (buffer = SLIST_FIRST(to_release); buffer; buffer = next) {
		next = SLIST_NEXT(buffer, link);
		if (buffer->release && !buffer->dereg_failed)
			buffer->release(buffer->context);
		free(buffer);
	}
}
