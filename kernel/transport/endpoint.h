/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What a conn and a dgram share: a QP, its two queues, and the way it ends.
 *
 * An endpoint first "ends", in any context, and then takes no new work. It is
 * then "stopped", by a worker or by a shutdown: the QP is put in error and every
 * operation completes. Only then do waits fail. The last put frees the QP.
 *
 * Lock order: stop_lock, rdma_cm's handler lock, send.post_lock, lock. The
 * locks that are held while user memory is touched (send.submit_lock,
 * send.reap_lock and receive.take_lock) come outside the last two, and are not
 * needed to end, stop or close an endpoint.
 */
#ifndef RDMAREG_TRANSPORT_ENDPOINT_H
#define RDMAREG_TRANSPORT_ENDPOINT_H

#include <linux/sizes.h>
#include <linux/workqueue.h>

#include "../base/domain.h"
#include "../base/wait.h"
#include "backoff.h"
#include "receive.h"
#include "send.h"
#include "watchdog.h"

#define RDMAREG_MAX_MESSAGE SZ_4K

struct rdmareg_endpoint_ops {
	enum rdmareg_type type;
	/* Tells the peer, or lets the last sends leave. Under stop_lock. */
	void (*hang_up)(struct rdmareg_endpoint *ep);
	/*
	 * Frees the QP, if there is one, and all else that can raise events.
	 * Returns the error of a driver that refuses to destroy the QP.
	 */
	int (*destroy_qp)(struct rdmareg_endpoint *ep);
};

/* The first member of a kmalloc()ed object, which the last put frees. */
struct rdmareg_endpoint {
	const struct rdmareg_endpoint_ops *ops;
	struct rdmareg_domain *domain;
	refcount_t refs;
	struct rdmareg_member member;
	struct rdmareg_charge charge;
	struct ib_cq *cq;

	/* Fixed once the endpoint is published. */
	struct ib_qp *qp;
	struct rdmareg_sockaddr local;
	struct rdmareg_sockaddr peer;
	u32 port;
	u32 qkey;
	u32 max_message;
	u32 max_transfer;
	unsigned long opcodes; /* RDMAREG_OP_BIT() */
	bool iwarp;

	spinlock_t lock; /* guards these three; interrupt-safe */
	enum rdmareg_cause ended;
	bool stopped; /* written under stop_lock too */
	struct rdmareg_notify notify;

	struct mutex stop_lock; /* also held while the QP is set up */
	struct work_struct stop_work;
	wait_queue_head_t drain_wait;

	struct rdmareg_send_queue send;
	struct rdmareg_receive_queue receive;
	struct rdmareg_backoff backoff;
	struct rdmareg_watchdog watchdog;
};

static inline bool rdmareg_endpoint_is_dgram(const struct rdmareg_endpoint *ep)
{
	return ep->ops->type == RDMAREG_TYPE_DGRAM;
}

/*
 * Makes an object of @size bytes that starts with an endpoint, which has all
 * but its QP. Messages may have at most @max_message bytes.
 */
void *rdmareg_endpoint_create(size_t size,
			      const struct rdmareg_endpoint_ops *ops,
			      struct rdmareg_domain *domain,
			      const struct rdmareg_endpoint_attr *attr,
			      u32 max_message, struct rdmareg_error *err);
/* Describes the QP to make. Its context is the endpoint. */
void rdmareg_endpoint_qp_attr(struct rdmareg_endpoint *ep,
			      struct ib_qp_init_attr *attr);
void rdmareg_endpoint_qp_event(struct ib_event *event, void *context);
int rdmareg_endpoint_publish(struct rdmareg_endpoint *ep,
			     struct rdmareg_error *err);

static inline void rdmareg_endpoint_get(struct rdmareg_endpoint *ep)
{
	refcount_inc(&ep->refs);
}

/* These sleep. After close, the owner is not notified; destroy also puts. */
void rdmareg_endpoint_shutdown(struct rdmareg_endpoint *ep);
void rdmareg_endpoint_close(struct rdmareg_endpoint *ep);
void rdmareg_endpoint_put(struct rdmareg_endpoint *ep);
void rdmareg_endpoint_destroy(struct rdmareg_endpoint *ep);

/* Any context. The first cause that says more than "ended" stays. */
void rdmareg_endpoint_end(struct rdmareg_endpoint *ep,
			  enum rdmareg_cause cause);
void rdmareg_endpoint_end_locked(struct rdmareg_endpoint *ep,
				 enum rdmareg_cause cause);
/* Tells that a completion or message has arrived. Under the lock. */
void rdmareg_endpoint_notify(struct rdmareg_endpoint *ep);
/* The cause that goes with a failed completion. */
enum rdmareg_cause rdmareg_status_cause(enum ib_wc_status status);
/* The cause that goes with a post that gave @ret. */
enum rdmareg_cause rdmareg_post_cause(int ret);
/* The failure of a call on an endpoint that has ended. */
int rdmareg_endpoint_fail(const struct rdmareg_endpoint *ep,
			  struct rdmareg_error *err);

/*
 * As rdmareg_wait(), until @has(@ep, @count), which runs under the lock. It
 * also fails once the endpoint has ended and nothing more can arrive.
 */
int rdmareg_endpoint_wait(struct rdmareg_endpoint *ep, wait_queue_head_t *wq,
			  bool (*has)(struct rdmareg_endpoint *ep,
				      unsigned int count),
			  unsigned int count, struct rdmareg_timeout *timeout,
			  struct rdmareg_error *err);
/* Gives the device some time to finish the sends that it has. */
void rdmareg_endpoint_linger(struct rdmareg_endpoint *ep, unsigned int ms);

/* These take no lock. */
u32 rdmareg_endpoint_events(struct rdmareg_endpoint *ep);
void rdmareg_endpoint_query(struct rdmareg_endpoint *ep,
			    struct rdmareg_endpoint_info *info);

#endif
