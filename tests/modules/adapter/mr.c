// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The imitated adapter's MRs, and the peer that reaches memory through them.
 *
 * A key is an index and a low byte. A new MR gets the lowest free index, which
 * is the worst that firmware could choose, and the next value of a counter.
 */
#include <linux/log2.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <rdma/ib_umem.h>

#include "../../../kernel/compat/rdma.h"
#include "device.h"

#if !RDMAREG_HAS_UMEM_GET_VA
#define ib_umem_get_va ib_umem_get
#endif

#define FLAT_PAGES 512
#define REMOTE_RIGHTS                                     \
	(IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | \
	 IB_ACCESS_REMOTE_ATOMIC)

/* An entry of an MR that tolerates gaps, which mlx5 calls a KLM. */
struct adapter_segment {
	u8 *bytes;
	u32 length;
};

struct adapter_mr {
	struct ib_mr ibmr;
	/* What the adapter checks. A consumer can change the copies in ibmr. */
	struct ib_pd *pd;
	bool valid;
	u32 key;
	int access;
	u64 iova;
	u64 length;

	u64 page_size;
	u64 *pages;
	struct adapter_segment *segments; /* in place of pages, with gaps */
	u32 npages;
	u32 max_pages;
	u32 first_byte; /* its offset in the first page, as it was mapped */

	bool user;
	struct ib_umem *umem; /* NULL with on-demand paging */
	unsigned long user_addr;
	struct list_head *key_cache; /* where its key goes when it is freed */
};

struct cached_key {
	struct list_head node;
	u32 key;
};

static struct adapter_mr *to_mr(struct ib_mr *ibmr)
{
	return container_of(ibmr, struct adapter_mr, ibmr);
}

static u32 pop_cached_key(struct adapter *adapter, struct list_head *cache)
{
	struct cached_key *cached;
	u32 key;

	guard(spinlock_irqsave)(&adapter->lock);
	cached = list_first_entry_or_null(cache, struct cached_key, node);
	if (!cached)
		return 0;
	key = cached->key;
	list_del(&cached->node);
	kfree(cached);
	return key;
}

static void push_cached_key(struct adapter *adapter, struct adapter_mr *mr)
{
	struct cached_key *cached;

	cached = kmalloc(sizeof(*cached), GFP_KERNEL | __GFP_NOFAIL);
	cached->key = mr->key;
	spin_lock_irq(&adapter->lock);
	list_add(&cached->node, mr->key_cache);
	spin_unlock_irq(&adapter->lock);
}

static int assign_key(struct adapter *adapter, struct adapter_mr *mr)
{
	int index, ret;

	if (mr->key_cache)
		mr->key = pop_cached_key(adapter, mr->key_cache);
	if (!mr->key) {
		index = ida_alloc_range(&adapter->indexes, 1,
					adapter->ibdev.attrs.max_mr,
					GFP_KERNEL);
		if (index < 0)
			return adapter->model.full_error ?: -ENOMEM;
		mr->key = index << 8 |
			  (u8)atomic_inc_return(&adapter->key_byte);
	}
	ret = xa_insert(&adapter->keys, mr->key >> 8, mr, GFP_KERNEL);
	if (ret)
		return ret;
	mr->ibmr.lkey = mr->key;
	mr->ibmr.rkey = mr->key;
	atomic_inc(&adapter->mrs);
	return 0;
}

static void free_mr(struct adapter_mr *mr)
{
	ib_umem_release(mr->umem);
	kvfree(mr->pages);
	kvfree(mr->segments);
	kfree(mr);
}

static void make_valid(struct adapter *adapter, struct adapter_mr *mr)
{
	const struct adapter_ban *ban;
	unsigned int i;

	lockdep_assert_held(&adapter->lock);
	mr->valid = true;
	for (i = 0; i < adapter->nbans; i++) {
		ban = &adapter->bans[i];
		if (ban->key == mr->key && mr->iova < ban->iova + ban->length &&
		    ban->iova < mr->iova + mr->length)
			adapter_complain(adapter,
					 "dead key %#x reaches %#llx again",
					 ban->key, ban->iova);
	}
}

