// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Pins a dma-buf for one device, and finds its DMA addresses.
 *
 * For a device that does DMA, the exporter maps the buffer. That memory may have no
 * struct page, so only the DMA side of the exporter's table is read. A software device
 * copies with the CPU and takes addresses in the kernel's direct map. It can use only
 * a buffer of ordinary pages, which we find through the exporter's kernel mapping.
 */
#include <linux/capability.h>
#include <linux/dma-buf.h>
#include <linux/dma-resv.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/vmalloc.h>

#include "../base/dma.h"
#include "../base/error.h"
#include "../base/workqueues.h"
#include "dma-buf.h"

RDMAREG_IMPORT_NS(DMA_BUF);

static int rdmareg_exporter_error(long ret, struct rdmareg_error *err)
{
	if (ret == -ENOMEM)
		return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
	if (ret == -EINTR || ret == -ERESTARTSYS)
		return rdmareg_fail(err, RDMAREG_CAUSE_INTERRUPTED);
	/* The higher numbers are the kernel's own, and mean nothing to a process. */
	return rdmareg_fail_value(err, RDMAREG_CAUSE_EXPORTER_FAILED,
				  -ret < ERESTARTSYS ? -ret : EOPNOTSUPP);
}

/*
 * Pinning may move the buffer, which is no concern of ours. Once it is pinned, this
 * call means that the exporter is taking it back and waits for our unmap. Revoking
 * takes the reservation lock, which the caller holds, so a worker does it.
 */
static void rdmareg_dma_buf_moved(struct dma_buf_attachment *attachment)
{
	struct rdmareg_dma_buf *buf = attachment->importer_priv;

	dma_resv_assert_held(attachment->dmabuf->resv);
	if (buf && buf->pinned)
		queue_work(rdmareg_wq, buf->revoke);
}

static const struct dma_buf_attach_ops rdmareg_attach_ops = {
	.allow_peer2peer = true,
	.RDMAREG_DMA_BUF_MOVE_NOTIFY = rdmareg_dma_buf_moved,
};

static int rdmareg_dma_buf_attach(struct rdmareg_dma_buf *buf,
				  struct device *dev,
				  const struct dma_buf_attach_ops *ops)
{
	struct dma_buf_attachment *attachment;

	attachment = dma_buf_dynamic_attach(buf->dmabuf, dev, ops, buf);
	if (IS_ERR(attachment))
		return PTR_ERR(attachment);
	buf->attachment = attachment;
	return 0;
}

/* Attaches as a dynamic importer and pins. With @map, it also maps the buffer. */
static int rdmareg_dma_buf_pin(struct rdmareg_dma_buf *buf, struct device *dev,
			       bool map)
{
	struct dma_resv *resv = buf->dmabuf->resv;
	struct sg_table *sgt = NULL;
	int ret;

	ret = rdmareg_dma_buf_attach(buf, dev, &rdmareg_attach_ops) ?:
		      dma_resv_lock_interruptible(resv, NULL);
	if (ret)
		return ret;
	ret = dma_buf_pin(buf->attachment);
	if (!ret && map)
		sgt = dma_buf_map_attachment(buf->attachment, buf->dir);
	if (IS_ERR(sgt)) {
		ret = PTR_ERR(sgt);
		dma_buf_unpin(buf->attachment);
	} else if (!ret) {
		buf->sgt = sgt;
		buf->pinned = true;
	}
	dma_resv_unlock(resv);
	return ret;
}

static int rdmareg_dma_buf_map_real(struct rdmareg_dma_buf *buf, u64 offset,
				    u64 length, struct rdmareg_extents *runs,
				    struct rdmareg_error *err)
{
	struct scatterlist *sg;
	unsigned int i;
	int ret;

	ret = rdmareg_dma_buf_pin(buf, buf->device->dma_device, true);
	if (ret)
		return rdmareg_exporter_error(ret, err);
	buf->kmem = (size_t)buf->sgt->orig_nents * sizeof(*sg);
	if (!rdmareg_dma_reaches_pages(buf->device, buf->sgt, NULL))
		return rdmareg_fail(err, RDMAREG_CAUSE_NEEDS_SYNC);

	for_each_sgtable_dma_sg(buf->sgt, sg, i) {
		u64 skip = min_t(u64, offset, sg_dma_len(sg));
		u64 piece = min_t(u64, length, sg_dma_len(sg) - skip);

		if (piece &&
		    rdmareg_extents_add(runs, sg_dma_address(sg) + skip, piece))
			return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
		offset -= skip;
		length -= piece;
		if (!length)
			return 0;
		cond_resched();
	}
	/* The table is shorter than the buffer. */
	return rdmareg_exporter_error(-EIO, err);
}

static bool rdmareg_is_udmabuf(const struct dma_buf *dmabuf)
{
	return !strcmp(dmabuf->exp_name, "udmabuf");
}

/*
 * dma_buf_vmap() warns when the exporter fails, and a GPU's driver may fail for some
 * kinds of buffer. So an unprivileged user gets only the exporters of plain memory.
 */
