/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_TRANSPORT_RXE_DESTROY_QP_H
#define RDMAREG_TRANSPORT_RXE_DESTROY_QP_H

#include <linux/rdmareg.h>

/*
 * Creates the workqueue that rdmareg_rxe_stop_delivery() needs, unless it exists.
 * Call this before making the QP, because destroying a QP must not need memory.
 */
int rdmareg_rxe_workqueue_create(struct rdmareg_error *err);
/* Call this when the module is unloaded. */
void rdmareg_rxe_workqueue_destroy(void);

/*
 * Waits until no CPU is delivering a packet to @qp, which is drained and about to be
 * destroyed. It sleeps, and may leave the QP in the reset state.
 * Documentation/driver-faults.rst lists the cases that it does not cover.
 */
void rdmareg_rxe_stop_delivery(const struct rdmareg_domain *domain,
			       struct ib_qp *qp);

#endif