static struct ib_mr *alloc_mr(struct ib_pd *pd, enum ib_mr_type type,
			      u32 max_pages)
{
	struct adapter *adapter = to_adapter(pd->device);
	bool gaps = type == IB_MR_TYPE_SG_GAPS &&
		    adapter_has(adapter, ADAPTER_GAPS);
	int ret = adapter_command(adapter, __func__);
	struct adapter_mr *mr;

	if (ret)
		return ERR_PTR(ret);
	if ((type != IB_MR_TYPE_MEM_REG && !gaps) || !max_pages ||
	    max_pages > adapter->model.fast_pages ||
	    (adapter_has(adapter, ADAPTER_FLAT_512) && max_pages > FLAT_PAGES))
		return ERR_PTR(adapter_complain(adapter, "an MR of %u pages",
						max_pages));
	adapter->largest_mr = max(adapter->largest_mr, max_pages);

	mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	if (!mr)
		return ERR_PTR(-ENOMEM);
	mr->pd = pd;
	mr->max_pages = max_pages;
	/* It is one contiguous allocation in mlx5 too. */
	if (gaps)
		mr->segments = kcalloc(max_pages, sizeof(*mr->segments),
				       GFP_KERNEL);
	else
		mr->pages = kcalloc(max_pages, sizeof(*mr->pages), GFP_KERNEL);
	ret = mr->pages || mr->segments ? assign_key(adapter, mr) : -ENOMEM;
	if (!ret)
		return &mr->ibmr;
	free_mr(mr);
	return ERR_PTR(ret);
}

static int set_page(struct ib_mr *ibmr, u64 addr)
{
	struct adapter *adapter = to_adapter(ibmr->device);
	struct adapter_mr *mr = to_mr(ibmr);

	if (mr->npages < mr->max_pages) {
		mr->pages[mr->npages++] = addr;
		return 0;
	}
	if (adapter_has(adapter, ADAPTER_OVERFILLS) &&
	    !is_power_of_2(mr->max_pages))
		adapter_complain(adapter, "an array of %u pages overflowed",
				 mr->max_pages);
	return -ENOMEM;
}

/* As in mlx5, each entry is taken whole, and the count has only 16 bits. */
static int map_segments(struct adapter_mr *mr, struct scatterlist *sg,
			u16 nents, unsigned int *offset)
{
	unsigned int skip = offset ? xchg(offset, 0) : 0;
	struct adapter_segment *segment = mr->segments;

	mr->ibmr.iova = sg_dma_address(sg) + skip;
	mr->ibmr.length = 0;
	mr->npages = min_t(u32, nents, mr->max_pages);
	for (; segment < mr->segments + mr->npages; segment++) {
		segment->bytes = (u8 *)(uintptr_t)sg_dma_address(sg) + skip;
		segment->length = sg_dma_len(sg) - skip;
		mr->ibmr.length += segment->length;
		sg = sg_next(sg);
		skip = 0;
	}
	return mr->npages;
}

static int map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int nents,
		     unsigned int *offset)
{
	struct adapter *adapter = to_adapter(ibmr->device);
	u64 sizes = adapter->model.page_sizes ?: PAGE_SIZE;
	struct adapter_mr *mr = to_mr(ibmr);
	int ret;

	might_sleep_if(adapter_has(adapter, ADAPTER_MAP_SLEEPS));
	if (mr->user || READ_ONCE(mr->valid))
		return adapter_complain(adapter, "valid MR %#x was mapped",
					mr->key);
	if (!is_power_of_2(ibmr->page_size) || !(ibmr->page_size & sizes))
		return adapter_complain(adapter, "pages of %u bytes",
					ibmr->page_size);
	mr->npages = 0;
	mr->page_size = ibmr->page_size;
	if (mr->segments)
		return map_segments(mr, sg, nents, offset);
	ret = ib_sg_to_pages(ibmr, sg, nents, offset, set_page);
	mr->first_byte = ibmr->iova & (mr->page_size - 1);
	return ret;
}

static bool fits_pages(const struct adapter_mr *mr,
		       const struct adapter_request *request)
{
	return (request->iova & (mr->page_size - 1)) == mr->first_byte &&
	       mr->first_byte + request->length <= mr->npages * mr->page_size;
}

int adapter_run_reg_mr(struct ib_pd *pd, const struct adapter_request *request)
{
	struct adapter *adapter = to_adapter(pd->device);
	struct adapter_mr *mr = xa_load(&adapter->keys, request->key >> 8);

	if (!mr || mr->user || mr->valid || mr->pd != pd)
		return adapter_complain(
			adapter, "REG_MR of %#x, which is no free MR of the PD",
			request->key);
	if (!mr->npages || (!mr->segments && !fits_pages(mr, request)))
		return adapter_complain(adapter,
					"REG_MR of %#llx+%llu, which was not mapped",
					request->iova, request->length);
	if (request->access & ~(IB_ACCESS_LOCAL_WRITE | REMOTE_RIGHTS))
		return adapter_complain(adapter, "REG_MR with access %#x",
					request->access);
	adapter->last_page_size = mr->page_size;
	mr->key = request->key;
	mr->access = request->access;
	mr->iova = request->iova;
	mr->length = request->length;
	make_valid(adapter, mr);
	return 0;
}

