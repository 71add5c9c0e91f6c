/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_CACHE_H
#define RDMAREG_CACHE_H

#include <rdmareg.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * DOC: The registration cache
 *
 * The kernel tells the cache when the pages behind an address change, so
 * rdmareg_cache_get() always returns a key for the pages that are mapped now.
 * Link with ``-lrdmareg-cache -lrdmareg``. The cache needs /dev/rdmareg-watch.
 * A cache over a libibverbs PD needs no other module or device node of rdmareg.
 *
 * The conventions of librdmareg apply, including rdmareg_last_cause() and
 * rdmareg_last_error(). There is one exception: a get that succeeds only after
 * evicting entries, or at a second attempt, also changes the last cause and error.
 *
 * A child of fork() can destroy an inherited cache and put its leases, which
 * does not affect the parent's keys. All other calls give -EPERM.
 */

struct ibv_mr;
struct ibv_pd;
struct rdmareg_cache;

/**
 * enum rdmareg_cache_flags - options of a cache
 * @RDMAREG_CACHE_KEEP_REMOTE: keys with remote rights stay cached after their
 *	last put, and may cover more bytes than a get asks for. A peer that was
 *	once given such a key can keep using it
 * @RDMAREG_CACHE_NO_THREAD: start no thread. Stale entries are then unpinned by
 *	the next miss or rdmareg_cache_reap()
 */
enum rdmareg_cache_flags {
	RDMAREG_CACHE_KEEP_REMOTE = 1 << 0,
	RDMAREG_CACHE_NO_THREAD = 1 << 1,
};

/**
 * struct rdmareg_cache_attr - a cache's options and limits
 * @size: the size of this struct
 * @flags: &enum rdmareg_cache_flags
 * @max_entries: the most entries, up to 1,048,576. The default is 16,384. With
 *	the default, all of a user's idle regions together also stay within half
 *	of max_user_kmem
 * @max_bytes: the most bytes, as the sum of each entry's whole pages. The
 *	default is 1 GiB. With the default, all of the process's idle entries
 *	together also stay within half of RLIMIT_MEMLOCK
 *
 * The limits apply only to what is cached. A get that cannot be cached within
 * them still succeeds, and its key is revoked when the lease is put.
 */
struct rdmareg_cache_attr {
	uint32_t size;
	uint32_t flags;
	uint64_t max_entries;
	uint64_t max_bytes;
};

/**
 * struct rdmareg_lease - a key that stays live until it is put; fixed size
 * @iova: the address at which the keys reach the first requested byte
 * @lkey: the local key
 * @rkey: the remote key; 0 without a remote right
 * @mr: the MR, in a cache over libibverbs. It is shared, and may cover more
 *	bytes and have more rights than requested. So use @iova, the requested
 *	length, @lkey and @rkey in place of the MR's ``addr``, ``length``,
 *	``lkey`` and ``rkey``. It may be a copy that holds a memory window's rkey, so
 *	pass it to no verb, unless the get asked for MW_BIND
 * @region: the region, in a cache over a domain. It is shared in the same way.
 *	The first requested byte is at offset
 *	``iova - rdmareg_region_iova(region)``. Keep the lease until every
 *	operation on the region is reaped, because the cache may revoke the
 *	region once the lease is put
 */
struct rdmareg_lease {
	uint64_t iova;
	uint32_t lkey;
	uint32_t rkey;
	struct ibv_mr *mr;
	struct rdmareg_region *region;

	/* private: */
	void *private_cache;
	void *private_entry;
	uint64_t private_key;
	uint64_t reserved;
};

/**
 * struct rdmareg_cache_stats - a cache's counters
 * @hits: gets that found a key, or pinned pages to make one from, including those
 *	that had to check the pages first
 * @misses: gets that had to register
 * @stale: entries that were dropped because their pages had changed, or their
 *	key had been revoked or given a deadline
 * @evicted: entries that were dropped to make room
 * @uncached: gets that succeeded with a key that could not be cached
 * @entries: the entries that a get can find now
 * @pinned_bytes: the bytes of whole pages that the cache has pinned now
 * @max_entries: the entry limit in force
 * @max_bytes: the byte limit in force
 */
struct rdmareg_cache_stats {
	uint64_t hits;
	uint64_t misses;
	uint64_t stale;
	uint64_t evicted;
	uint64_t uncached;
	uint64_t entries;
	uint64_t pinned_bytes;
	uint64_t max_entries;
	uint64_t max_bytes;
};

/**
 * rdmareg_cache_create() - create a cache of a domain's regions
 * @domain: the domain, which the cache keeps alive
 * @attr: options, or NULL
 *
 * If a lease's region is revoked or given a deadline, or the domain is revoked,
 * later gets return a new key. After the device is removed, gets fail with
 * ENODEV.
 *
 * Return: The cache, or NULL: ENOENT if the watch module is not loaded, ENODEV
 * or EINVAL.
 */
struct rdmareg_cache *
rdmareg_cache_create(struct rdmareg_domain *domain,
		     const struct rdmareg_cache_attr *attr);

/**
 * rdmareg_cache_create_verbs() - create a cache of libibverbs MRs
 * @pd: the caller's PD, which must outlive the cache
 * @attr: options, or NULL
 *
 * For remote leases, the cache makes memory windows and a few QPs of its own in @pd.
 *
 * Return: As rdmareg_cache_create().
 */
