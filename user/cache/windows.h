/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The memory windows of a cache over a PD. A bound window is known by its "view",
 * a copy of its parent MR that has the window's rkey. Any thread may call these,
 * and none records an error.
 */
#ifndef RDMAREG_CACHE_WINDOWS_H
#define RDMAREG_CACHE_WINDOWS_H

#include <stdbool.h>

#include <infiniband/verbs.h>

#pragma GCC visibility push(hidden)

/* A key that has ended is not given out again for at least this many leases. */
#define KEY_REST_LEASES 1024

struct rkey_history;
struct windows;

bool device_has_windows(struct ibv_pd *pd);
/* Makes nothing on the device yet. @old_rkeys may be NULL. NULL without memory. */
struct windows *windows_new(struct ibv_pd *pd, struct rkey_history *old_rkeys);
/* No window may be bound. */
void windows_free(struct windows *windows);
/* Frees the QPs and the unbound windows. Returns false if there was none. */
bool windows_shrink(struct windows *windows);
/* Makes the QP and the window that this thread's next bind needs, if it can. */
bool windows_prepare(struct windows *windows);

/*
 * Binds a window to all of @parent. If this returns false but sets *@view to a window,
 * window_discard() must follow.
 */
bool window_bind(struct windows *windows, struct ibv_mr *parent,
		 unsigned int access, struct ibv_mr **view);
/* If this returns false, the key may still work, and window_discard() must follow. */
bool window_unbind(struct ibv_mr *view);
/* Ends the key by deallocating the window. Returns 0 or an errno. */
int window_discard(struct windows *windows, struct ibv_mr *view);

#pragma GCC visibility pop

#endif
