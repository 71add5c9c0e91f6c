/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Preregistered buffers. Callers hold cache->lock, except where stated. */
#ifndef RDMAREG_CACHE_BUFFER_H
#define RDMAREG_CACHE_BUFFER_H

#include "types.h"

#pragma GCC visibility push(hidden)

/*
 * One preregistration. It outlives its entries: if the pages change, the next get
 * inside the buffer makes a new entry for it.
 */
struct buffer {
	struct interval node; /* in cache->buffers; must come first */
	unsigned int access;
	/*
	 * One reference until the preregistration ends, one for each entry that
	 * was made for it, and one for each key that it waits for.
	 */
	unsigned int refs;
	bool needs_entry; /* it has no cached entry, and no get is making one */
	bool ended;
	bool waits_for_keys; /* an invalidation ended it */
	bool dereg_failed; /* a key may still work, so release is not called */
	uint32_t end_epoch; /* entries from before this epoch are waited for */
	void (*release)(void *context);
	void *context;

	SLIST_ENTRY(buffer) link; /* on a buffer_list, once refs is 0 */
};

/* Buffers with no reference left, which the caller passes to buffers_release(). */
SLIST_HEAD(buffer_list, buffer);

static inline struct buffer *buffer_of(struct interval *node)
{
	return (struct buffer *)node;
}

static inline struct range buffer_range(const struct buffer *buffer)
{
	return (struct range){ load_relaxed(&buffer->node.start),
			       load_relaxed(&buffer->node.end),
			       buffer->access };
}

/*
 * Finds a buffer that could serve a get for @want but has no entry, or returns
 * NULL. The caller gets a reference, and must make the entry or set needs_entry.
 */
struct buffer *buffer_get_unregistered(struct rdmareg_cache *cache,
				       const struct range *want);
void buffer_put(struct buffer *buffer, struct buffer_list *to_release);
/* Whether @buffer, when it ends, must wait for the key of an overlapping entry. */
bool buffer_must_wait_for(const struct buffer *buffer,
			  const struct entry *entry);
/* Drops the references that the key of @entry held, now that it is deregistered. */
void buffers_drop_key(struct rdmareg_cache *cache, struct entry *entry,
		      bool failed, struct buffer_list *to_release);
/* Calls the release callbacks and frees the buffers. Hold no lock. */
void buffers_release(struct rdmareg_cache *cache,
		     struct buffer_list *to_release);

#pragma GCC visibility pop

#endif
