// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/dma-mapping.h>
#include <linux/dma-resv.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/prandom.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "../../kernel/compat/dma-buf.h"
#include "dmabuf.h"

#define MAX_RUNS 1024
#define MAX_RUN_ORDER 9

struct exported {
	struct dmabuf_attr attr;
	u8 *bytes;
	struct page *pages[];
};

static DEFINE_MUTEX(log_lock);
static const struct exported *newest;
static char log_text[DMABUF_LOG_SIZE];

void dmabuf_log_add(const char *word)
{
	guard(mutex)(&log_lock);

	strlcat(log_text, word, sizeof(log_text));
	strlcat(log_text, " ", sizeof(log_text));
}

void dmabuf_log_read(char text[DMABUF_LOG_SIZE])
{
	guard(mutex)(&log_lock);

	strscpy_pad(text, log_text, sizeof(log_text));
}

/* Logs a call, or fails it if the buffer has the flag @failure. */
static int record(struct dma_buf *dmabuf, const char *word, u32 failure)
{
	struct exported *buf = dmabuf->priv;

	if (buf->attr.flags & failure) {
		buf->attr.flags &= ~failure;
		return -EIO;
	}
	if (buf == READ_ONCE(newest))
		dmabuf_log_add(word);
	return 0;
}

static size_t run_size(const struct exported *buf)
{
	return PAGE_SIZE << buf->attr.order;
}

static struct page *run_page(const struct exported *buf, unsigned int run)
{
	return buf->pages[run << buf->attr.order];
}

static int exported_attach(struct dma_buf *dmabuf,
			   struct dma_buf_attachment *attachment)
{
	return record(dmabuf, "attach", DMABUF_ATTACH_FAILS);
}

static void exported_detach(struct dma_buf *dmabuf,
			    struct dma_buf_attachment *attachment)
{
	record(dmabuf, "detach", 0);
}

/* The dma-buf core may pin again around a mapping, so pins nest in @priv. */
static int exported_pin(struct dma_buf_attachment *attachment)
{
	int ret = 0;

	dma_resv_assert_held(attachment->dmabuf->resv);
	if (!attachment->priv)
		ret = record(attachment->dmabuf, "pin", DMABUF_PIN_FAILS);
	if (!ret)
		attachment->priv = (void *)((uintptr_t)attachment->priv + 1);
	return ret;
}

static void exported_unpin(struct dma_buf_attachment *attachment)
{
	dma_resv_assert_held(attachment->dmabuf->resv);
	if (WARN_ON(!attachment->priv))
		return;
	attachment->priv = (void *)((uintptr_t)attachment->priv - 1);
	if (!attachment->priv)
		record(attachment->dmabuf, "unpin", 0);
}

static void free_mapping(struct device *device, struct sg_table *sgt,
			 enum dma_data_direction dir)
{
	struct scatterlist *sg;
	int i;

	for_each_sgtable_dma_sg(sgt, sg, i)
		dma_unmap_page(device, sg_dma_address(sg), sg_dma_len(sg), dir);
	sg_free_table(sgt);
	kfree(sgt);
}

/* Only the DMA fields are filled: each entry's page is NULL and its length is 0. */
static struct sg_table *exported_map(struct dma_buf_attachment *attachment,
				     enum dma_data_direction dir)
{
	struct exported *buf = attachment->dmabuf->priv;
	struct sg_table *sgt = kzalloc(sizeof(*sgt), GFP_KERNEL);
	struct scatterlist *sg;
	int i, ret = -ENOMEM;

	if (!sgt || sg_alloc_table(sgt, buf->attr.runs, GFP_KERNEL)) {
		kfree(sgt);
		return ERR_PTR(-ENOMEM);
	}
	sgt->nents = 0;
	for_each_sgtable_sg(sgt, sg, i) {
		sg_dma_len(sg) = run_size(buf);
		sg_dma_address(sg) = dma_map_page(attachment->dev,
						  run_page(buf, i), 0,
						  run_size(buf), dir);
		if (dma_mapping_error(attachment->dev, sg_dma_address(sg)))
			goto err_free;
		sgt->nents++;
	}
	ret = record(attachment->dmabuf, "map", DMABUF_MAP_FAILS);
	if (!ret)
		return sgt;
err_free:
	free_mapping(attachment->dev, sgt, dir);
	return ERR_PTR(ret);
}

static void exported_unmap(struct dma_buf_attachment *attachment,
			   struct sg_table *sgt, enum dma_data_direction dir)
{
	record(attachment->dmabuf, "unmap", 0);
	free_mapping(attachment->dev, sgt, dir);
}

