/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_LEASES_H
#define SELFTESTS_LEASES_H

/* Short forms that read as part of a TEST_F(cache). */
#include <sys/mman.h>

#include "cached_fixture.h"

#define KEEP_REMOTE RDMAREG_CACHE_KEEP_REMOTE
#define NO_THREAD RDMAREG_CACHE_NO_THREAD

#define TRY_GET(addr, length, access, lease) \
	rdmareg_cache_get(self->c.cache, addr, length, access, lease)
#define GET_HIT(...) ASSERT_TRUE(get_hits(&self->c, __VA_ARGS__))
#define GET_MISS(...) ASSERT_TRUE(get_misses(&self->c, __VA_ARGS__))
#define PUT(lease) ASSERT_OK(rdmareg_cache_put(self->c.cache, lease))
#define EXPECT_HIT(...) EXPECT_TRUE(cache_hits(&self->c, __VA_ARGS__))
#define EXPECT_MISS(...) EXPECT_TRUE(cache_misses(&self->c, __VA_ARGS__))
#define EXPECT_STAT(value, name) \
	EXPECT_EQ((uint64_t)(value), cached_stats(&self->c).name)
#define EXPECT_ALIVE(key) EXPECT_TRUE(remote_reads(&self->c, key))
#define EXPECT_DEAD(key) EXPECT_TRUE(remote_cannot_read(&self->c, key))

#define NO_WINDOWS "this kernel's rxe has no memory windows"

/* A cache over a PD lends its keys as memory windows. */
static inline bool cannot_lend(struct cached *c)
{
	return c->verbs && !loopback_has_windows(&c->loopback);
}

/* What the kernel has pinned for the cache; unlike a query, it reaps nothing. */
static inline size_t cache_pin(void)
{
	return vm_pin() - CACHED_SCRATCH;
}

/* The first and the last bytes of a long key, which are quick to transfer. */
static inline struct key key_head(struct key key)
{
	return key_slice(key, 0, 64);
}

static inline struct key key_tail(struct key key)
{
	return key_slice(key, key.length - 64, 64);
}

/* A get whose key cannot be lent works, ends at the put and leaves nothing pinned. */
static inline bool is_registered(struct cached *c, void *addr, size_t length,
				 unsigned int access)
{
	struct rdmareg_lease lease;
	struct key key;

	if (!get_misses(c, addr, length, access, &lease))
		return false;
	key = key_tail(lease_key(&lease, addr, length));
	return remote_reads(c, key) &&
	       call_succeeded(rdmareg_cache_put(c->cache, &lease)) &&
	       remote_cannot_read(c, key) &&
	       (!cache_pin() || complain("%zu bytes stay pinned", cache_pin()));
}

/* Puts new pages, with a pattern, in place of whatever is at @addr. */
static inline void remap(void *addr, size_t length, unsigned int seed)
{
	if (mmap(addr, length, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != addr)
		fatal("cannot map %zu bytes at %p", length, addr);
	pattern_fill(addr, length, seed);
}

/* Far from where the kernel puts mappings, so a hole here stays a hole. */
#define QUIET_AREA \
	((uint8_t *)(sizeof(void *) > 4 ? 0x200000000000 : 0x20000000))

#endif