static bool rdmareg_may_vmap(const struct dma_buf *dmabuf)
{
	return dmabuf->ops->vmap &&
	       (rdmareg_is_udmabuf(dmabuf) ||
		!strcmp(dmabuf->exp_name, "system") || capable(CAP_SYS_ADMIN));
}

/*
 * Returns the address in the direct map of the byte at @addr, or NULL if it is not in
 * RAM. @heads says whether the first page of a large folio can be trusted.
 */
static void *rdmareg_direct_address(void *addr, bool heads)
{
	struct page *page = NULL;

	if (is_vmalloc_addr(addr))
		page = vmalloc_to_page(addr);
	else if (virt_addr_valid(addr))
		page = virt_to_page(addr);
	if (!page || !pfn_valid(page_to_pfn(page)) || PageReserved(page) ||
	    is_zone_device_page(page) || (!heads && PageHead(page)))
		return NULL;
	return page_address(page) + offset_in_page(addr);
}

static int rdmareg_dma_buf_map_virtual(struct rdmareg_dma_buf *buf, u64 offset,
				       u64 length, struct rdmareg_extents *runs,
				       struct rdmareg_error *err)
{
	struct dma_buf *dmabuf = buf->dmabuf;
	/*
	 * udmabuf's kernel mapping may have a large folio's first page in place of each
	 * of its pages, and that page need not even be part of the buffer. Linux 6.12
	 * has the fault, and no probe can tell which other kernels do.
	 */
	bool heads = !rdmareg_is_udmabuf(dmabuf);
	struct iosys_map vaddr = {};
	void *addr;
	int ret;

	if (!rdmareg_may_vmap(dmabuf))
		return rdmareg_fail(err, RDMAREG_CAUSE_NEEDS_PAGES);
	/*
	 * A kernel mapping alone does not keep a GPU's buffer in place, so attach too.
	 * The attachment must be dynamic exactly if the exporter is. Otherwise the
	 * dma-buf core maps the buffer at once, which this device cannot do.
	 */
	if (dmabuf->ops->pin)
		ret = rdmareg_dma_buf_pin(buf, &buf->device->dev, false);
	else
		ret = rdmareg_dma_buf_attach(buf, &buf->device->dev, NULL);
	if (!ret)
		ret = rdmareg_dma_buf_vmap(dmabuf, &vaddr);
	if (ret)
		return rdmareg_exporter_error(ret, err);
	buf->vaddr = vaddr;
	/* The page tables of the kernel mapping. */
	buf->kmem = (dmabuf->size >> PAGE_SHIFT) * sizeof(pte_t);
	if (vaddr.is_iomem)
		return rdmareg_fail(err, RDMAREG_CAUSE_NEEDS_PAGES);

	for (addr = vaddr.vaddr + offset; length;) {
		u64 piece = min_t(u64, length,
				  PAGE_SIZE - offset_in_page(addr));
		void *direct = rdmareg_direct_address(addr, heads);

		if (!direct)
			return rdmareg_fail(err, RDMAREG_CAUSE_NEEDS_PAGES);
		if (rdmareg_extents_add(runs, (uintptr_t)direct, piece))
			return rdmareg_fail(err, RDMAREG_CAUSE_NO_MEMORY);
		addr += piece;
		length -= piece;
		cond_resched();
	}
	return 0;
}

int rdmareg_dma_buf_map(struct rdmareg_dma_buf *buf, u64 offset, u64 length,
			struct rdmareg_extents *runs, struct rdmareg_error *err)
{
	if (ib_uses_virt_dma(buf->device))
		return rdmareg_dma_buf_map_virtual(buf, offset, length, runs,
						   err);
	return rdmareg_dma_buf_map_real(buf, offset, length, runs, err);
}

void rdmareg_dma_buf_unmap(struct rdmareg_dma_buf *buf, bool abandon)
{
	struct dma_buf_attachment *attachment = buf->attachment;

	if (!attachment)
		return;
	if (abandon) {
		dma_resv_lock(buf->dmabuf->resv, NULL);
		attachment->importer_priv = NULL;
		dma_resv_unlock(buf->dmabuf->resv);
		/* The attachment keeps pointing to our callback and to the device. */
		__module_get(THIS_MODULE);
		get_device(attachment->dev);
		return;
	}

	if (iosys_map_is_set(&buf->vaddr))
		rdmareg_dma_buf_vunmap(buf->dmabuf, &buf->vaddr);
	dma_resv_lock(buf->dmabuf->resv, NULL);
	if (buf->sgt)
		dma_buf_unmap_attachment(attachment, buf->sgt, buf->dir);
	if (buf->pinned)
		dma_buf_unpin(attachment);
	buf->pinned = false;
	dma_resv_unlock(buf->dmabuf->resv);
	dma_buf_detach(buf->dmabuf, attachment);
}

int rdmareg_dma_buf_wait(struct dma_buf *dmabuf, long timeout,
			 struct rdmareg_error *err)
{
	long ret = rdmareg_wait_for_moves(dmabuf->resv, timeout);

	if (ret < 0)
		return rdmareg_fail(err, RDMAREG_CAUSE_INTERRUPTED);
	return ret ? 0 : -EAGAIN;
}
