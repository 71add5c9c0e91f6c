// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The windows are of type 1, because a type 2 window works only on the QP that
 * bound it. They are divided among "lanes", each with a lock and a QP of its own, so
 * that threads do not wait for each other. A lane's lock guards all of the lane. It is
 * held across system calls, and no lock but that of the rkey history is taken under it.
 *
 * Only 8 bits of a window's rkey change, and both a bind and an unbind advance them.
 * After 128 leases a window is therefore "spent". It stays allocated for
 * KEY_REST_LEASES more leases, so that the driver cannot give its other 24 bits to
 * the next window.
 */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "binder.h"
#include "cache-line.h"
#include "rkey-reuse.h"
#include "windows.h"

#define LANES 16
#define LEASES_PER_WINDOW 128

struct window {
	struct ibv_mr view; /* must come first */
	struct ibv_mw *mw;
	struct ibv_mr *parent; /* while it is bound */
	struct lane *lane;
	unsigned int leases;
	uint64_t spent_at; /* lane->leases at its last unbind */

	STAILQ_ENTRY(window) link;
};

STAILQ_HEAD(window_list, window);

struct lane {
	_Alignas(CACHE_LINE) pthread_mutex_t lock;
	int cancel_state; /* of the thread that holds the lock */
	struct binder binder;
	struct window_list idle;
	struct window_list spent; /* oldest first */
	uint64_t leases;
};

struct windows {
	struct ibv_pd *pd;
	struct rkey_history *old_rkeys;
	struct lane lanes[LANES];
};

bool device_has_windows(struct ibv_pd *pd)
{
	struct ibv_device_attr attr;

	/* An iWARP QP cannot connect to itself. */
	return pd->context->device->transport_type == IBV_TRANSPORT_IB &&
	       !ibv_query_device(pd->context, &attr) &&
	       (attr.device_cap_flags & IBV_DEVICE_MEM_WINDOW);
}

struct windows *windows_new(struct ibv_pd *pd, struct rkey_history *old_rkeys)
{
	struct windows *windows = aligned_alloc(CACHE_LINE, sizeof(*windows));

	if (!windows)
		return NULL;
	windows->pd = pd;
	windows->old_rkeys = old_rkeys;
	for (struct lane *lane = windows->lanes; lane < windows->lanes + LANES;
	     lane++)
		*lane = (struct lane){
			.lock = PTHREAD_MUTEX_INITIALIZER,
			.idle = STAILQ_HEAD_INITIALIZER(lane->idle),
			.spent = STAILQ_HEAD_INITIALIZER(lane->spent),
		};
	return windows;
}

/* Threads are given the lanes in turn, so a lone thread needs only one QP. */
static atomic_uint threads_seen;
static __thread unsigned int lane_number; /* from 1; 0 until it is given */

static struct lane *my_lane(struct windows *windows)
{
	if (!lane_number)
		lane_number = 1 + atomic_fetch_add(&threads_seen, 1) % LANES;
	return &windows->lanes[lane_number - 1];
}

/* Posting and waiting can reach cancellation points. */
static void lane_lock(struct lane *lane)
{
	pthread_mutex_lock(&lane->lock);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &lane->cancel_state);
}

static void lane_unlock(struct lane *lane)
{
	int state = lane->cancel_state;

	pthread_mutex_unlock(&lane->lock);
	pthread_setcancelstate(state, NULL);
}

static struct window *take_first(struct window_list *list)
{
	struct window *window = STAILQ_FIRST(list);

	if (window)
		STAILQ_REMOVE_HEAD(list, link);
	return window;
}

static int window_free(struct window *window)
{
	int err = ibv_dealloc_mw(window->mw);

	free(window);
	return err;
}

int window_discard(struct windows *windows, struct ibv_mr *view)
{
	/* The driver may give any of the window's rkeys to an MR. */
	if (windows->old_rkeys && view->length)
		rkey_history_add_window(windows->old_rkeys, view);
	return window_free((struct window *)view);
}

static bool lane_shrink(struct windows *windows, struct lane *lane)
{
	bool freed = lane->binder.qp;
	struct window *window;

	binder_close(&lane->binder);
	STAILQ_CONCAT(&lane->idle, &lane->spent);
	while ((window = take_first(&lane->idle))) {
		window_discard(windows, &window->view);
		freed = true;
	}
	return freed;
}

bool windows_shrink(struct windows *windows)
{
	bool freed = false;

	for (int i = 0; i < LANES; i++) {
		lane_lock(&windows->lanes[i]);
		freed |= lane_shrink(windows, &windows->lanes[i]);
		lane_unlock(&windows->lanes[i]);
	}
	return freed;
}

void windows_free(struct windows *windows)
{
	windows_shrink(windows);
	free(windows);
}

/* The window comes first, since some providers advertise windows but have none. */
static bool lane_prepare(struct windows *windows, struct lane *lane)
{
	if (STAILQ_EMPTY(&lane->idle)) {
		struct window *window = calloc(1, sizeof(*window));

		if (!window)
			return false;
		window->lane = lane;
		window->mw = ibv_alloc_mw(windows->pd, IBV_MW_TYPE_1);
		if (!window->mw) {
			free(window);
			return false;
		}
		STAILQ_INSERT_HEAD(&lane->idle, window, link);
	}
	return binder_make_ready(&lane->binder, windows->pd);
}

bool windows_prepare(struct windows *windows)
{
	struct lane *lane = my_lane(windows);
	bool ready;

	lane_lock(lane);
	ready = lane_prepare(windows, lane);
	lane_unlock(lane);
	return ready;
}

static bool lane_bind(struct lane *lane, struct window *window,
		      struct ibv_mr *parent, unsigned int access)
{
	if (!binder_bind(&lane->binder, window->mw, parent, parent->length,
			 access))
		return false;
	window->parent = parent;
	window->view = *parent;
	window->view.rkey = window->mw->rkey;
	window->leases++;
	lane->leases++;
	return true;
}

bool window_bind(struct windows *windows, struct ibv_mr *parent,
		 unsigned int access, struct ibv_mr **view)
{
	struct lane *lane = my_lane(windows);
	struct window *window = NULL;
	bool bound;

	lane_lock(lane);
	if (lane_prepare(windows, lane))
		window = take_first(&lane->idle);
	bound = window && lane_bind(lane, window, parent, access);
	lane_unlock(lane);
	*view = (struct ibv_mr *)window;
	return bound;
}

/* Takes an unbound window back, and frees a spent one that has rested long enough. */
static void lane_put(struct lane *lane, struct window *window)
{
	struct window *oldest = STAILQ_FIRST(&lane->spent);

	if (oldest && lane->leases - oldest->spent_at >= KEY_REST_LEASES)
		window_free(take_first(&lane->spent));
	if (window->leases < LEASES_PER_WINDOW) {
		STAILQ_INSERT_HEAD(&lane->idle, window, link);
	} else {
		window->spent_at = lane->leases;
		STAILQ_INSERT_TAIL(&lane->spent, window, link);
	}
}

bool window_unbind(struct ibv_mr *view)
{
	struct window *window = (struct window *)view;
	struct lane *lane = window->lane;
	bool unbound;

	lane_lock(lane);
	/* A bind of no bytes unbinds. rxe's provider needs an MR even then. */
	unbound = lane->binder.ready &&
		  binder_bind(&lane->binder, window->mw, window->parent, 0, 0);
	if (unbound)
		lane_put(lane, window);
	lane_unlock(lane);
	return unbound;
}
