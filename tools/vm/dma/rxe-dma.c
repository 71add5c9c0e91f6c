// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The rig's part of rdma_rxe.ko. An MR holds DMA addresses, as on an adapter, and each access
 * translates its address. A fault fails the work request, and logs a line that
 * lib/verdict.sh looks for.
 */
#include <linux/ratelimit.h>

#include "rxe.h"

/* A fault's line becomes the verdict, so it is logged without rxe's prefix. */
#undef pr_fmt
#define pr_fmt(fmt) fmt

/**
 * struct rig_table - the pages of a user MR or a fast-registration MR; a DMA MR has none
 * @lock: keeps an access from seeing half of a new registration
 * @given: rig_dma_now() when @pages were filled
 * @page_size: the MR's page size
 * @capacity: the room in @pages
 * @count: how many of @pages are filled
 * @pages: their DMA addresses
 */
struct rig_table {
	spinlock_t lock; /* protects the rest */
	u32 given;
	u64 page_size;
	size_t capacity;
	size_t count;
	dma_addr_t pages[];
};

/* rxe's own verbs, which the functions below wrap. */
static const struct ib_device_ops *stock_ops;

static void report_fault(struct rxe_mr *mr, dma_addr_t addr,
			 enum dma_data_direction dir, enum rig_dma_fault fault)
{
	static const char *const faults[] = {
		[RIG_DMA_NOT_MAPPED] = "not mapped",
		[RIG_DMA_UNMAPPED] = "used after its unmap",
		[RIG_DMA_WRONG_DIRECTION] = "wrong direction",
	};
	static const char *const accesses[] = {
		[DMA_TO_DEVICE] = "read",
		[DMA_FROM_DEVICE] = "write",
		[DMA_BIDIRECTIONAL] = "atomic",
	};
	static DEFINE_RATELIMIT_STATE(limit, 5 * HZ, 50);
	const char *kind = "DMA";

	if (mr->rig_table)
		kind = mr->umem ? "user" : "fast-registered";
	if (__ratelimit(&limit))
		pr_err("DMA fault: %s: %s by %s at %pad, through %s MR %#x\n",
		       faults[fault], accesses[dir],
		       dev_name(&mr->ibmr.pd->device->dev), &addr, kind,
		       mr->lkey);
}

/*
 * Returns the memory behind @iova, which is valid to the end of its page, or NULL. The caller
 * has checked the range, and holds the table's lock.
 */
static void *reach(struct rxe_mr *mr, u64 iova, enum dma_data_direction dir,
		   u32 given)
{
	struct rig_table *table = mr->rig_table;
	enum rig_dma_fault fault;
	dma_addr_t addr = iova;
	phys_addr_t phys;

	if (table) {
		u64 offset = iova - round_down(mr->ibmr.iova, table->page_size);

		if (offset / table->page_size >= table->count)
			return NULL;
		addr = table->pages[offset / table->page_size] +
		       offset % table->page_size;
		given = table->given;
	}
	fault = rig_dma_translate(mr->ibmr.pd->device->dma_device, addr, dir,
				  given, &phys);
	if (!fault && pfn_valid(PHYS_PFN(phys)))
		return phys_to_virt(phys);

	/*
	 * Unlike an adapter, rxe completes an invalidation without waiting for a packet whose
	 * key it has already checked. A driver that has unmapped since is not at fault.
	 */
	if (READ_ONCE(mr->state) == RXE_MR_STATE_VALID)
		report_fault(mr, addr, dir, fault ?: RIG_DMA_NOT_MAPPED);
	return NULL;
}

static unsigned long lock_table(struct rig_table *table)
{
	unsigned long flags = 0;

	if (table)
		spin_lock_irqsave(&table->lock, flags);
	return flags;
}

static void unlock_table(struct rig_table *table, unsigned long flags)
{
	if (table)
		spin_unlock_irqrestore(&table->lock, flags);
}

/* @posted is rig_dma_now() when the work request was posted, or RIG_DMA_UNDATED. */
int rig_rxe_copy(struct rxe_mr *mr, u64 iova, void *packet, unsigned int length,
		 enum rxe_mr_copy_dir dir, u32 posted)
{
	bool writes = dir == RXE_TO_MR_OBJ;
	struct rig_table *table;
	unsigned long flags;
	int ret;

	/* An operation of no bytes has no MR. */
	if (!length)
		return 0;
	table = mr->rig_table;
	flags = lock_table(table);
	ret = mr_check_range(mr, iova, length);
	while (!ret && length) {
		unsigned int part = min_t(unsigned int, length,
					  PAGE_SIZE - offset_in_page(iova));
		void *memory = reach(mr, iova,
				     writes ? DMA_FROM_DEVICE : DMA_TO_DEVICE,
				     posted);

		if (!memory)
			ret = -EFAULT;
		else if (writes)
			memcpy(memory, packet, part);
		else
			memcpy(packet, memory, part);
		iova += part;
		packet += part;
		length -= part;
	}
	unlock_table(table, flags);
	return ret;
}

