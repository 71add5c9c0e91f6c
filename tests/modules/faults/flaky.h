/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Making a task's allocations, or its calls to the RDMA driver, fail. */
#ifndef FLAKY_H
#define FLAKY_H

#include <linux/ioctl.h>

/* Calls count from 1. Copies to and from user memory count as allocations. */
enum flaky_mode {
	FLAKY_ONE_ALLOCATION,
	/* The nth and all after it; all, if that is 0. Later copies work. */
	FLAKY_NO_MEMORY,
	/* Each work request of a post counts as a call. */
	FLAKY_ONE_VERB,
	/* The nth and all after it. */
	FLAKY_NO_VERBS,
	/* Whoever removes the device has no memory until our last PD is gone. */
	FLAKY_REMOVAL,
};

/* What rdmareg and its test modules hold of the device. */
struct flaky_census {
	int pds, mrs, cqs, qps, ahs;
	int private_qps; /* those of @qps that have no context, as a private QP has none */
};

/* The first two touch no user memory, so they cannot themselves fail. */
#define FLAKY_PATH "/sys/kernel/debug/rdmareg_flaky/control"
#define FLAKY_IOC_ARM(mode) _IO('f', 0xf0 + (mode)) /* takes n */
#define FLAKY_IOC_DISARM _IO('f', 0xe0) /* gives the faults since arming */
#define FLAKY_IOC_CENSUS _IOR('f', 0xe1, struct flaky_census)

#ifdef __KERNEL__

#include <rdma/ib_verbs.h>

enum flaky_verb {
	FLAKY_ALLOC_PD = BIT(0),
	FLAKY_GET_DMA_MR = BIT(1),
	FLAKY_ALLOC_MR = BIT(2),
	FLAKY_REG_USER_MR = BIT(3),
	FLAKY_MAP_MR_SG = BIT(4),
	FLAKY_CREATE_CQ = BIT(5),
	FLAKY_CREATE_QP = BIT(6),
	FLAKY_MODIFY_QP = BIT(7),
	FLAKY_POST_SEND = BIT(8),
	FLAKY_POST_RECV = BIT(9),
	FLAKY_CREATE_AH = BIT(10),
	FLAKY_QUERY_PORT = BIT(11),
	/* These two undo things, and fail only if they are named. */
	FLAKY_DEREG_MR = BIT(12),
	FLAKY_FLUSH_QP = BIT(13),
};

/* As the error of FLAKY_MAP_MR_SG: report one entry too few. */
#define FLAKY_SHORT 1

struct flaky_plan {
	enum flaky_mode mode;
	unsigned int nth;
	/* The rest is for verbs. */
	unsigned int verbs; /* those that count; 0 for the usual ones */
	int error; /* 0 for -EIO */
	struct ib_pd *pd; /* other tasks' calls in this PD count too */
	/* What a post takes stays with the device until well after a flush. */
	bool stall;
	/* That post takes all, and yet fails, naming no request. */
	bool blames_none;
	/* A post runs this after passing on what it takes, and before it fails. */
	void (*before_refusal)(void *context);
	/* The call runs this first, and then does not fail. */
	void (*interlude)(void *context);
	void *context;
};

/* There is one plan at a time, for the task that arms it. */
void flaky_arm(const struct flaky_plan *plan);
/* Both give the faults since arming; FLAKY_NO_MEMORY counts only its first. */
unsigned int flaky_disarm(void);
unsigned int flaky_faults(void);

struct flaky_census flaky_census(void);
bool flaky_is_stalled(void);

/* The key that the driver gave the last MR that it allocated. */
u32 flaky_last_key(void);
/* Deregisters the MRs that were given up on, and tells how many. */
unsigned int flaky_mop_up(void);

#endif /* __KERNEL__ */
#endif
