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
 * The kernel tells the cache when the pages behind an address change, so a get
 * always gives a key for the pages that are mapped now. Link with
 * ``-lrdmareg-cache -lrdmareg``. It needs /dev/rdmareg-watch, and over a
 * libibverbs PD nothing else of ours.
 *
 * The conventions are those of librdmareg, and so are rdmareg_last_cause() and
 * rdmareg_last_error(), except that a get which succeeds only after making room
 * changes those too.
 *
 * In a child of fork(), a parent's cache can be destroyed and its leases put,
 * which leaves the parent's keys as they are. All else gives -EPERM.
 */

struct ibv_mr;
struct ibv_pd;
struct rdmareg_cache;

/**
 * enum rdmareg_cache_flags - options of a cache
 * @RDMAREG_CACHE_KEEP_REMOTE: keys with remote rights stay cached after their
 *	last put, and may cover more bytes than a get asks for. A peer that was
 *	once given such a key can go on using it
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
 * @max_entries: at most 1,048,576. The default is 16,384, and then a user's idle
 *	regions together also stay within half of max_user_kmem
 * @max_bytes: of whole pages, counted for each entry. The default is 1 GiB, and
 *	then the process's idle entries together also stay within half of
 *	RLIMIT_MEMLOCK
 *
 * The limits bound what is cached. A get that cannot be cached within them
 * still succeeds, with a key that dies at its put.
 */
struct rdmareg_cache_attr {
	uint32_t size;
	uint32_t flags;
	uint64_t max_entries;
	uint64_t max_bytes;
};

/**
 * struct rdmareg_lease - a key that stays alive until it is put; fixed size
 * @iova: the address by which the keys reach the byte that was asked for
 * @lkey: the local key
 * @rkey: the remote key; 0 without a remote right
 * @mr: in a cache of verbs MRs, the MR. It is shared, and may cover more bytes and
 *	have more rights. Use @iova, the get's length, @lkey and @rkey in place of its
 *	``addr``, ``length``, ``lkey`` and ``rkey``
 * @region: in a cache of a domain, the region; likewise. The byte that was asked
 *	for is at offset ``iova - rdmareg_region_iova(region)``. Keep the lease
 *	until each operation on it is reaped: the cache may revoke it after that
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
	uint64_t reserved[2];
};

/**
 * struct rdmareg_cache_stats - a cache's counters
 * @hits: gets that found a key, also if its pages had to be checked first
 * @misses: gets that did not
 * @stale: entries that were dropped because their pages had changed, or their key
 *	had ended
 * @evicted: entries that were dropped to make room
 * @uncached: gets that succeeded with a key that could not be cached
 * @entries: the entries that a get can find now
 * @pinned_bytes: of whole pages, under all keys that are alive now
 * @max_entries: the limit in force
 * @max_bytes: likewise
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
 * rdmareg_cache_create() - make a cache of a domain's regions
 * @domain: the domain, which the cache keeps alive
 * @attr: options, or NULL
 *
 * Once a lease's region is revoked or is given a deadline, or the domain is
 * revoked, later gets have a new key. After the device's removal they give ENODEV.
 *
 * Return: The cache, or NULL: ENOENT without the watch module, ENODEV or EINVAL.
 */
struct rdmareg_cache *
rdmareg_cache_create(struct rdmareg_domain *domain,
		     const struct rdmareg_cache_attr *attr);

/**
 * rdmareg_cache_create_verbs() - make a cache of libibverbs MRs
 * @pd: the caller's PD, which must outlive the cache
 * @attr: options, or NULL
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
 * @access: &enum rdmareg_access; the key has exactly these rights, except that a
 *	local get may be served by a preregistered key with more
 * @lease: filled in; it may be moved, but is put only once
 *
 * By default, a key with a remote right covers exactly these bytes, and dies
 * when its last lease is put. A hit makes no allocation, and no system call unless
 * the pages must be checked after an event such as fork().
 *
 * Return: 0, or the error of rdmareg_region_create() or ibv_reg_mr(). If memory
 * or keys run out, the idle entries of all this process's caches are evicted before
 * it fails, unless RLIMIT_MEMLOCK would be too low even then.
 */
int rdmareg_cache_get(struct rdmareg_cache *cache, void *addr, size_t length,
		      unsigned int access, struct rdmareg_lease *lease);

/**
 * rdmareg_cache_put() - give a lease back
 * @cache: the cache
 * @lease: from rdmareg_cache_get(), in any thread
 *
 * Return: 0; -EINVAL if it is no lease of this cache; or the error of killing
 * the key, and the lease is gone all the same.
 */
int rdmareg_cache_put(struct rdmareg_cache *cache, struct rdmareg_lease *lease);

/**
 * rdmareg_cache_preregister() - register a buffer now, and never evict it
 * @cache: the cache
 * @addr: the first byte
 * @length: in bytes
 * @access: the key's rights. It serves gets with the same rights, and local gets
 *	with fewer
 * @release: optional. Called once when the preregistration has ended and all its
 *	keys are dead, in any thread and with no lock held; it may free the buffer.
 *	It is not called if this call fails, if a key could not be killed, or in a
 *	child of fork()
 * @context: the argument of @release
 *
 * A remote right opens the whole buffer. Each get with these rights gives the same
 * rkey, which reaches every byte of the buffer and keeps working after the put,
 * whatever the cache's flags. Preregister for peers only what all of them may have.
 *
 * It ends only when the range is invalidated, or the cache flushed or destroyed;
 * do that before you free the buffer. If its pages change, the next get inside
 * it registers the whole buffer again.
 *
 * Return: As rdmareg_cache_get(), or -ENOSPC if it does not fit the limits.
 */
int rdmareg_cache_preregister(struct rdmareg_cache *cache, void *addr,
			      size_t length, unsigned int access,
			      void (*release)(void *context), void *context);

/**
 * rdmareg_cache_invalidate() - drop every entry that touches a range
 * @cache: the cache
 * @addr: the first byte
 * @length: in bytes
 *
 * Keys with no lease are dead when it returns, and the others at their last put.
 * No call is needed when memory is unmapped.
 *
 * Return: 0; -EINVAL or -EOVERFLOW for the range; or the error of killing a key.
 */
int rdmareg_cache_invalidate(struct rdmareg_cache *cache, void *addr,
			     size_t length);

/**
 * rdmareg_cache_flush() - drop every entry
 * @cache: the cache
 *
 * Return: As rdmareg_cache_invalidate(). It also fails if any key that the cache
 * has ever dropped could not be killed.
 */
int rdmareg_cache_flush(struct rdmareg_cache *cache);

/**
 * rdmareg_cache_reap() - drop the entries that are stale, and unpin their pages
 * @cache: the cache
 *
 * Return: How many there were, or a negative errno. After the device's removal it
 * drops every entry and gives -ENODEV.
 */
int rdmareg_cache_reap(struct rdmareg_cache *cache);

/**
 * rdmareg_cache_fd() - borrow a cache's descriptor, for poll() or epoll
 * @cache: the cache
 *
 * Return: A descriptor that is readable when rdmareg_cache_reap() may have work,
 * and for good after the device's removal. Do not close it.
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
 * rdmareg_cache_destroy() - kill all keys of a cache, and free it
 * @cache: the cache, or NULL; not from one of its release callbacks
 *
 * Return: 0. -EBUSY if a lease is out, and then nothing changes. Or the error of
 * killing a key, and the cache is gone all the same.
 */
int rdmareg_cache_destroy(struct rdmareg_cache *cache);

#ifdef __cplusplus
}
#endif

#endif /* RDMAREG_CACHE_H */
