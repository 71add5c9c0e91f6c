/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_MR_PAGELIST_H
#define RDMAREG_MR_PAGELIST_H

#include <linux/rdmareg.h>
#include <linux/scatterlist.h>

/* Memory with no gaps, which one MR can cover. The list holds no page references. */
struct rdmareg_pagelist {
	struct sg_table sgt; /* orig_nents counts the entries in use */
	struct scatterlist *last;
	unsigned int capacity; /* the entries that were allocated */
	u64 length;
	enum dma_data_direction dir;
	unsigned long dma_attrs;
	bool mapped;
};

/* Each fills a zeroed list. The caller frees the list even after a failure. */
int rdmareg_pagelist_from_buf(struct rdmareg_pagelist *list, void *buf,
			      size_t length, struct rdmareg_error *err);
int rdmareg_pagelist_from_pages(struct rdmareg_pagelist *list,
				struct ib_device *device,
				struct page *const *pages, size_t offset,
				size_t length, struct rdmareg_error *err);
int rdmareg_pagelist_from_sg(struct rdmareg_pagelist *list,
			     struct scatterlist *sgl, unsigned int nents,
			     struct rdmareg_error *err);
int rdmareg_pagelist_from_bvec(struct rdmareg_pagelist *list,
			       const struct bio_vec *bvec, unsigned int count,
			       struct rdmareg_error *err);
/* The range must lie inside @whole. */
int rdmareg_pagelist_from_part(struct rdmareg_pagelist *list,
			       const struct rdmareg_pagelist *whole, u64 offset,
			       u64 length, struct rdmareg_error *err);

int rdmareg_pagelist_map(struct rdmareg_pagelist *list,
			 struct ib_device *device, unsigned int access,
			 struct rdmareg_error *err);
/* Unmaps and frees the list. It does nothing to a zeroed or freed list. */
void rdmareg_pagelist_free(struct rdmareg_pagelist *list,
			   struct ib_device *device);
/* Frees the list and leaves its memory mapped, for an MR that cannot be deregistered. */
void rdmareg_pagelist_abandon(struct rdmareg_pagelist *list);

/* The first byte's offset in its page. */
static inline unsigned int
rdmareg_pagelist_offset(const struct rdmareg_pagelist *list)
{
	return list->length ? list->sgt.sgl->offset : 0;
}

/* How many pages a range touches; @length is not 0. Cannot overflow. */
static inline u64 rdmareg_page_count(u64 start, u64 length)
{
	u64 tail = offset_in_page(start) + offset_in_page(length);

	return (length >> PAGE_SHIFT) + (PAGE_ALIGN(tail) >> PAGE_SHIFT);
}

#endif