static u64 *reach_word(struct rxe_mr *mr, u64 iova, enum dma_data_direction dir)
{
	struct rig_table *table = mr->rig_table;
	unsigned long flags = lock_table(table);
	u64 *word = NULL;

	if (mr->state == RXE_MR_STATE_VALID &&
	    !mr_check_range(mr, iova, sizeof(*word)))
		word = reach(mr, iova, dir, RIG_DMA_UNDATED);
	unlock_table(table, flags);
	return word;
}

#ifdef RIG_RESPONDER_DOES_ATOMICS
void *rig_rxe_atomic_target(struct rxe_mr *mr, u64 iova, int length)
{
	return reach_word(mr, iova, DMA_BIDIRECTIONAL);
}
#else
int rig_rxe_atomic_op(struct rxe_mr *mr, u64 iova, int opcode, u64 compare,
		      u64 operand, u64 *old)
{
	u64 *word = reach_word(mr, iova, DMA_BIDIRECTIONAL);

	if (!word)
		return RESPST_ERR_RKEY_VIOLATION;
	if (!IS_ALIGNED(iova, sizeof(*word)))
		return RESPST_ERR_MISALIGNED_ATOMIC;
	if (opcode == IB_OPCODE_RC_COMPARE_SWAP)
		*old = cmpxchg(word, compare, operand);
	else
		*old = atomic64_fetch_add(operand, (atomic64_t *)word);
	return 0;
}

int rig_rxe_atomic_write(struct rxe_mr *mr, u64 iova, u64 value)
{
	u64 *word = reach_word(mr, iova, DMA_FROM_DEVICE);

	if (!word)
		return RESPST_ERR_RKEY_VIOLATION;
	if (!IS_ALIGNED(iova, sizeof(*word)))
		return RESPST_ERR_MISALIGNED_ATOMIC;
	xchg(word, value);
	return 0;
}
#endif

/* On failure the MR is gone. rxe's own cleanup frees the table. */
static struct ib_mr *add_table(struct ib_mr *ibmr, size_t capacity)
{
	struct rig_table *table = kvzalloc(struct_size(table, pages, capacity),
					   GFP_KERNEL);

	if (!table) {
		stock_ops->dereg_mr(ibmr, NULL);
		return ERR_PTR(-ENOMEM);
	}
	spin_lock_init(&table->lock);
	table->page_size = PAGE_SIZE;
	table->capacity = capacity;
	to_rmr(ibmr)->rig_table = table;
	return ibmr;
}

static int add_page(struct ib_mr *ibmr, u64 addr)
{
	struct rig_table *table = to_rmr(ibmr)->rig_table;

	if (table->count == table->capacity)
		return -ENOMEM;
	table->pages[table->count++] = addr;
	return 0;
}

static struct ib_mr *rig_alloc_mr(struct ib_pd *pd, enum ib_mr_type type,
				  u32 max_pages)
{
	struct ib_mr *ibmr = stock_ops->alloc_mr(pd, type, max_pages);

	return IS_ERR(ibmr) ? ibmr : add_table(ibmr, max_pages);
}

static int rig_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int nents,
			 unsigned int *offset)
{
	struct rig_table *table = to_rmr(ibmr)->rig_table;
	unsigned long flags;
	int ret;

	if (!is_power_of_2(ibmr->page_size) ||
	    !(ibmr->page_size & RXE_PAGE_SIZE_CAP))
		return -EINVAL;
	flags = lock_table(table);
	table->given = rig_dma_now();
	table->page_size = ibmr->page_size;
	table->count = 0;
	ret = ib_sg_to_pages(ibmr, sg, nents, offset, add_page);
	unlock_table(table, flags);
	return ret;
}

static struct ib_mr *rig_reg_user_mr(struct ib_pd *pd, u64 start, u64 length,
				     u64 iova, int access,
				     struct ib_udata *udata)
{
	struct ib_mr *ibmr = stock_ops->reg_user_mr(pd, start, length, iova,
						    access, udata);
	struct sg_dma_page_iter iter;
	struct ib_umem *umem;

	if (IS_ERR(ibmr))
		return ibmr;
	umem = to_rmr(ibmr)->umem;
	ibmr = add_table(ibmr, ib_umem_num_pages(umem));
	if (IS_ERR(ibmr))
		return ibmr;
	to_rmr(ibmr)->rig_table->given = rig_dma_now();
	for_each_sgtable_dma_page(&umem->sgt_append.sgt, &iter, 0)
		add_page(ibmr, sg_page_iter_dma_address(&iter));
	return ibmr;
}

static void rig_dealloc_driver(struct ib_device *device)
{
	stock_ops->dealloc_driver(device);
	rig_dma_release(device->dev.parent);
}

/* If this fails, rxe deallocates the device, which releases the function. */
int rig_rxe_register(const struct ib_device_ops *ops, struct ib_device *device,
		     const char *name)
{
	struct device *function = rig_dma_claim();

	if (!function)
		return -ENOSPC;
	stock_ops = ops;
	device->ops.alloc_mr = rig_alloc_mr;
	device->ops.map_mr_sg = rig_map_mr_sg;
	device->ops.reg_user_mr = rig_reg_user_mr;
	device->ops.dealloc_driver = rig_dealloc_driver;
	device->dev.parent = function;
	return ib_register_device(device, name, function);
}
