// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Attach points: their names, their attributes, and their independence. */
#include "../queue.h"

/* Returns only the error, and withdraws the attach point if one was made. */
static long point_error(struct rdmareg_attach_point *point)
{
	if (!IS_ERR(point))
		rdmareg_unpublish(point);
	return PTR_ERR_OR_ZERO(point);
}

#define TRY_PUBLISH(name, attr) \
	point_error(rdmareg_publish(domain, name, attr, &err))

KTEST(an_attach_point_needs_a_plain_name_and_valid_attributes)
{
	static const char *const names[] = { NULL,   "",     "a b",    "a/b",
					     "a\nb", "a\"b", "caf\xe9" };
	struct rdmareg_span_attr attr = { .access = ACCESS_RW };
	struct rdmareg_domain *domain = domain_new(t);
	char longest[RDMAREG_NAME_MAX + 1] = {};
	struct rdmareg_error err = {};
	unsigned int i;

	ASSERT_EQ(TRY_PUBLISH("Disk-0_a.b:c", &attr), 0);
	memset(longest, 'x', RDMAREG_NAME_MAX - 1);
	ASSERT_EQ(TRY_PUBLISH(longest, &attr), 0);
	longest[RDMAREG_NAME_MAX - 1] = 'x';
	ASSERT_FAILS(TRY_PUBLISH(longest, &attr), EINVAL, BAD_NAME);

	ASSERT_FAILS(TRY_PUBLISH("a", NULL), EINVAL, MISSING_ARGUMENT);
	ASSERT_FAILS(TRY_PUBLISH("a", SPAN_ATTR(.release = drop_span)),
		     EOPNOTSUPP, RESERVED);
	ASSERT_FAILS(TRY_PUBLISH("a", SPAN_ATTR(.max_io = UINT_MAX)), EMSGSIZE,
		     TOO_LARGE);
	ASSERT_FAILS(TRY_PUBLISH("a",
				 SPAN_ATTR(.access =
						   RDMAREG_ACCESS_REMOTE_WRITE)),
		     EINVAL, NEEDS_LOCAL_WRITE);
	for (i = 0; i < ARRAY_SIZE(names); i++) {
		ktest_note(t, "name %u", i);
		ASSERT_FAILS(TRY_PUBLISH(names[i], &attr), EINVAL, BAD_NAME);
	}
}

KTEST(a_name_is_taken_for_every_client_until_it_is_unpublished)
{
	struct rdmareg_domain *owner = domain_new(t), *domain = domain_new(t);
	struct rdmareg_span_attr attr = { .access = ACCESS_RW };
	struct rdmareg_error err = {};
	char name[] = "disk0";
	void *point;

	point = ASSERT_PTR(rdmareg_publish(owner, name, &attr, NULL));
	ktest_defer(t, drop_attach_point, point);
	name[4] = '1';
	ASSERT_EQ(TRY_PUBLISH(name, &attr), 0);
	ASSERT_EQ(TRY_PUBLISH("disk", &attr), 0);
	ASSERT_FAILS(TRY_PUBLISH("disk0", &attr), EEXIST, NAME_TAKEN);
	ktest_undo(t, point);
	ASSERT_EQ(TRY_PUBLISH("disk0", &attr), 0);
}

/* A completion handler that holds up all later completions of its CQ. */
struct cq_stall {
	struct ib_cqe cqe;
	struct completion resume;
};

static void stall_cq(struct ib_cq *cq, struct ib_wc *wc)
{
	struct cq_stall *stall = container_of(wc->wr_cqe, typeof(*stall), cqe);

	wait_for_completion(&stall->resume);
}

static void resume_cq(void *arg)
{
	struct cq_stall *stall = arg;

	complete_all(&stall->resume);
}

KTEST(a_slow_attach_delays_no_other_attach_point)
{
	struct cq_stall *stall = ktest_alloc(t, sizeof(*stall));
	struct rdmareg_domain *slow = domain_new(t), *domain = domain_new(t);
	struct ib_qp *qp = loop_new(t, slow).initiator->qp;
	struct rdmareg_span_attr attr = { .access = ACCESS_RW, .qp = qp };
	struct ib_rdma_wr write = {
		.wr.opcode = IB_WR_RDMA_WRITE,
		.wr.send_flags = IB_SEND_SIGNALED,
		.wr.wr_cqe = &stall->cqe,
	};
	int objects = atomic_read(&qp->pd->usecnt);
	struct rdmareg_error err = {};

	ktest_defer(t, drop_attach_point,
		    ASSERT_PTR(rdmareg_publish(slow, "slow", &attr, NULL)));
	stall->cqe.done = stall_cq;
	init_completion(&stall->resume);
	ktest_defer(t, resume_cq, stall);
	ASSERT_EQ(ib_post_send(qp, &write.wr, NULL), 0);

	ktest_action_start(t, "attach-to-slow");
	/* The attach has locked its point by the time that it allocates an MR. */
	ASSERT_SOON(atomic_read(&qp->pd->usecnt) > objects);
	ASSERT_EQ(TRY_PUBLISH("other", SPAN_ATTR(.access = ACCESS_RW)), 0);
	ASSERT(!ktest_action_ends(t, 0));

	/* The action fails if its registration has timed out by now. */
	resume_cq(stall);
	ktest_action_finish(t);
}