int adapter_run_local_inv(struct ib_pd *pd, u32 key)
{
	struct adapter *adapter = to_adapter(pd->device);
	struct adapter_mr *mr = xa_load(&adapter->keys, key >> 8);

	if (!mr || mr->user || !mr->valid || mr->key != key || mr->pd != pd)
		return adapter_complain(adapter,
					"LOCAL_INV of %#x, which is not valid",
					key);
	mr->valid = false;
	return 0;
}

/* Returns how many entries mlx5's page table would have, or an error. */
static long pin_pages(struct adapter *adapter, struct adapter_mr *mr)
{
	struct sg_page_iter iter;
	struct ib_umem *umem;
	unsigned long best;

	umem = ib_umem_get_va(&adapter->ibdev, mr->user_addr, mr->length,
			      mr->access);
	if (IS_ERR(umem))
		return PTR_ERR(umem);
	mr->umem = umem;
	best = ib_umem_find_best_pgsz(umem, adapter->model.page_sizes,
				      mr->iova);
	if (!best)
		return adapter_complain(adapter, "iova %#llx for %#lx",
					mr->iova, mr->user_addr);
	mr->pages = kvcalloc(ib_umem_num_pages(umem), sizeof(*mr->pages),
			     GFP_KERNEL);
	if (!mr->pages)
		return -ENOMEM;
	for_each_sgtable_page(&umem->sgt_append.sgt, &iter, 0)
		mr->pages[mr->npages++] =
			(uintptr_t)page_address(sg_page_iter_page(&iter));
	return ib_umem_num_dma_blocks(umem, best);
}

static int build_user_mr(struct adapter *adapter, struct adapter_mr *mr)
{
	long entries;

	mr->page_size = PAGE_SIZE;
	if (mr->access & IB_ACCESS_ON_DEMAND) {
		/* ib_core does not compare the iova with this page size. */
		if (mr->access & IB_ACCESS_HUGETLB)
			mr->page_size = HPAGE_SIZE;
		entries = DIV_ROUND_UP(mr->length, mr->page_size);
	} else {
		entries = pin_pages(adapter, mr);
		if (entries < 0)
			return entries;
	}
	if (adapter_has(adapter, ADAPTER_CACHES_KEYS))
		mr->key_cache =
			&adapter->cached_keys[clamp_t(int,
						      order_base_2(entries), 2,
						      ADAPTER_SIZE_CLASSES - 1)];
	return assign_key(adapter, mr);
}

static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 length,
				 u64 iova, int access,
#if RDMAREG_HAS_REG_MR_DMAH
				 struct ib_dmah *dmah,
#endif
				 struct ib_udata *udata)
{
	struct adapter *adapter = to_adapter(pd->device);
	int ret = adapter_command(adapter, __func__);
	struct adapter_mr *mr;

	if (!adapter_has(adapter, ADAPTER_USER_MR))
		ret = adapter_complain(adapter, "a user MR without udata");
	if (ret)
		return ERR_PTR(ret);
	mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	if (!mr)
		return ERR_PTR(-ENOMEM);
	mr->pd = pd;
	mr->user = true;
	mr->user_addr = start;
	mr->iova = iova;
	mr->length = length;
	mr->access = access;
	ret = build_user_mr(adapter, mr);
	if (ret) {
		free_mr(mr);
		return ERR_PTR(ret);
	}
	if (adapter_has(adapter, ADAPTER_HIDES_RKEY) &&
	    !(access & REMOTE_RIGHTS))
		mr->ibmr.rkey = 0;

	guard(spinlock_irqsave)(&adapter->lock);
	make_valid(adapter, mr);
	return &mr->ibmr;
}

