// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A cache over either back end, and transfers through its keys. */
#include <inttypes.h>
#include <errno.h>

#include "cached.h"
#include "check.h"

struct rdmareg_cache *cached_create(struct cached *c,
				    const struct rdmareg_cache_attr *attr)
{
	return c->verbs ? rdmareg_cache_create_verbs(c->loopback.pd, attr) :
			  rdmareg_cache_create(c->pair.owner, attr);
}

bool cached_reopen(struct cached *c, const struct rdmareg_cache_attr *attr)
{
	struct rdmareg_cache_attr sized = {};

	if (!call_succeeded(rdmareg_cache_destroy(c->cache)))
		return false;
	if (attr)
		sized = *attr;
	sized.size = sizeof(sized);
	c->cache = cached_create(c, attr ? &sized : NULL);
	return call_succeeded(c->cache ? 0 : -errno);
}

bool cached_open(struct cached *c, bool verbs,
		 const struct rdmareg_cache_attr *attr)
{
	*c = (struct cached){
		.verbs = verbs,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.scratch = buffer_reserve(CACHED_SCRATCH),
	};
	if (verbs) {
		loopback_open(&c->loopback);
		c->scratch_mr = ibv_reg_mr(c->loopback.pd, c->scratch,
					   CACHED_SCRATCH, ACCESS_RW);
	} else {
		if (!pair_open(&c->pair))
			return false;
		c->scratch_region =
			rdmareg_region_create(c->pair.peer, c->scratch,
					      CACHED_SCRATCH, ACCESS_RW);
	}
	if (!c->scratch_mr && !c->scratch_region)
		fatal("cannot register the scratch buffer");
	return cached_reopen(c, attr);
}

bool cached_close(struct cached *c)
{
	bool ok = call_succeeded(rdmareg_cache_destroy(c->cache));

	if (c->verbs) {
		ibv_dereg_mr(c->scratch_mr);
		ok = loopback_close(&c->loopback) && ok;
	} else {
		rdmareg_region_put(c->scratch_region);
		pair_close(&c->pair);
	}
	buffer_free(c->scratch, CACHED_SCRATCH);
	*c = (struct cached){};
	return ok;
}

void cached_forget_reads(struct cached *c)
{
	if (!rig_kernel_before("5.11"))
		return;
	if (c->verbs)
		loopback_reconnect(&c->loopback);
	else if (!pair_reconnect(&c->pair))
		fatal("cannot reconnect");
}

struct rdmareg_cache_stats cached_stats(struct cached *c)
{
	struct rdmareg_cache_stats stats;

	if (rdmareg_cache_query(c->cache, &stats, sizeof(stats)))
		fatal("%s", rdmareg_last_error());
	return stats;
}

static bool get_counts(struct cached *c, void *addr, size_t length,
		       unsigned int access, struct rdmareg_lease *lease,
		       bool hit)
{
	struct rdmareg_cache_stats before = cached_stats(c), after;
	uint64_t hits, misses;

	if (!call_succeeded(rdmareg_cache_get(c->cache, addr, length, access,
					      lease)))
		return false;
	after = cached_stats(c);
	hits = after.hits - before.hits;
	misses = after.misses - before.misses;
	if (hits == hit && misses == !hit)
		return true;
	rdmareg_cache_put(c->cache, lease);
	return complain("expected a %s; counted %" PRIu64 " hits and %" PRIu64
			" misses",
			hit ? "hit" : "miss", hits, misses);
}

bool get_hits(struct cached *c, void *addr, size_t length, unsigned int access,
	      struct rdmareg_lease *lease)
{
	return get_counts(c, addr, length, access, lease, true);
}

bool get_misses(struct cached *c, void *addr, size_t length,
		unsigned int access, struct rdmareg_lease *lease)
{
	return get_counts(c, addr, length, access, lease, false);
}

bool cache_hits(struct cached *c, void *addr, size_t length,
		unsigned int access)
{
	struct rdmareg_lease lease;

	return get_hits(c, addr, length, access, &lease) &&
	       call_succeeded(rdmareg_cache_put(c->cache, &lease));
}

bool cache_misses(struct cached *c, void *addr, size_t length,
		  unsigned int access)
{
	struct rdmareg_lease lease;

	return get_misses(c, addr, length, access, &lease) &&
	       call_succeeded(rdmareg_cache_put(c->cache, &lease));
}

struct key lease_key(const struct rdmareg_lease *lease, void *addr,
		     size_t length)
{
	return (struct key){ addr, length, lease->iova, lease->rkey };
}

/*
 * One transfer between the scratch buffer and the key: through the lkey of
 * @local, or without one through the rkey. A refused rkey gives -EACCES.
 */
static int move_verbs(struct cached *c, const struct rdmareg_lease *local,
		      struct key key, bool write)
{
	uintptr_t scratch = (uintptr_t)c->scratch;
	struct ibv_sge sge = { scratch, key.length, c->scratch_mr->lkey };
	enum ibv_wc_status status;

