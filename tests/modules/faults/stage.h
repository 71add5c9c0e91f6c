/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the cases of this module share. */
#ifndef STAGE_H
#define STAGE_H

#include "../queue.h"
#include "../state.h"
#include "flaky.h"

#define STAGE_PAGES 3
#define STAGE_DEPTH 4

/* A domain with nothing in it, memory to register, and a peer to reach that. */
struct stage {
	struct ktest *t;
	struct test_client *client;
	struct rdmareg_domain *domain;
	struct memory *mem; /* both pages and user memory */
	struct rdmareg_region_attr attr; /* its callback counts in released */
	struct rdmareg_span_attr span_attr; /* likewise */
	atomic_t released;
	struct loop loop;
	struct ib_sge *probe;
	u8 *probe_bytes;
	struct rdmareg_error err;
	void *context; /* the case's */
};

struct stage *stage_new(struct ktest *t);

/* The peer writes through a key, and the bytes arrive at @offset. */
void assert_key_works(struct stage *s, u64 iova, u32 rkey, size_t offset);
void assert_region_works(struct stage *s, struct rdmareg_region *region,
			 size_t offset);

/* Waits until the device holds what it did. */
void assert_census(struct ktest *t, struct flaky_census want);

#define REFUSE(...) \
	flaky_arm(&(struct flaky_plan){ .mode = FLAKY_ONE_VERB, __VA_ARGS__ })
#define REFUSE_ALL(...) \
	flaky_arm(&(struct flaky_plan){ .mode = FLAKY_NO_VERBS, __VA_ARGS__ })

/* From the first to the second, every allocation of this task fails. */
void starve(void);
void feed(struct ktest *t);

/* The far end of a conn, with a domain of its own and a thread that waits. */
struct far_end {
	struct rdmareg_domain *domain;
	struct rdmareg_listener *listener;
	struct rdmareg_sockaddr address; /* the listener's */
	struct task_struct *thread;
	struct completion done;
	struct rdmareg_conn *conn;
};

extern const struct rdmareg_endpoint_attr small_queues;

struct far_end *far_end_new(struct stage *s);
/* It accepts one request, or makes one; the listener serves either way. */
void far_end_accept(struct ktest *t, struct far_end *far);
void far_end_dial(struct ktest *t, struct far_end *far);
struct rdmareg_conn *far_end_conn(struct ktest *t, struct far_end *far);
/* Ends the wait or the conn, so that it can start again. */
void far_end_reset(struct ktest *t, struct far_end *far);
struct rdmareg_conn *far_end_connect(struct stage *s, struct far_end *far);

/* A call that can fail, for sweep(). Only the first two are needed. */
struct subject {
	/* Gives an object or an ERR_PTR(), and a cause in s->err. */
	void *(*call)(struct stage *s);
	/* Asserts that the object does its job. */
	void (*check)(struct stage *s, void *object);
	/* Runs with no memory. */
	void (*drop)(void *object);
	/* Around each call, and with no fault. */
	void (*before)(struct stage *s);
	void (*after)(struct stage *s);
	bool calls_no_verb;
	int releases; /* callbacks that one drop leads to */
};

/* Fails each allocation and each verb of a call in turn. */
void sweep(struct stage *s, const struct subject *subject);
#define SWEEP(s, ...) sweep(s, &(struct subject){ __VA_ARGS__ })

#endif
