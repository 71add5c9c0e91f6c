/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Keeping a driver from giving a buffer the rkey of its previous lease. */
#ifndef RDMAREG_CACHE_RKEY_REUSE_H
#define RDMAREG_CACHE_RKEY_REUSE_H

#include <infiniband/verbs.h>

#include "range.h"

#pragma GCC visibility push(hidden)

struct rkey_history;

bool driver_reuses_rkeys(struct ibv_pd *pd);
/* Returns NULL without memory. The caller frees the history with free(). */
struct rkey_history *rkey_history_new(void);
/* Call this before deregistering @mr, whose lease had the rights @access. */
void rkey_history_add(struct rkey_history *history, const struct ibv_mr *mr,
		      unsigned int access);
/* The same for every rkey of the window whose view (windows.h) is @view. */
void rkey_history_add_window(struct rkey_history *history,
			     const struct ibv_mr *view);
/* Like ibv_reg_mr(), but avoids the rkeys that @history has for these iovas. */
struct ibv_mr *reg_mr_with_new_rkey(struct rkey_history *history,
				    struct ibv_pd *pd,
				    const struct range *range);

#pragma GCC visibility pop

#endif
