/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_MR_PAGELIST_H
#define RDMAREG_MR_PAGELIST_H

#include <linux/rdmareg.h>
#include <linux/scatterlist.h>

#include "extents.h"

/* The pages to work on between two chances to reschedule. */
#define RDMAREG_PAGE_BATCH 512UL

/* Pages with no gap between them. The list holds no page references. */
struct rdmareg_pagelist {
	struct rdmareg_extents frames;
	unsigned int offset; /* of the first byte, in the first page */
	u64 length;
	phys_addr_t end; /* the address after the last byte */
};

/* Each fills a zeroed list. The caller frees the list even after a failure. */
int rdmareg_pagelist_from_buf(struct rdmareg_pagelist *list, void *buf,
			      size_t length, struct rdmareg_error *err);
int rdmareg_pagelist_from_pages(struct rdmareg_pagelist *list,
				struct page *const *pages, size_t offset,
				u64 length, struct rdmareg_error *err);
int rdmareg_pagelist_from_sg(struct rdmareg_pagelist *list,
			     struct scatterlist *sgl, unsigned int nents,
			     struct rdmareg_error *err);
int rdmareg_pagelist_from_bvec(struct rdmareg_pagelist *list,
			       const struct bio_vec *bvec, unsigned int count,
			       struct rdmareg_error *err);

static inline void rdmareg_pagelist_free(struct rdmareg_pagelist *list)
{
	rdmareg_extents_free(&list->frames);
}

/* How many pages a range touches; @length is not 0. Cannot overflow. */
static inline u64 rdmareg_page_count(u64 start, u64 length)
{
	u64 tail = offset_in_page(start) + offset_in_page(length);

	return (length >> PAGE_SHIFT) + (PAGE_ALIGN(tail) >> PAGE_SHIFT);
}

#endif
