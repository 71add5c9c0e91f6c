/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A "buffer" is a range that the program passed to rdmareg_cache_preregister().
 * Callers hold cache->lock, except where stated.
 */
#ifndef RDMAREG_CACHE_BUFFER_H
#define RDMAREG_CACHE_BUFFER_H

#include "types.h"

#pragma GCC visibility push(hidden)

/*
 * A buffer outlives its entries: if the pages change, the next get inside the
 * buffer makes a new entry for it.
 */
struct buffer {
	struct interval node; /* in cache->buffers; must come first */
	unsigned int access;
	/*
	 * One reference until the preregistration ends, one for each entry that
	 * was made for the buffer, and, once an invalidation has ended it, one
	 * for each key that must be deregistered before its release.
	 */
	unsigned int refs;
	bool needs_entry; /* no entry is cached, and no get is making one */
	bool ended;
	bool waits_for_keys; /* ended by an invalidation, not by a failure */
	bool dereg_failed; /* a key may still work, so release is not called */
	uint32_t end_epoch; /* cache->epoch when an invalidation ended it */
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
/*
 * Drops the buffer references that were held for the key of @entry, after its
 * deregistration. @failed says that the deregistration failed.
 */
void buffers_drop_key(struct rdmareg_cache *cache, struct entry *entry,
		      bool failed, struct buffer_list *to_release);
/* Calls the release callbacks and frees the buffers. Hold no lock. */
void buffers_release(struct rdmareg_cache *cache,
		     struct buffer_list *to_release);

#pragma GCC visibility pop

#endif
