/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The steps that add a piece of memory to an I/O. They are inline so that the piece can
 * stay in registers.
 */
#ifndef RDMAREG_POOL_IO_MAP_H
#define RDMAREG_POOL_IO_MAP_H

#include <trace/events/rdmareg.h>

#include "../base/access.h"
#include "io.h"

/* One call that adds a piece of memory to an I/O. The caller sets the first six fields. */
struct rdmareg_piece {
	struct rdmareg_pool *pool;
	struct rdmareg_io *io;
	unsigned int access;
	u32 iova_tag;
	struct rdmareg_key *keys;
	unsigned int max_keys;

	unsigned int count; /* of the keys so far */
	struct llist_node **first; /* where the piece's MRs start in io->mrs */
	struct llist_node **link; /* where the next MR goes */
};

/* Gives an MR that was just mapped its next key, and describes it in @key. */
static inline void rdmareg_pool_mr_set_key(struct rdmareg_pool_mr *pmr,
					   unsigned int access, u32 iova_tag,
					   struct rdmareg_key *key)
{
	bool remote = access & RDMAREG_ACCESS_REMOTE;
	struct ib_mr *mr = pmr->reg.mr;

	mr->iova = (u64)iova_tag << 32 | offset_in_page(mr->iova);
	/*
	 * Each map advances the key, even if it is never posted, so the key can
	 * wrap to the last one that the device was given. Skip that key: rxe
	 * would let a peer invalidate it before the REG_MR.
	 */
	do
		ib_update_fast_reg_key(mr, mr->rkey + pmr->key_stride);
	while (mr->rkey == pmr->posted_key);
	pmr->reg.key = mr->rkey;
	pmr->reg.access = access;

	key->iova = mr->iova;
	key->length = mr->length;
	key->lkey = mr->lkey;
	key->rkey = remote ? mr->rkey : 0;
	key->may_invalidate = remote;
}

static inline int rdmareg_piece_check(const struct rdmareg_piece *piece)
{
	const struct rdmareg_pool *pool = piece->pool;
	const struct rdmareg_io *io = piece->io;

	if (io->state != RDMAREG_IO_IDLE) {
		if (io->state != RDMAREG_IO_MAPPED)
			return -EBUSY;
		if (io->pool != pool)
			return -EXDEV;
	}
	if (!io->done)
		return -EINVAL;
	/*
	 * config.rights is the quick test. Only a failure takes the full check,
	 * which finds the cause.
	 */
	if (piece->access > RDMAREG_ACCESS_RIGHTS ||
	    !(pool->config.rights & BIT(piece->access)))
		return rdmareg_rights_check(piece->access, pool->domain->dev,
					    NULL);
	return 0;
}

/* Checks the piece. The caller takes its MRs in the pool's read section. */
static inline int rdmareg_piece_begin(struct rdmareg_piece *piece)
{
	unsigned int room = piece->pool->config.max_keys;
	struct llist_node **link;
	int ret;

	ret = rdmareg_piece_check(piece);
	if (ret) {
		trace_rdmareg_pool_fail(piece->pool, "map", ret);
		return ret;
	}
	for (link = &piece->io->mrs; *link; link = &(*link)->next)
		room--;
	piece->max_keys = min(piece->max_keys, room);
	piece->first = link;
	piece->link = link;
	return 0;
}

/* Appends a free MR to the I/O. Returns the MR, or an ERR_PTR(). */
static inline struct rdmareg_pool_mr *
rdmareg_piece_take(struct rdmareg_piece *piece)
{
	struct rdmareg_pool_mr *pmr;

	if (piece->count == piece->max_keys)
		return ERR_PTR(-EMSGSIZE);
	pmr = rdmareg_free_list_take(&piece->pool->free);
	if (!pmr)
		return ERR_PTR(-EAGAIN);
	*piece->link = &pmr->node;
	piece->link = &pmr->node.next;
	return pmr;
}

/* Makes keys for a DMA-mapped list, with @pmr unless it is NULL, and then with free MRs. */
static __always_inline int rdmareg_piece_map(struct rdmareg_piece *piece,
					     struct rdmareg_pool_mr *pmr,
					     struct scatterlist *sg, int nents)
{
	const struct rdmareg_pool_config *config = &piece->pool->config;
	unsigned int offset = 0;
	int mapped;

	for (;; pmr = NULL) {
		pmr = pmr ?: rdmareg_piece_take(piece);
		if (IS_ERR(pmr))
			return PTR_ERR(pmr);
		mapped = ib_map_mr_sg(pmr->reg.mr, sg,
				      min(nents, config->max_map_nents),
				      &offset, config->page_size);
		if (mapped < 0)
			return mapped;
		if (!pmr->reg.mr->length)
			return -EINVAL;
		/* Only an MR that tolerates gaps can be too long for a key. */
		if (pmr->reg.mr->length > U32_MAX)
			return -EMSGSIZE;
		rdmareg_pool_mr_set_key(pmr, piece->access, piece->iova_tag,
					&piece->keys[piece->count++]);
		if (mapped >= nents)
			return 0;
		for (nents -= mapped; mapped; mapped--)
			sg = sg_next(sg);
	}
}

/* Returns the number of keys, or @ret after undoing the piece. */
static inline int rdmareg_piece_end(struct rdmareg_piece *piece, int ret)
{
	struct rdmareg_io *io = piece->io;

	if (ret) {
		rdmareg_pool_return_mrs(piece->pool, piece->first);
		return ret;
	}
	if (piece->first == &io->mrs) {
		refcount_inc(&piece->pool->refs);
		io->pool = piece->pool;
		/* Pairs with rdmareg_io_finish(), which a faulty peer can cause now. */
		smp_store_release(&io->state, RDMAREG_IO_MAPPED);
	}
	return piece->count;
}

#endif
