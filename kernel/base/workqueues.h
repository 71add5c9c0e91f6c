/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_BASE_WORKQUEUES_H
#define RDMAREG_BASE_WORKQUEUES_H

#include <linux/workqueue.h>

/* For work that may wait for a peer, such as a last put from atomic context. */
extern struct workqueue_struct *rdmareg_wq;
/* For work that an I/O's completion waits for. It runs without free memory. */
extern struct workqueue_struct *rdmareg_io_wq;

int rdmareg_workqueues_init(void);
void rdmareg_workqueues_exit(void);

#endif
