/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_TRANSPORT_RXE_WATCHDOG_H
#define RDMAREG_TRANSPORT_RXE_WATCHDOG_H

#include "endpoint-types.h"

/* Sets ep->watchdog. */
int rdmareg_watchdog_create(struct rdmareg_endpoint *ep,
			    struct rdmareg_error *err);
/* Call this after the endpoint has stopped. It sleeps. */
void rdmareg_watchdog_destroy(struct rdmareg_watchdog *watchdog);

/* Call this under ep->lock, before a post to a QP that has no send outstanding. */
void rdmareg_watchdog_start(struct rdmareg_watchdog *watchdog);
/*
 * Call this under ep->lock when an operation finishes. Returns the status to report.
 * If the watchdog gave up on the peer, the first flush becomes IB_WC_RETRY_EXC_ERR.
 */
enum ib_wc_status rdmareg_watchdog_completed(struct rdmareg_watchdog *watchdog,
					     enum ib_wc_status status);

#endif