static int dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct adapter *adapter = to_adapter(ibmr->device);
	int ret = adapter_command(adapter, __func__);
	struct adapter_mr *mr = to_mr(ibmr);

	if (ret)
		return ret;
	if (adapter->dereg_refusals) {
		adapter->dereg_refusals--;
		return -EBUSY;
	}
	xa_erase(&adapter->keys, mr->key >> 8);
	/* Taking the lock also waits for whoever has found the MR already. */
	spin_lock_irq(&adapter->lock);
	mr->valid = false;
	spin_unlock_irq(&adapter->lock);

	if (mr->key_cache)
		push_cached_key(adapter, mr);
	else
		ida_free(&adapter->indexes, mr->key >> 8);
	free_mr(mr);
	atomic_dec(&adapter->mrs);
	return 0;
}

/* ib_core requires this verb, and does not call it with IBK_LOCAL_DMA_LKEY. */
static struct ib_mr *get_dma_mr(struct ib_pd *pd, int access)
{
	return ERR_PTR(adapter_complain(to_adapter(pd->device), "a DMA MR"));
}

const struct ib_device_ops adapter_mr_ops = {
	.alloc_mr = alloc_mr,
	.map_mr_sg = map_mr_sg,
	.reg_user_mr = reg_user_mr,
	.dereg_mr = dereg_mr,
	.get_dma_mr = get_dma_mr,
};

void adapter_free_mrs(struct adapter *adapter)
{
	struct adapter_mr *mr;
	unsigned long i;

	xa_for_each(&adapter->keys, i, mr)
		free_mr(mr);
	xa_destroy(&adapter->keys);
	for (i = 0; i < ADAPTER_SIZE_CLASSES; i++)
		while (pop_cached_key(adapter, &adapter->cached_keys[i]))
			;
	ida_destroy(&adapter->indexes);
}

/* @offset counts from the start of the MR's first page. */
static void copy_through_pages(const struct adapter_mr *mr, u64 offset, u8 *buf,
			       size_t length, bool write)
{
	while (length) {
		u64 within = offset & (mr->page_size - 1);
		size_t part = min_t(u64, length, mr->page_size - within);
		u64 page = mr->pages[offset >> ilog2(mr->page_size)];
		u8 *memory = (u8 *)(uintptr_t)page + within;

		if (write)
			memcpy(memory, buf, part);
		else
			memcpy(buf, memory, part);
		offset += part;
		buf += part;
		length -= part;
	}
}

/* @offset counts from the MR's first byte. */
static void copy_through_segments(const struct adapter_segment *segment,
				  u64 offset, u8 *buf, size_t length,
				  bool write)
{
	for (; length; segment++) {
		size_t part;

		if (offset >= segment->length) {
			offset -= segment->length;
			continue;
		}
		part = min_t(u64, length, segment->length - offset);
		if (write)
			memcpy(segment->bytes + offset, buf, part);
		else
			memcpy(buf, segment->bytes + offset, part);
		offset = 0;
		buf += part;
		length -= part;
	}
}

void adapter_peer_invalidate(struct ib_pd *pd, u32 rkey)
{
	guard(spinlock_irqsave)(&to_adapter(pd->device)->lock);
	adapter_run_local_inv(pd, rkey);
}

enum ib_wc_status adapter_peer(struct ib_pd *pd, int right, u32 rkey, u64 iova,
			       void *buf, size_t length)
{
	struct adapter *adapter = to_adapter(pd->device);
	bool write = right == IB_ACCESS_REMOTE_WRITE;
	void __user *user = NULL;
	struct adapter_mr *mr;
	u64 offset;

	spin_lock_irq(&adapter->lock);
	mr = xa_load(&adapter->keys, rkey >> 8);
	if (!mr || !mr->valid || mr->key != rkey || mr->pd != pd ||
	    !(mr->access & right) || iova < mr->iova || length > mr->length ||
	    iova - mr->iova > mr->length - length) {
		spin_unlock_irq(&adapter->lock);
		return IB_WC_REM_ACCESS_ERR;
	}
	offset = iova - round_down(mr->iova, mr->page_size);
	if (mr->access & IB_ACCESS_ON_DEMAND)
		user = u64_to_user_ptr(round_down((u64)mr->user_addr,
						  mr->page_size) +
				       offset);
	else if (mr->segments)
		copy_through_segments(mr->segments, iova - mr->iova, buf,
				      length, write);
	else
		copy_through_pages(mr, offset, buf, length, write);
	spin_unlock_irq(&adapter->lock);

	if (user && (write ? copy_to_user(user, buf, length) :
			     copy_from_user(buf, user, length)))
		return IB_WC_REM_ACCESS_ERR;
	return IB_WC_SUCCESS;
}
