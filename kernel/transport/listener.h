/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_TRANSPORT_LISTENER_H
#define RDMAREG_TRANSPORT_LISTENER_H

#include "../base/wait.h"
#include "cm-addr.h"

/* A peer's request to connect. */
struct rdmareg_request {
	struct rdma_cm_id *id;
	/*
	 * As rdma_cm reports them, from our side: how many reads and atomics the peer
	 * would issue at once, and how many of ours it would handle at once.
	 */
	u8 responder_resources;
	u8 initiator_depth;
};

/*
 * Waits for the oldest request on @domain's device, and gives its id to the caller.
 * The id has had no event since the request. Later ones go to @handler, with @context.
 */
int rdmareg_listener_take(struct rdmareg_listener *listener,
			  struct rdmareg_domain *domain,
			  rdma_cm_event_handler handler, void *context,
			  struct rdmareg_request *request,
			  struct rdmareg_timeout *timeout,
			  struct rdmareg_error *err);

void rdmareg_listener_get(struct rdmareg_listener *listener);
/* This call sleeps. The last put shuts the listener down. */
void rdmareg_listener_put(struct rdmareg_listener *listener);

/* These take no lock. */
u8 rdmareg_listener_tos(const struct rdmareg_listener *listener);
u32 rdmareg_listener_events(const struct rdmareg_listener *listener);
bool rdmareg_listener_removed(const struct rdmareg_listener *listener);

#endif
