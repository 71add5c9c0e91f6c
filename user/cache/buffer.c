// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Preregistered buffers, and when their owners may have them back.
 *
 * Gets inside a buffer can also be served by ordinary entries, such as one that
 * is older than the buffer. So a buffer that ends counts every key with its
 * rights that reaches into it, and waits for them all.
 */
#include <stdlib.h>

#include "cache.h"

static void move(struct buffer *buffer, struct buffer_list *list)
{
	LIST_REMOVE(buffer, link);
	LIST_INSERT_HEAD(list, buffer, link);
}

/* Holds a buffer that covers the request and has lost its entry, if any does. */
struct buffer *buffer_wake(struct rdmareg_cache *cache, struct request request)
{
	struct buffer *buffer = LIST_FIRST(&cache->dormant);

	for (; buffer; buffer = LIST_NEXT(buffer, link)) {
		if (buffer->start > request.start ||
		    buffer->end < request.end ||
		    buffer->access != request.access)
			continue;
		move(buffer, &cache->buffers);
		buffer->refs++;
		break;
	}
	return buffer;
}

void buffer_rest(struct rdmareg_cache *cache, struct buffer *buffer)
{
	if (buffer && !buffer->ended)
		move(buffer, &cache->dormant);
}

void buffer_put(struct buffer *buffer, struct buffer_list *done)
{
	if (buffer && !--buffer->refs)
		move(buffer, done);
}

/* Loose entries cannot be searched, so each of them counts. */
static bool concerns(struct rdmareg_cache *cache, const struct buffer *buffer,
		     struct entry *entry)
{
	return !in_array(cache, entry) ||
	       (peek(entry->access) == buffer->access &&
		peek(entry->start) < buffer->end &&
		peek(entry->end) > buffer->start);
}

void buffer_end(struct rdmareg_cache *cache, struct buffer *buffer,
		struct buffer_list *done)
{
	buffer->ended = true;
	buffer->epoch = ++cache->epoch;
	move(buffer, &cache->ending);

	buffer->refs += cache->loose;
	for (slot_t slot = 1; slot < cache->unused; slot++)
		buffer->refs += cache->entries[slot].has_key &&
				concerns(cache, buffer, &cache->entries[slot]);
	buffer_put(buffer, done);
}

void buffers_end(struct rdmareg_cache *cache, uintptr_t start, uintptr_t end,
		 struct buffer_list *done)
{
	struct buffer *lists[] = { LIST_FIRST(&cache->buffers),
				   LIST_FIRST(&cache->dormant) };

	for (int i = 0; i < 2; i++) {
		for (struct buffer *buffer = lists[i], *next; buffer;
		     buffer = next) {
			next = LIST_NEXT(buffer, link);
			if (buffer->start < end && buffer->end > start)
				buffer_end(cache, buffer, done);
		}
	}
}

void buffers_lose_key(struct rdmareg_cache *cache, struct entry *entry,
		      bool failed, struct buffer_list *done)
{
	struct buffer *buffer = LIST_FIRST(&cache->ending), *next;

	for (; buffer; buffer = next) {
		next = LIST_NEXT(buffer, link);
		if ((int32_t)(entry->epoch - buffer->epoch) >= 0 ||
		    !concerns(cache, buffer, entry))
			continue;
		buffer->failed |= failed;
		buffer_put(buffer, done);
	}
	if (entry->buffer)
		entry->buffer->failed |= failed;
	buffer_put(entry->buffer, done);
}

void buffers_release(struct buffer_list *done)
{
	for (struct buffer *buffer = LIST_FIRST(done), *next; buffer;
	     buffer = next) {
		next = LIST_NEXT(buffer, link);
		if (buffer->release && !buffer->failed)
			buffer->release(buffer->context);
		free(buffer);
	}
}
