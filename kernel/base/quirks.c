// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The one table of driver quirks. A new quirk is a flag, a row and a test. */
#include "../compat/rdma.h"
#include "quirks.h"

#define DRIVER(name) BIT_ULL(RDMA_DRIVER_##name)

static const struct rdmareg_quirk_row {
	enum rdmareg_quirk flag;
	u64 drivers;
	u32 since; /* the first kernel that has the quirk, or 0 */
	u32 until; /* the first kernel that no longer has it, or 0 */
} rdmareg_quirk_rows[] = {
	/*
	 * ib_reg_user_mr() passes no udata. irdma and mthca dereference it, and hns
	 * takes its absence to mean kernel memory. These drivers cope.
	 */
	{ RDMAREG_QUIRK_USER_MR_WORKS,
	  DRIVER(BNXT_RE) | DRIVER(CXGB4) | DRIVER(ERDMA) | DRIVER(HFI1) |
		  DRIVER(MLX4) | DRIVER(MLX5) | DRIVER(OCRDMA) | DRIVER(QEDR) |
		  DRIVER(QIB) | DRIVER(RXE) | DRIVER(SIW) |
		  DRIVER(VMW_PVRDMA) },
	/*
	 * Recent rxe advertises on-demand paging too, but is left out. It
	 * treats the iova as the buffer's virtual address, and so overruns its
	 * page table. It also copies to the start of each page, ignoring the
	 * offset.
	 */
	{ RDMAREG_QUIRK_ON_DEMAND_WORKS, DRIVER(MLX5) },
	/*
	 * siw draws its MR indexes at random, and rxe uses them all in turn. mlx5, and
	 * rxe in Linux 5.10, reuse the index that was freed last. Any other driver might.
	 */
	{ RDMAREG_QUIRK_KEYS_DO_NOT_REPEAT, DRIVER(SIW) },
	{ RDMAREG_QUIRK_KEYS_DO_NOT_REPEAT, DRIVER(RXE),
	  .since = KERNEL_VERSION(6, 1, 0) },
	/*
	 * Most drivers advertise pages larger than PAGE_SIZE, but the kernel's own
	 * clients never fast-register any. These drivers pass the size on in REG_MR.
	 */
	{ RDMAREG_QUIRK_LARGE_PAGES_WORK,
	  DRIVER(CXGB4) | DRIVER(IRDMA) | DRIVER(MLX4) | DRIVER(MLX5) },
	/*
	 * After Linux 6.1, rxe came to ignore the MR's page size when it copies, and so
	 * reached the wrong bytes. Only the versions whose source was checked are listed.
	 */
	{ RDMAREG_QUIRK_LARGE_PAGES_WORK, DRIVER(RXE),
	  .since = KERNEL_VERSION(6, 1, 0), .until = KERNEL_VERSION(6, 2, 0) },
	{ RDMAREG_QUIRK_LARGE_PAGES_WORK, DRIVER(RXE),
	  .since = KERNEL_VERSION(6, 12, 122),
	  .until = KERNEL_VERSION(6, 13, 0) },

	/* A user MR's iova is the buffer's address, whatever the caller asks for. */
	{ RDMAREG_QUIRK_USER_MR_IGNORES_IOVA, DRIVER(SIW) },
	/*
	 * A user MR's page size is chosen for the buffer's address. With an iova that
	 * has another offset in so large a page, the device reaches the wrong bytes.
	 */
	{ RDMAREG_QUIRK_USER_MR_IGNORES_IOVA,
	  DRIVER(MLX4) | (RDMAREG_MLX5_PAGES_FIT_IOVA ? 0 : DRIVER(MLX5)) },
	/* A user MR's page table is one kmalloc(), which warns if it is too large. */
	{ RDMAREG_QUIRK_USER_MR_IN_ONE_KMALLOC, DRIVER(RXE) },
	/*
	 * A key is checked only when a transfer starts, and ib_dereg_mr() does not
	 * wait for transfers. So a transfer can use the pages after that call.
	 */
	{ RDMAREG_QUIRK_ACCESS_AFTER_DEREG, DRIVER(SIW) },
	/* ib_alloc_mr() turns relaxed ordering on, and REG_MR cannot turn it off. */
	{ RDMAREG_QUIRK_FAST_MR_IS_RELAXED, DRIVER(MLX5) },
	/* A large MR may get a page table of two levels, but REG_MR assumes one. */
	{ RDMAREG_QUIRK_FAST_MR_ONE_LEVEL, DRIVER(IRDMA) },
	/*
	 * ib_map_mr_sg() rounds the MR's page count up to a power of two, and
	 * can then write past the end of the MR's page array.
	 */
	{ RDMAREG_QUIRK_FAST_MR_POWER_OF_TWO, DRIVER(BNXT_RE) },
	/* There is no LOCAL_INV, and ib_map_mr_sg() sleeps. */
	{ RDMAREG_QUIRK_FAST_MR_SINGLE_USE, DRIVER(HNS) },
	/* ib_map_mr_sg() refuses more entries than the MR has pages; others stop short. */
	{ RDMAREG_QUIRK_MAP_REFUSES_LONG_LIST, DRIVER(SIW) },
	/*
	 * A peer's send-with-invalidate works whatever the key's low byte is,
	 * and even before the MR's REG_MR has run.
	 */
	{ RDMAREG_QUIRK_INVALIDATES_ANY_KEY, DRIVER(SIW) },
	/*
	 * ib_map_mr_sg() lists every CPU page of each large page, also those outside
	 * the MR's range, in one kmalloc() like that of a user MR.
	 */
	{ RDMAREG_QUIRK_SPLITS_LARGE_PAGES, DRIVER(RXE),
	  .since = KERNEL_VERSION(6, 2, 0) },
	/* Creating an object fails with EINVAL when the device has no more of them. */
	{ RDMAREG_QUIRK_EINVAL_WHEN_FULL, DRIVER(RXE) },

	/* The device answers a peer's atomics, but a kernel QP cannot post any. */
	{ RDMAREG_QUIRK_NO_KERNEL_ATOMICS, DRIVER(MLX5) },
	/*
	 * IB_EVENT_QP_ACCESS_ERR is raised before the NAK is sent. If the QP is put
	 * in error meanwhile, the peer never gets the NAK.
	 */
	{ RDMAREG_QUIRK_ACCESS_EVENT_BEFORE_NAK, DRIVER(RXE) },
	/* With a retry count of 7, a QP never gives up on a silent peer. */
	{ RDMAREG_QUIRK_ENDLESS_RETRY, DRIVER(RXE) },
	/* A packet that is being delivered can touch its QP after ib_destroy_qp(). */
	{ RDMAREG_QUIRK_DELIVERS_AFTER_DESTROY, DRIVER(RXE) },
	/* Packets are queued for a QP in the error state, though not in reset. */
	{ RDMAREG_QUIRK_RECEIVES_IN_ERROR, DRIVER(RXE),
	  .since = KERNEL_VERSION(6, 4, 0) },
	/*
	 * After a failed send, ib_mad makes QP1 ready again, and the driver loses its
	 * place in the send queue. A second MAD that was queued never completes.
	 */
	{ RDMAREG_QUIRK_LOSES_MADS, DRIVER(RXE),
	  .until = KERNEL_VERSION(6, 12, 0) },
	/*
	 * ib_query_port() asks the netdev for its speed. That takes the RTNL and, if
	 * the speed is unknown, logs a line with no rate limit.
	 */
	{ RDMAREG_QUIRK_QUERY_PORT_LOGS,
	  DRIVER(BNXT_RE) | DRIVER(CXGB4) | DRIVER(ERDMA) | DRIVER(HNS) |
		  DRIVER(IRDMA) | DRIVER(RXE) | DRIVER(SIW) },
	/* The port's MTU leaves 80 bytes for headers, where iboe_get_mtu() leaves 96. */
	{ RDMAREG_QUIRK_SHORT_HEADERS, DRIVER(RXE) },
	/*
	 * A later completion does not show that an unsignalled request is done. A
	 * write completes ahead of an earlier read, and the pages of an unsignalled
	 * write are lent to TCP, which may send them much later.
	 */
	{ RDMAREG_QUIRK_NEEDS_SIGNALLED_WRS, DRIVER(SIW) },
	/* After an orderly close, reads that await a response are never flushed. */
	{ RDMAREG_QUIRK_CLOSE_DOES_NOT_FLUSH, DRIVER(SIW) },
	/*
	 * While the connection closes, a post fails with ENOTCONN, and a write that is
	 * under way completes with IB_WC_LOC_QP_OP_ERR. Other drivers flush both.
	 */
	{ RDMAREG_QUIRK_CLOSE_LOOKS_LIKE_FAILURE, DRIVER(SIW) },
};

/*
 * If the drivers' version is unknown, a row that depends on the version applies only
 * if it describes a fault. That costs speed, where the other guess could cost data.
 */
static bool rdmareg_row_fits_version(const struct rdmareg_quirk_row *row)
{
	u32 version = RDMAREG_DRIVERS_VERSION;

	if (!version && (row->since || row->until))
		return !(row->flag & RDMAREG_OPTIONAL_PATHS);
	return version >= row->since && (!row->until || version < row->until);
}

u32 rdmareg_quirks_lookup(const struct ib_device *device)
{
	enum rdma_driver_id id = device->ops.driver_id;
	u64 driver = id < BITS_PER_LONG_LONG ? BIT_ULL(id) : 0;
	u32 quirks = 0;
	size_t i;

	for (i = 0; i < ARRAY_SIZE(rdmareg_quirk_rows); i++) {
		const struct rdmareg_quirk_row *row = &rdmareg_quirk_rows[i];

		if ((row->drivers & driver) && rdmareg_row_fits_version(row))
			quirks |= row->flag;
	}
	return quirks;
}