struct rdmareg_cache *
rdmareg_cache_create_verbs(struct ibv_pd *pd,
			   const struct rdmareg_cache_attr *attr);

/**
 * rdmareg_cache_get() - lease a key for a range
 * @cache: the cache
 * @addr: the first byte
 * @length: in bytes
 * @access: &enum rdmareg_access. The key has exactly these rights, except that
 *	a get with only local rights may return a preregistered key that has
 *	more
 * @lease: filled in. The struct may be moved, but must be put only once
 *
 * By default, a key with a remote right covers exactly the requested bytes, and
 * is revoked at the put. Identical gets may share it, and it is then revoked at
 * their last put. The pages of a large buffer stay pinned, so that its next get is
 * a hit, which makes a new key for them.
 *
 * Any other hit allocates nothing. It makes no system call either, unless the pages
 * must be checked after an event such as fork().
 *
 * Return: 0, or the error of rdmareg_region_create() or ibv_reg_mr(). If memory
 * or keys run out, the call evicts the idle entries of all of this process's
 * caches before it fails, unless RLIMIT_MEMLOCK would be too low even then.
 */
int rdmareg_cache_get(struct rdmareg_cache *cache, void *addr, size_t length,
		      unsigned int access, struct rdmareg_lease *lease);

/**
 * rdmareg_cache_put() - give a lease back
 * @cache: the cache
 * @lease: from rdmareg_cache_get(), which any thread may have called
 *
 * On rxe, one packet of a peer that is still writing may land just after the put.
 *
 * Return: 0; -EINVAL if @lease is not a lease of this cache; or the error from
 * revoking the key, in which case the lease has still ended.
 */
int rdmareg_cache_put(struct rdmareg_cache *cache, struct rdmareg_lease *lease);

/**
 * rdmareg_cache_preregister() - register a buffer now, and never evict it
 * @cache: the cache
 * @addr: the first byte
 * @length: in bytes
 * @access: the key's rights. The key serves gets with the same rights, and gets
 *	with only local rights that are a subset of them
 * @release: optional. Called once, when the preregistration has ended and all
 *	its keys are revoked, so it may free the buffer. It runs in any thread,
 *	with no lock held. It is not called if this call fails, if a key could
 *	not be revoked, or in a child of fork()
 * @context: the argument of @release
 *
 * A remote right exposes the whole buffer. Every get with these rights returns
 * the same rkey, which reaches every byte of the buffer and stays live after
 * the put, whatever the cache's flags. So preregister with remote rights only
 * memory that all of those peers may access.
 *
 * A preregistration ends only when rdmareg_cache_invalidate() covers part of
 * it, or the cache is flushed or destroyed. Do one of those before you free the
 * buffer. If the buffer's pages change, the next get inside the buffer
 * registers all of it again.
 *
 * Return: As rdmareg_cache_get(), or -ENOSPC if the buffer does not fit the
 * cache's limits.
 */
int rdmareg_cache_preregister(struct rdmareg_cache *cache, void *addr,
			      size_t length, unsigned int access,
			      void (*release)(void *context), void *context);

/**
 * rdmareg_cache_invalidate() - drop every entry that overlaps a range
 * @cache: the cache
 * @addr: the first byte
 * @length: in bytes
 *
 * Keys that have no lease are revoked before the call returns, and the others
 * at their last put. There is no need to call this when memory is unmapped.
 *
 * Return: 0; -EINVAL or -EOVERFLOW for a bad range; or the error from revoking
 * a key.
 */
int rdmareg_cache_invalidate(struct rdmareg_cache *cache, void *addr,
			     size_t length);

/**
 * rdmareg_cache_flush() - drop every entry
 * @cache: the cache
 *
 * Return: As rdmareg_cache_invalidate(). It also fails if the cache has ever
 * failed to revoke a key that it dropped.
 */
int rdmareg_cache_flush(struct rdmareg_cache *cache);

/**
 * rdmareg_cache_reap() - drop the entries that are stale, and unpin their pages
 * @cache: the cache
 *
 * Return: The number of entries dropped, or a negative errno. After the device
 * is removed, it drops every entry and returns -ENODEV.
 */
int rdmareg_cache_reap(struct rdmareg_cache *cache);

/**
 * rdmareg_cache_fd() - borrow a cache's descriptor, for poll() or epoll
 * @cache: the cache
 *
 * Return: A descriptor that is readable when rdmareg_cache_reap() may have
 * work, and permanently after the device is removed. Do not close it.
 */
int rdmareg_cache_fd(const struct rdmareg_cache *cache);

/**
 * rdmareg_cache_query() - get a cache's counters
 * @cache: the cache
 * @stats: filled in; stale entries are reaped first
 * @size: the size of @stats
 *
 * Return: 0 or a negative errno.
 */
int rdmareg_cache_query(struct rdmareg_cache *cache,
			struct rdmareg_cache_stats *stats, size_t size);

/**
 * rdmareg_cache_destroy() - revoke all keys of a cache, and free it
 * @cache: the cache, or NULL. Do not call this from one of its release
 *	callbacks
 *
 * Return: 0. -EBUSY if a lease has not been put; then nothing changes. Or the
 * error from revoking a key, in which case the cache is still freed.
 */
int rdmareg_cache_destroy(struct rdmareg_cache *cache);

#ifdef __cplusplus
}
#endif

#endif /* RDMAREG_CACHE_H */
