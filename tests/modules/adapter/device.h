/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the parts of the imitated driver share. Cases use adapter.h. */
#ifndef ADAPTER_DEVICE_H
#define ADAPTER_DEVICE_H

#include "adapter.h"

static inline struct adapter *to_adapter(struct ib_device *device)
{
	return container_of(device, struct adapter, ibdev);
}

static inline bool adapter_has(const struct adapter *adapter,
			       enum adapter_habit habit)
{
	return adapter->model.habits & habit;
}

struct adapter_ah {
	struct ib_ah ibah;
	struct rdma_ah_attr attr;
};

/* Records a misuse of the driver, and returns -EINVAL. Any context. */
__printf(2, 3) int adapter_complain(struct adapter *adapter, const char *fmt,
				    ...);
/* Stands for a firmware command. It sleeps, and fails if the adapter has. */
int adapter_command(struct adapter *adapter, const char *verb);

extern const struct ib_device_ops adapter_mr_ops, adapter_qp_ops;

/* A work request, copied when it is posted. */
struct adapter_request {
	struct list_head node;
	struct ib_cqe *cqe;
	enum ib_wr_opcode opcode;
	bool signalled;
	u32 key;
	int access;
	u64 iova;
	u64 length;
};

/* Both are called with the adapter's lock held. */
int adapter_run_reg_mr(struct ib_pd *pd, const struct adapter_request *request);
int adapter_run_local_inv(struct ib_pd *pd, u32 key);

void adapter_free_mrs(struct adapter *adapter);

#endif
