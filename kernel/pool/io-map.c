// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Giving an I/O its keys: a span's key, or MRs from the pool. Nothing here sleeps or
 * allocates, and nothing is posted yet.
 */
#include <trace/events/rdmareg.h>

#include "io-map.h"
#include "span-index.h"

int rdmareg_io_find(struct rdmareg_pool *pool, struct rdmareg_io *io,
		    struct scatterlist *sgl, unsigned int nents,
		    unsigned int access, struct rdmareg_key *key)
{
	if (io->state != RDMAREG_IO_IDLE)
		return -EBUSY;
	if (!rdmareg_pool_is_open(pool))
		return -ESHUTDOWN;
	if (rdmareg_span_index_empty(pool->spans))
		return -ENOENT;

	io->span = rdmareg_span_lease(pool->spans, sgl, nents, access, key);
	if (!io->span)
		return -ENOENT;
	atomic_long_inc(&pool->span_hits);
	refcount_inc(&pool->refs);
	io->pool = pool;
	io->state = RDMAREG_IO_LEASED;
	return 0;
}
EXPORT_SYMBOL_GPL(rdmareg_io_find);

int rdmareg_io_add_sg(struct rdmareg_pool *pool, struct rdmareg_io *io,
		      struct scatterlist *sgl, int dma_nents,
		      unsigned int access, u32 iova_tag,
		      struct rdmareg_key *keys, unsigned int max_keys)
{
	struct rdmareg_piece piece = { pool,	 io,   access,
				       iova_tag, keys, max_keys };
	int ret = rdmareg_piece_begin(&piece);

	if (ret)
		return ret;
	rdmareg_pool_read_lock();
	if (!rdmareg_pool_is_open(pool))
		ret = -ESHUTDOWN;
	else if (dma_nents > 0)
		ret = rdmareg_piece_map(&piece, NULL, sgl, dma_nents);
	else
		ret = -EINVAL;
	rdmareg_pool_read_unlock();
	return rdmareg_piece_end(&piece, ret);
}
EXPORT_SYMBOL_GPL(rdmareg_io_add_sg);

int rdmareg_io_map(struct rdmareg_pool *pool, struct rdmareg_io *io,
		   struct scatterlist *sgl, int dma_nents, unsigned int access,
		   u32 iova_tag, struct rdmareg_key *keys,
		   unsigned int max_keys)
{
	if (io->state != RDMAREG_IO_IDLE) {
		trace_rdmareg_pool_fail(pool, "map", -EBUSY);
		return -EBUSY;
	}
	return rdmareg_io_add_sg(pool, io, sgl, dma_nents, access, iova_tag,
				 keys, max_keys);
}
EXPORT_SYMBOL_GPL(rdmareg_io_map);
