// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Turns each way of describing kernel memory into extents of page frames. Only the
 * first and the last page may be partly used.
 */
#include <linux/bvec.h>
#include <linux/io.h>
#include <linux/mm.h>
#include <linux/sched/task_stack.h>
#include <linux/vmalloc.h>

#include "../base/error.h"
#include "pagelist.h"

/* Appends a piece of memory, unless that would leave a gap inside a page. */
static int rdmareg_pagelist_add(struct rdmareg_pagelist *list,
				struct page *page, unsigned int offset,
				unsigned int length, struct rdmareg_error *err)
{
	unsigned long first, after;
	phys_addr_t start;

	if (!length)
		return 0;
	if (!page)
		return rdmareg_fail(err, RDMAREG_CAUSE_NOT_DMA_MEMORY);

	start = page_to_phys(page) + offset;
	if (!list->length)
		list->offset = offset_in_page(start);
	else if (start != list->end && !PAGE_ALIGNED(start | list->end))
		return rdmareg_fail_value(err, RDMAREG_CAUSE_GAP, list->length);

	/* A page that the previous piece ended in is in the list already. */
	first = list->length ? PFN_UP(start) : PFN_DOWN(start);
	after = PFN_UP(start + length);
	if (after > first &&
	    rdmareg_extents_add(&list->frames, first, after - first))
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	list->end = start + length;
	list->length += length;
	return 0;
}

static struct page *rdmareg_buf_page(void *buf)
{
	/* A stack can be vmalloc memory, so rule it out first. */
	if (object_is_on_stack(buf))
		return NULL;
	if (is_vmalloc_addr(buf))
		return vmalloc_to_page(buf);
	/* virt_addr_valid() can accept the kernel's image, which is not for DMA. */
	if (!virt_addr_valid(buf) ||
	    page_address(virt_to_page(buf)) + offset_in_page(buf) != buf)
		return NULL;
	return virt_to_page(buf);
}

int rdmareg_pagelist_from_buf(struct rdmareg_pagelist *list, void *buf,
			      size_t length, struct rdmareg_error *err)
{
	int ret = 0;

	while (!ret && length) {
		size_t piece = min(length, PAGE_SIZE - offset_in_page(buf));

		ret = rdmareg_pagelist_add(list, rdmareg_buf_page(buf),
					   offset_in_page(buf), piece, err);
		buf += piece;
		length -= piece;
	}
	return ret;
}

int rdmareg_pagelist_from_pages(struct rdmareg_pagelist *list,
				struct page *const *pages, size_t offset,
				u64 length, struct rdmareg_error *err)
{
	unsigned long npages = rdmareg_page_count(offset, length), i;

	pages += offset >> PAGE_SHIFT;
	for (i = 0; i < npages; i++) {
		if (!pages[i])
			return rdmareg_fail(err, RDMAREG_CAUSE_NOT_DMA_MEMORY);
		if (rdmareg_extents_add(&list->frames, page_to_pfn(pages[i]),
					1))
			return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
		if (!((i + 1) % RDMAREG_PAGE_BATCH))
			cond_resched();
	}
	list->offset = offset_in_page(offset);
	list->length = length;
	return 0;
}

int rdmareg_pagelist_from_sg(struct rdmareg_pagelist *list,
			     struct scatterlist *sgl, unsigned int nents,
			     struct rdmareg_error *err)
{
	unsigned int i;
	int ret = 0;

	for (i = 0; !ret && i < nents; i++, sgl = sg_next(sgl)) {
		if (!sgl)
			return rdmareg_fail_limit(err,
						  RDMAREG_CAUSE_OUT_OF_BOUNDS,
						  nents, i);
		ret = rdmareg_pagelist_add(list, sg_page(sgl), sgl->offset,
					   sgl->length, err);
	}
	return ret;
}

int rdmareg_pagelist_from_bvec(struct rdmareg_pagelist *list,
			       const struct bio_vec *bvec, unsigned int count,
			       struct rdmareg_error *err)
{
	int ret = 0;

	for (; !ret && count; count--, bvec++)
		ret = rdmareg_pagelist_add(list, bvec->bv_page, bvec->bv_offset,
					   bvec->bv_len, err);
	return ret;
}
