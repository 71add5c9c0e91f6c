/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * An RDMA device with no wire, which imitates the driver of a real adapter.
 *
 * Only the habits that rdmareg depends on are imitated, as they were read in
 * the drivers of Linux 6.1 and 6.12. Where a real driver would crash or corrupt
 * memory, this one refuses and records a complaint. It uses virtual DMA, and
 * offers no MADs and no connection manager, so rdma_cm passes it by.
 */
#ifndef ADAPTER_H
#define ADAPTER_H

#include <rdma/ib_verbs.h>

#define ADAPTER_NAME "adapter0"
#define ADAPTER_LID 0x2a

enum adapter_habit {
	/* The driver can register user memory for a kernel caller. */
	ADAPTER_USER_MR = BIT(0),
	/* A user MR gets the key that was freed last in its size class. */
	ADAPTER_CACHES_KEYS = BIT(1),
	/* A user MR without a remote right has rkey 0. */
	ADAPTER_HIDES_RKEY = BIT(2),
	ADAPTER_ON_DEMAND = BIT(3),
	ADAPTER_ATOMICS = BIT(4),
	/* REG_MR misreads the page table of an MR of more than 512 pages. */
	ADAPTER_FLAT_512 = BIT(5),
	/* ib_map_mr_sg() fills an MR up to the next power of two. */
	ADAPTER_OVERFILLS = BIT(6),
	ADAPTER_MAP_SLEEPS = BIT(7),
	ADAPTER_NO_LOCAL_INV = BIT(8),
	ADAPTER_NO_ALLOC_MR = BIT(9),
	/* It has IB_MR_TYPE_SG_GAPS. */
	ADAPTER_GAPS = BIT(10),
};

struct adapter_model {
	const char *name;
	enum rdma_driver_id driver_id;
	u32 port_caps; /* RDMA_CORE_CAP_* */
	unsigned int habits;
	u32 fast_pages; /* 0 if it does not advertise fast registration */
	u64 page_sizes;
	u64 max_mr_size; /* 0 for no limit */
	u32 max_mr; /* 0 for plenty */
	int full_error; /* what an MR beyond max_mr gives; 0 for -ENOMEM */
};

extern const struct adapter_model adapter_mlx5, adapter_mlx5_ib, adapter_irdma,
	adapter_irdma_iwarp, adapter_irdma_small_pages, adapter_bnxt_re,
	adapter_hns, adapter_hip08, adapter_unknown;

/* A key that must not become valid for any byte of a range. */
struct adapter_ban {
	u32 key;
	u64 iova;
	u64 length;
};

#define ADAPTER_SIZE_CLASSES 33

struct adapter {
	struct ib_device ibdev;
	struct adapter_model model;

	/* A case may set these while no verb runs. */
	enum ib_mtu mtu;
	const struct adapter_ban *bans;
	unsigned int nbans;
	/* The adapter fails for good when it is given the next work request. */
	bool fail_at_post;
	/* The next REG_MR or LOCAL_INV completes with IB_WC_MW_BIND_ERR. */
	bool reject_request;
	/* So many posts find the send queue full, as if a flush took its time. */
	unsigned int post_refusals;
	/* So many deregistrations give -EBUSY, and then they work again. */
	unsigned int dereg_refusals;
	/* The next post calls this before it returns, and fails if this does. */
	int (*after_post)(void *context);
	void *after_post_context;

	/* A case may read these. */
	atomic_t pds, mrs, cqs, qps, ahs;
	atomic_t stuck; /* send requests that a failed adapter has not run */
	u32 largest_mr; /* the most pages that ib_alloc_mr() was asked for */
	u64 last_page_size; /* of the last REG_MR that ran */
	struct ib_qp_attr last_rtr; /* of the last RC QP that was connected */
	struct rdma_ah_attr last_sent; /* the path of the last datagram */
	char complaint[128]; /* the first one */

	/* The rest is private. The lock also guards all MRs, QPs and CQs. */
	spinlock_t lock;
	bool failed;
	unsigned int commands;
	const char *outside_noio;
	struct ida indexes;
	struct xarray keys; /* MRs by index */
	struct list_head cached_keys[ADAPTER_SIZE_CLASSES];
	atomic_t key_byte, next_qpn;
	struct list_head qp_list;
};

/* Registers a device. An Ethernet port takes its GIDs from @netdev. */
struct adapter *adapter_add(const struct adapter_model *model,
			    struct net_device *netdev);
/* After ib_unregister_device(). This also frees the MRs that are left. */
void adapter_free(struct adapter *adapter);

/*
 * From now on every firmware command gives -EBUSY, and no work request is run
 * or flushed. Destroying a PD, QP, CQ or AH still works. This is irdma after it
 * has asked for a reset.
 */
void adapter_fail(struct adapter *adapter);
/* Runs the requests that a failed adapter has left on QPs that still exist. */
void adapter_complete_late(struct adapter *adapter);

/*
 * Counts the verbs that may sleep since the last call. @outside_noio names the
 * first of them whose caller was not in a NOIO scope, or is set to NULL.
 */
unsigned int adapter_take_commands(struct adapter *adapter,
				   const char **outside_noio);

/* Makes an RC QP ready to send, as a connection manager would. */
void adapter_connect(struct ib_qp *qp);
/* Reports an asynchronous event to the owner of a QP. */
void adapter_qp_event(struct adapter *adapter, u32 qpn,
		      enum ib_event_type type);

/*
 * Acts as a peer that is connected to a QP of @pd. @right is
 * IB_ACCESS_REMOTE_READ or IB_ACCESS_REMOTE_WRITE. An on-demand MR can be
 * reached only from the address space that registered it.
 */
enum ib_wc_status adapter_peer(struct ib_pd *pd, int right, u32 rkey, u64 iova,
			       void *buf, size_t length);
/* The same peer invalidates a key, as with a SEND_WITH_INV. */
void adapter_peer_invalidate(struct ib_pd *pd, u32 rkey);

#endif
