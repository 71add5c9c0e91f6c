// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The habits of adapters that only a conn meets, on rxe in disguise. */
#include "../disguise.h"

struct link {
	struct rdmareg_domain *domain;
	struct rdmareg_listener *listener;
	struct rdmareg_conn *near, *far;
	struct completion requested;
	int far_reads; /* if not 0, how many the accepting side can issue */
};

static void note_request(void *link)
{
	complete(&((struct link *)link)->requested);
}

static long connect_job(void *arg)
{
	struct rdmareg_endpoint_info info;
	struct link *link = arg;

	rdmareg_listener_query(link->listener, &info);
	return (long)rdmareg_conn_connect(link->domain,
					  (struct sockaddr *)&info.local, NULL,
					  WAIT, NULL);
}

static struct link *link_prepare(struct ktest *t)
{
	struct link *link = ktest_alloc(t, sizeof(*link));
	struct test_client *client = client_register(t, client_new(t));

	disguise_begin(t, ASSERT_PTR(client->device));
	link->domain = domain_of(t, client);
	return link;
}

static struct link *link_connect(struct ktest *t, struct link *link)
{
	struct rdmareg_listener_attr attr = { .notify = { note_request,
							  link } };
	struct ktest_job *connect;

	init_completion(&link->requested);
	link->listener = listener_new(t, &attr);
	connect = ktest_job_start(t, connect_job, link);
	/* By then the peer has asked for as many reads as rxe allows. */
	ASSERT(ktest_wait(&link->requested, WAIT));
	if (link->far_reads)
		disguise_limit_reads(link->far_reads);
	link->far = KEEP(conn, rdmareg_conn_accept(link->domain, link->listener,
						   NULL, WAIT, NULL));
	link->near = KEEP(conn, (void *)ktest_job_result(t, connect));
	return link;
}

KTEST(mlx5_posts_no_atomics)
{
	struct link *link = link_connect(t, link_prepare(t));
	struct rdmareg_op op = { .opcode = RDMAREG_OP_FETCH_ADD };
	struct rdmareg_error err;

	disguise_as_mlx5(t, link->domain);
	ASSERT_FAILS(rdmareg_conn_submit(link->near, &op, 1, &err), EOPNOTSUPP,
		     NO_ATOMICS);
	op.opcode = RDMAREG_OP_COMPARE_SWAP;
	ASSERT_FAILS(rdmareg_conn_submit(link->near, &op, 1, &err), EOPNOTSUPP,
		     NO_ATOMICS);
	/* A peer may still use them on our memory. */
	region_over(t, link->domain, memory_user(t, 1), ACCESS_ALL);
}

KTEST(bnxt_re_accepts_no_more_reads_than_it_issues)
{
	struct link *link = link_prepare(t);
	struct ib_qp_init_attr init;
	struct ib_qp_attr attr;

	link->far_reads = 4;
	link_connect(t, link);
	ASSERT_EQ(ib_query_qp(rdmareg_conn_qp(link->far), &attr,
			      IB_QP_MAX_DEST_RD_ATOMIC, &init),
		  0);
	ASSERT_EQ(attr.max_dest_rd_atomic, 4);
}

KTEST(ending_a_conn_does_no_reclaim_io)
{
	struct link *link = link_connect(t, link_prepare(t));
	const char *verb;

	disguise_take_commands(&verb);
	rdmareg_conn_shutdown(link->near);
	ktest_undo(t, link->near);
	ktest_undo(t, link->far);
	ASSERT(disguise_take_commands(&verb) >= 6);
	ktest_assert(t, !verb, KTEST_HERE, "%s() may do I/O", verb);
}

/* Gives the lkey of a region that is put again at once. */
static u32 register_once(struct ktest *t, struct link *link, struct memory *mem,
			 const struct rdmareg_region_attr *attr)
{
	struct rdmareg_region *region =
		ASSERT_PTR(rdmareg_region_create_user(link->domain, mem->user,
						      mem->size, attr, NULL));
	u32 lkey = rdmareg_region_lkey(region);

	rdmareg_region_put(region);
	return lkey;
}

/* The answer to the READ would land in the new region. */
static void revoke_under_a_read(struct ktest *t, unsigned int access,
				int others)
{
	struct link *link = link_connect(t, link_prepare(t));
	struct memory *mem = memory_user(t, 1);
	struct rdmareg_op op = { .opcode = RDMAREG_OP_READ, .length = 100 };
	struct rdmareg_region_attr elsewhere = {
		.access = ACCESS_RW,
		.flags = RDMAREG_REGION_CREATE_IOVA,
	};
	u32 lkey;
	int i;

	disguise_as_mlx5(t, link->domain);
	op.region = region_over(t, link->domain, mem, access);
	lkey = rdmareg_region_lkey(op.region);
	disguise_hold_read(t);
	ASSERT_EQ(rdmareg_conn_submit(link->near, &op, 1, NULL), 0);
	ASSERT_EQ(rdmareg_region_revoke(op.region, NULL), 0);
	ktest_undo(t, op.region);

	for (i = 0; i < 12; i++)
		ASSERT(register_once(t, link, mem, RIGHTS(access)) != lkey);
	for (i = 0; i < others; i++) {
		elsewhere.iova = (i + 1) * PAGE_SIZE;
		register_once(t, link, mem, &elsewhere);
	}
	/* Holding these brings every key that was freed to the top. */
	for (i = 0; i < 12; i++)
		ASSERT(rdmareg_region_lkey(region_over(t, link->domain, mem,
						       access)) != lkey);
}

KTEST(the_lkey_of_an_unfinished_read_does_not_return)
{
	revoke_under_a_read(t, RDMAREG_ACCESS_LOCAL_WRITE, 0);
}

KTEST(the_lkey_of_an_unfinished_read_outlasts_1024_dead_keys)
{
	revoke_under_a_read(t, ACCESS_RW, 1100);
}
