// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The history of the rkeys that a cache over a PD has deregistered. No other lock
 * is taken, and no system call is made, under history->lock, which guards it.
 *
 * mlx5 gives the rkey of the MR that was deregistered last to the next MR of the
 * same size. If that MR is for the same buffer, the previous lease's peer has
 * access again. So the history records each old rkey with the iovas at which it
 * worked, and a registration at those iovas first takes up the old rkeys with
 * placeholder MRs.
 *
 * A placeholder counts against RLIMIT_MEMLOCK, so each old rkey is avoided only
 * once. For a domain's regions, the module does this (kernel/mr/dead-keys.c).
 */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "rkey-reuse.h"

#define VENDOR_RXE 0xffffff
#define VENDOR_SIW 0x626d74
#define HISTORY_SIZE 1024
/* The bits of a window's rkey that a bind changes. */
#define WINDOW_TAG 0xff
/* Added to a placeholder's iova, so that the previous peer's accesses miss it. */
#define PLACEHOLDER_OFFSET (UINT64_C(1) << 62)

struct old_rkey {
	uint64_t start;
	uint64_t end; /* 0 if this record is empty */
	uint32_t rkey;
	uint32_t any; /* the bits of the rkey that may have any value */
};

struct rkey_history {
	pthread_mutex_t lock;
	unsigned int added;
	struct old_rkey ring[HISTORY_SIZE];
};

struct placeholder {
	struct placeholder *next;
	struct ibv_mr *mr;
};

/* Only the software drivers are known to give each MR a new rkey. */
bool driver_reuses_rkeys(struct ibv_pd *pd)
{
	struct ibv_device_attr attr;

	return ibv_query_device(pd->context, &attr) ||
	       (attr.vendor_id != VENDOR_RXE && attr.vendor_id != VENDOR_SIW);
}

struct rkey_history *rkey_history_new(void)
{
	struct rkey_history *history = calloc(1, sizeof(*history));

	if (history)
		pthread_mutex_init(&history->lock, NULL);
	return history;
}

static void history_add(struct rkey_history *history, const struct ibv_mr *mr,
			uint64_t iova, uint32_t any)
{
	pthread_mutex_lock(&history->lock);
	history->ring[history->added++ % HISTORY_SIZE] =
		(struct old_rkey){ iova, iova + mr->length, mr->rkey, any };
	pthread_mutex_unlock(&history->lock);
}

void rkey_history_add(struct rkey_history *history, const struct ibv_mr *mr,
		      unsigned int access)
{
	struct range range = { .start = (uintptr_t)mr->addr, .access = access };

	history_add(history, mr, range_iova(&range), 0);
}

void rkey_history_add_window(struct rkey_history *history,
			     const struct ibv_mr *view)
{
	history_add(history, view, (uintptr_t)view->addr, WINDOW_TAG);
}

/*
 * Whether the rkey of @mr, or any rkey if @mr is NULL, used to work at the iovas
 * of @range. With @remove, the matching records are removed.
 */
static bool history_find(struct rkey_history *history, const struct ibv_mr *mr,
			 const struct range *range, bool remove)
{
	uint64_t start = range_iova(range), end = start + range_length(range);
	bool found = false;

	pthread_mutex_lock(&history->lock);
	for (int i = 0; i < HISTORY_SIZE; i++) {
		struct old_rkey *old = &history->ring[i];

		if ((mr && ((old->rkey ^ mr->rkey) & ~old->any)) ||
		    start >= old->end || old->start >= end)
			continue;
		found = true;
		if (remove)
			old->end = 0;
	}
	pthread_mutex_unlock(&history->lock);
	return found;
}

/*
 * Adds placeholders to @list until the driver offers an rkey that is not in the
 * history. The MR with that rkey is deregistered, so that the caller's MR gets
 * the rkey next. A placeholder has no remote read or write right. It keeps the
 * atomic right, because mlx5 may take the rkeys of such MRs from a separate
 * supply. Returns 0 or an errno.
 */
static int occupy_old_rkeys(struct rkey_history *history, struct ibv_pd *pd,
			    const struct range *range,
			    struct placeholder **list)
{
	unsigned int dropped = RDMAREG_ACCESS_ZERO_BASED |
			       RDMAREG_ACCESS_REMOTE_READ |
			       RDMAREG_ACCESS_REMOTE_WRITE;

	for (;;) {
		struct placeholder *placeholder;
		struct ibv_mr *mr;

		mr = ibv_reg_mr_iova2(pd, (void *)range->start,
				      range_length(range),
				      range_iova(range) + PLACEHOLDER_OFFSET,
				      range->access & ~dropped);
		if (!mr)
			return errno ?: EIO;
		if (!history_find(history, mr, range, true))
			return ibv_dereg_mr(mr);
		placeholder = malloc(sizeof(*placeholder));
		if (!placeholder) {
			rkey_history_add(history, mr, range->access);
			return ibv_dereg_mr(mr) ?: ENOMEM;
		}
		*placeholder = (struct placeholder){ *list, mr };
		*list = placeholder;
	}
}

struct ibv_mr *reg_mr_with_new_rkey(struct rkey_history *history,
				    struct ibv_pd *pd,
				    const struct range *range)
{
	struct placeholder *list = NULL;
	struct ibv_mr *mr = NULL;
	int err = 0;

	while (!mr && !err) {
		if (history_find(history, NULL, range, false))
			err = occupy_old_rkeys(history, pd, range, &list);
		if (err)
			break;
		mr = ibv_reg_mr_iova2(pd, (void *)range->start,
				      range_length(range), range_iova(range),
				      range->access);
		if (!mr) {
			err = errno ?: EIO;
		} else if (history_find(history, mr, range, false)) {
			/*
			 * Another thread has just freed an old rkey. Try again.
			 */
			err = ibv_dereg_mr(mr);
			mr = NULL;
		}
	}

	while (list) {
		struct placeholder *next = list->next;

		/* After a failure, the next try must avoid the old rkey too. */
		if (!mr)
			rkey_history_add(history, list->mr, range->access);
		ibv_dereg_mr(list->mr);
		free(list);
		list = next;
	}
	errno = err;
	return mr;
}