u8 *dmabuf_bytes(struct dma_buf *dmabuf)
{
	return ((struct exported *)dmabuf->priv)->bytes;
}

#if RDMAREG_IMPORTS_DMA_BUFS
static int exported_vmap(struct dma_buf *dmabuf, struct iosys_map *map)
{
	struct exported *buf = dmabuf->priv;

	if (buf->attr.flags & DMABUF_IO_MEMORY)
		iosys_map_set_vaddr_iomem(map,
					  (void __iomem __force *)buf->bytes);
	else
		iosys_map_set_vaddr(map, buf->bytes);
	return record(dmabuf, "vmap", 0);
}

static void exported_vunmap(struct dma_buf *dmabuf, struct iosys_map *map)
{
	record(dmabuf, "vunmap", 0);
}
#endif

static int exported_mmap(struct dma_buf *dmabuf, struct vm_area_struct *vma)
{
	struct exported *buf = dmabuf->priv;

	return vm_map_pages(vma, buf->pages, dmabuf->size >> PAGE_SHIFT);
}

static void free_exported(struct exported *buf)
{
	unsigned int i;

	if (buf->bytes)
		vunmap(buf->bytes);
	for (i = 0; i < buf->attr.runs && run_page(buf, i); i++)
		put_page(run_page(buf, i));
	kvfree(buf);
}

static void exported_release(struct dma_buf *dmabuf)
{
	record(dmabuf, "release", 0);
	free_exported(dmabuf->priv);
}

#define COMMON_OPS                                                    \
	.attach = exported_attach, .detach = exported_detach,         \
	.pin = exported_pin, .unpin = exported_unpin,                 \
	.map_dma_buf = exported_map, .unmap_dma_buf = exported_unmap, \
	.mmap = exported_mmap, .release = exported_release

static const struct dma_buf_ops ops_without_vmap = { COMMON_OPS };
static const struct dma_buf_ops ops_with_vmap = {
	COMMON_OPS,
#if RDMAREG_IMPORTS_DMA_BUFS
	.vmap = exported_vmap,
	.vunmap = exported_vunmap,
#endif
};

static struct exported *alloc_exported(const struct dmabuf_attr *attr)
{
	unsigned int i, per_run = 1 << attr->order;
	unsigned int npages = attr->runs * per_run;
	struct rnd_state state;
	struct exported *buf;

	buf = kvzalloc(struct_size(buf, pages, npages), GFP_KERNEL);
	if (!buf)
		return NULL;
	buf->attr = *attr;
	for (i = 0; i < npages; i++) {
		if (i % per_run)
			buf->pages[i] =
				pfn_to_page(page_to_pfn(buf->pages[i - 1]) + 1);
		else
			buf->pages[i] = alloc_pages(GFP_KERNEL | __GFP_COMP,
						    attr->order);
		if (!buf->pages[i])
			break;
	}
	if (i == npages)
		buf->bytes = vmap(buf->pages, npages, VM_MAP, PAGE_KERNEL);
	if (!buf->bytes) {
		free_exported(buf);
		return NULL;
	}
	prandom_seed_state(&state, npages);
	prandom_bytes_state(&state, buf->bytes, npages * PAGE_SIZE);
	return buf;
}

struct dma_buf *dmabuf_new(const struct dmabuf_attr *attr)
{
	DEFINE_DMA_BUF_EXPORT_INFO(info);
	struct dma_buf *dmabuf;
	struct exported *buf;

	if (!attr->runs || attr->runs > MAX_RUNS || attr->order > MAX_RUN_ORDER)
		return ERR_PTR(-EINVAL);
	buf = alloc_exported(attr);
	if (!buf)
		return ERR_PTR(-ENOMEM);

	info.ops = attr->flags & DMABUF_NO_VMAP ? &ops_without_vmap :
						  &ops_with_vmap;
	info.size = attr->runs * run_size(buf);
	info.flags = attr->flags & DMABUF_READ_ONLY ? O_RDONLY : O_RDWR;
	info.priv = buf;
	dmabuf = dma_buf_export(&info);
	if (IS_ERR(dmabuf)) {
		free_exported(buf);
		return dmabuf;
	}

	mutex_lock(&log_lock);
	WRITE_ONCE(newest, buf);
	log_text[0] = '\0';
	mutex_unlock(&log_lock);
	return dmabuf;
}

RDMAREG_IMPORT_NS(DMA_BUF);
