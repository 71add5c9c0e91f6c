// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Adding bio_vecs or pages to an I/O. The driver then has no scatterlist, so each MR
 * has one. As much memory as one MR holds is put in that list and mapped for DMA.
 * The mapping ends when the MR leaves the I/O.
 */
#include <linux/bvec.h>
#include <linux/io.h>
#include <linux/sizes.h>

#include "../base/dma.h"
#include "io-map.h"

/* The memory that is still to be added: part of an array of bio_vecs, or of pages. */
struct rdmareg_io_source {
	const struct bio_vec *bvec;
	struct page *const *pages;
	size_t offset; /* in *bvec, or from the start of *pages */
	size_t left; /* bytes */
};

/* Finds the next physically contiguous bytes. @source must have some left. */
static int rdmareg_io_source_peek(struct rdmareg_io_source *source,
				  phys_addr_t *phys, size_t *length)
{
	struct page *page;
	size_t offset;

	if (source->bvec) {
		for (; source->offset == source->bvec->bv_len; source->bvec++)
			source->offset = 0;
		page = source->bvec->bv_page;
		offset = source->bvec->bv_offset + source->offset;
		*length = source->bvec->bv_len - source->offset;
	} else {
		page = source->pages[source->offset >> PAGE_SHIFT];
		offset = offset_in_page(source->offset);
		*length = min_t(size_t, PAGE_SIZE - offset, source->left);
	}
	if (!page)
		return -EFAULT;
	*phys = page_to_phys(page) + offset;
	return 0;
}

/*
 * The entry is cleared first, because unmapping leaves the flag that says that it was
 * bounced. With that flag, the entry's next mapping would be undone in the wrong way.
 */
static void rdmareg_sg_set(struct scatterlist *sg, phys_addr_t phys,
			   unsigned int length)
{
	memset(sg, 0, sizeof(*sg));
	sg_set_page(sg, pfn_to_page(PHYS_PFN(phys)), length,
		    offset_in_page(phys));
}

/* Fills the MR's list until the MR is full or a gap comes. Returns the entries. */
static int rdmareg_pool_mr_fill(struct rdmareg_pool_mr *pmr,
				struct rdmareg_io_source *source)
{
	const struct rdmareg_pool_config *config = &pmr->pool->config;
	bool gaps = config->mr_type == IB_MR_TYPE_SG_GAPS;
	size_t room = gaps ? SZ_2G : config->mr_pages * config->page_size;
	unsigned int mask = config->page_size - 1, nents = 0;
	phys_addr_t phys, end = 0;
	size_t length;
	int ret;

	while (source->left && room) {
		ret = rdmareg_io_source_peek(source, &phys, &length);
		if (ret)
			return ret;
		if (!nents)
			room -= phys & mask;
		length = min(length, room);

		if (nents && phys == end && (phys & mask)) {
			pmr->sgl[nents - 1].length += length;
		} else {
			if (nents == config->mr_pages ||
			    (nents && !gaps && ((phys | end) & mask)))
				break;
			rdmareg_sg_set(&pmr->sgl[nents++], phys, length);
		}
		end = phys + length;
		room -= length;
		source->offset += length;
		source->left -= length;
	}
	sg_mark_end(&pmr->sgl[nents - 1]);
	return nents;
}

static int rdmareg_piece_add_next(struct rdmareg_piece *piece,
				  struct rdmareg_io_source *source)
{
	struct rdmareg_pool_mr *pmr = rdmareg_piece_take(piece);
	int nents, dma_nents;

	if (IS_ERR(pmr))
		return PTR_ERR(pmr);
	nents = rdmareg_pool_mr_fill(pmr, source);
	if (nents < 0)
		return nents;
	pmr->sg_dir = rdmareg_dma_direction(piece->access);
	dma_nents = ib_dma_map_sg(piece->pool->device, pmr->sgl, nents,
				  pmr->sg_dir);
	if (!dma_nents)
		return -EIO;
	pmr->sg_nents = nents;
	/* Bounce buffers can open gaps, so the list may still need several MRs. */
	return rdmareg_piece_map(piece, pmr, pmr->sgl, dma_nents);
}

static int rdmareg_piece_add_source(struct rdmareg_piece *piece,
				    struct rdmareg_io_source *source)
{
	int ret;

	if (!piece->pool->config.maps_dma)
		return -EOPNOTSUPP;
	ret = rdmareg_piece_begin(piece);
	if (ret)
		return ret;
	rdmareg_pool_read_lock();
	if (!rdmareg_pool_is_open(piece->pool))
		ret = -ESHUTDOWN;
	else if (!source->left)
		ret = -EINVAL;
	while (!ret && source->left)
		ret = rdmareg_piece_add_next(piece, source);
	rdmareg_pool_read_unlock();
	return rdmareg_piece_end(piece, ret);
}

int rdmareg_io_add_bvec(struct rdmareg_pool *pool, struct rdmareg_io *io,
			const struct bio_vec *bvec, unsigned int count,
			unsigned int access, u32 iova_tag,
			struct rdmareg_key *keys, unsigned int max_keys)
{
	struct rdmareg_piece piece = { pool,	 io,   access,
				       iova_tag, keys, max_keys };
	struct rdmareg_io_source source = { .bvec = bvec };

	while (count--)
		if (check_add_overflow(source.left, (size_t)bvec[count].bv_len,
				       &source.left))
			return -EMSGSIZE;
	return rdmareg_piece_add_source(&piece, &source);
}
EXPORT_SYMBOL_GPL(rdmareg_io_add_bvec);

int rdmareg_io_add_pages(struct rdmareg_pool *pool, struct rdmareg_io *io,
			 struct page *const *pages, size_t offset,
			 size_t length, unsigned int access, u32 iova_tag,
			 struct rdmareg_key *keys, unsigned int max_keys)
{
	struct rdmareg_piece piece = { pool,	 io,   access,
				       iova_tag, keys, max_keys };
	struct rdmareg_io_source source = {
		.pages = pages,
		.offset = offset,
		.left = length,
	};

	return rdmareg_piece_add_source(&piece, &source);
}
EXPORT_SYMBOL_GPL(rdmareg_io_add_pages);
