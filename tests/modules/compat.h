/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The differences between kernels that matter only to the test modules. */
#ifndef TESTS_COMPAT_H
#define TESTS_COMPAT_H

#include <linux/kthread.h>
#include <linux/rcupdate.h>

#include "../../kernel/compat/compat.h"

#if !RDMAREG_HAS_KTHREAD_COMPLETE_AND_EXIT
#define kthread_complete_and_exit complete_and_exit
#endif

static inline bool is_pinned(struct page *page)
{
#if RDMAREG_HAS_FOLIO_MAYBE_DMA_PINNED
	return folio_maybe_dma_pinned(page_folio(page));
#else
	return page_maybe_dma_pinned(page);
#endif
}

/* It advances by the same step with each expedited grace period. */
#if RDMAREG_HAS_RCU_FULL_STATE
static inline unsigned long grace_clock(void)
{
	struct rcu_gp_oldstate state;

	get_state_synchronize_rcu_full(&state);
	return state.rgos_exp;
}
#else
/* The kernel exports this for rcutorture, but declares it in a private header. */
unsigned long rcu_exp_batches_completed(void);
#define grace_clock rcu_exp_batches_completed
#endif

#endif
