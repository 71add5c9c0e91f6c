/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_BASE_WORKQUEUES_H
#define RDMAREG_BASE_WORKQUEUES_H

#include <linux/workqueue.h>

/* For work that may wait for a peer, such as a last put from atomic context. */
extern struct workqueue_struct *rdmareg_wq;
/*
 * For work that an I/O's completion waits for. It has WQ_MEM_RECLAIM, so it
 * makes progress when memory is short.
 */
extern struct workqueue_struct *rdmareg_io_wq;

int rdmareg_workqueues_init(void);
void rdmareg_workqueues_exit(void);

#endif