	if (local) {
		sge = (struct ibv_sge){ key.iova, key.length, local->lkey };
		status = loopback_transfer(&c->loopback, !write, sge, scratch,
					   c->scratch_mr->rkey);
	} else {
		status = loopback_transfer(&c->loopback, write, sge, key.iova,
					   key.rkey);
	}
	if (status == IBV_WC_SUCCESS)
		return 0;
	if (status == IBV_WC_REM_ACCESS_ERR)
		return -EACCES;
	complain("a transfer ended with: %s", ibv_wc_status_str(status));
	return -EIO;
}

static int move_domain(struct cached *c, const struct rdmareg_lease *local,
		       struct key key, bool write)
{
	struct rdmareg_region *region = c->scratch_region;
	size_t offset = 0;
	int ret;

	if (local) {
		/* A conn names local memory by its region, not by its lkey. */
		if (local->lkey != rdmareg_region_lkey(local->region))
			fatal("a lease's lkey is not that of its region");
		region = local->region;
		offset = key.iova - rdmareg_region_iova(region);
		key.iova = rdmareg_region_iova(c->scratch_region);
		key.rkey = rdmareg_region_rkey(c->scratch_region);
		write = !write;
	}
	do {
		struct rdmareg_conn *conn = local ? c->pair.owner_conn :
						    c->pair.peer_conn;

		ret = (write ? rdmareg_conn_write :
			       rdmareg_conn_read)(conn, region, offset,
						  key.length, key.iova,
						  key.rkey, TIMEOUT_MS);
	} while (pair_mend_after_duplicate(&c->pair, ret));
	if (refused_silently(&c->pair, ret))
		ret = -EACCES;
	if (ret != -EACCES)
		call_succeeded(ret);
	if (ret && !pair_reconnect(&c->pair))
		fatal("cannot reconnect");
	return ret;
}

/* The scratch buffer starts as the inverse of the key's memory. */
static int move(struct cached *c, const struct rdmareg_lease *local,
		struct key key, bool write)
{
	for (size_t i = 0; i < key.length; i++)
		c->scratch[i] = ~key.memory[i];
	return (c->verbs ? move_verbs : move_domain)(c, local, key, write);
}

static struct key chunk_at(struct key key, size_t offset)
{
	size_t left = key.length - offset;

	return key_slice(key, offset,
			 left < CACHED_SCRATCH ? left : CACHED_SCRATCH);
}

static bool bytes_move(struct cached *c, const struct rdmareg_lease *local,
		       struct key key, bool write)
{
	bool ok = true;

	pthread_mutex_lock(&c->lock);
	for (size_t done = 0; done < key.length && ok; done += CACHED_SCRATCH) {
		struct key chunk = chunk_at(key, done);
		int ret = move(c, local, chunk, write);

		ok = !ret &&
		     bytes_match(c->scratch, chunk.memory, chunk.length);
		if (!ok)
			complain("in the transfer at offset %zu, which gave %d",
				 done, ret);
	}
	pthread_mutex_unlock(&c->lock);
	return ok;
}

static bool no_byte_moves(struct cached *c, struct key whole, bool write)
{
	struct key key = chunk_at(whole, 0);
	bool ok;
	int ret;

	pthread_mutex_lock(&c->lock);
	ret = move(c, NULL, key, write);
	ok = ret == -EACCES || complain("expected a refusal; got %d", ret);
	for (size_t i = 0; i < key.length && ok; i++)
		if ((c->scratch[i] ^ key.memory[i]) != 0xff)
			ok = complain("a refused access moved byte %zu", i);
	pthread_mutex_unlock(&c->lock);
	return ok;
}

bool lkey_reads(struct cached *c, const struct rdmareg_lease *lease,
		const void *expected, size_t length)
{
	return bytes_move(c, lease, lease_key(lease, (void *)expected, length),
			  false);
}

bool rkey_reads(struct cached *c, const struct rdmareg_lease *lease,
		const void *expected, size_t length)
{
	return remote_reads(c, lease_key(lease, (void *)expected, length));
}

bool lease_reads(struct cached *c, const struct rdmareg_lease *lease,
		 unsigned int access, const void *expected, size_t length)
{
	return access & ACCESS_READ ? rkey_reads(c, lease, expected, length) :
				      lkey_reads(c, lease, expected, length);
}

bool lkey_writes(struct cached *c, const struct rdmareg_lease *lease,
		 void *memory, size_t length)
{
	return bytes_move(c, lease, lease_key(lease, memory, length), true);
}

bool remote_reads(struct cached *c, struct key key)
{
	return bytes_move(c, NULL, key, false);
}

bool remote_writes(struct cached *c, struct key key)
{
	return bytes_move(c, NULL, key, true);
}

bool remote_cannot_read(struct cached *c, struct key key)
{
	return no_byte_moves(c, key, false);
}

bool remote_cannot_write(struct cached *c, struct key key)
{
	return no_byte_moves(c, key, true);
}

bool remote_is_dead(struct cached *c, struct key key)
{
	return remote_cannot_write(c, key) && remote_cannot_read(c, key);
}
