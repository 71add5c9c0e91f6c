// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/kthread.h>
#include <linux/sched/task.h>

#include "stage.h"

const struct rdmareg_endpoint_attr small_queues = {
	.queue = { .depth = STAGE_DEPTH, .receive_depth = 2 },
};

static void count_release(void *stage)
{
	atomic_inc(&((struct stage *)stage)->released);
}

struct stage *stage_new(struct ktest *t)
{
	struct stage *s = ktest_alloc(t, sizeof(*s));

	s->t = t;
	s->mem = memory_user(t, STAGE_PAGES);
	s->client = client_register(t, client_new(t));
	s->domain = domain_of(t, s->client);
	s->attr = (struct rdmareg_region_attr){
		.access = ACCESS_RW,
		.release = count_release,
		.context = s,
	};
	s->span_attr = (struct rdmareg_span_attr){
		.access = ACCESS_RW,
		.release = count_release,
		.context = s,
	};
	s->probe_bytes = ktest_alloc(t, PROBE_BYTES);
	s->probe = raw_sge(t, s->domain, s->probe_bytes, PROBE_BYTES);
	s->loop = loop_new(t, s->domain);
	return s;
}

void assert_key_works(struct stage *s, u64 iova, u32 rkey, size_t offset)
{
	struct ktest *t = s->t;
	struct ib_rdma_wr wr = {
		.wr.opcode = IB_WR_RDMA_WRITE,
		.wr.sg_list = s->probe,
		.wr.num_sge = 1,
		.remote_addr = iova,
		.rkey = rkey,
	};

	fill_pattern(s->probe_bytes, PROBE_BYTES);
	ASSERT_EQ(raw_send(t, s->loop.initiator, &wr.wr), IB_WC_SUCCESS);
	ASSERT_BYTES(s->mem->bytes + offset, s->probe_bytes, PROBE_BYTES);
}

void assert_region_works(struct stage *s, struct rdmareg_region *region,
			 size_t offset)
{
	assert_key_works(s, rdmareg_region_iova(region),
			 rdmareg_region_rkey(region), offset);
}

void assert_census(struct ktest *t, struct flaky_census want)
{
	ASSERT_SOON(flaky_census().mrs == want.mrs);
	ASSERT_SOON(flaky_census().ahs == want.ahs);
	ASSERT_SOON(flaky_census().qps == want.qps);
	ASSERT_SOON(flaky_census().cqs == want.cqs);
	ASSERT_SOON(flaky_census().pds == want.pds);
}

void starve(void)
{
	flaky_arm(&(struct flaky_plan){ .mode = FLAKY_NO_MEMORY });
}

void feed(struct ktest *t)
{
	struct page *page = alloc_page(GFP_KERNEL);
	void *bytes = kmalloc(1, GFP_KERNEL);
	bool was_starved = !page && !bytes;

	flaky_disarm();
	kfree(bytes);
	if (page)
		__free_page(page);
	ASSERT_EQ(was_starved, IS_ENABLED(CONFIG_FAULT_INJECTION));
}

/* Stopping a thread interrupts its wait. */
static void far_end_stop(void *arg)
{
	struct far_end *far = arg;

	if (far->thread)
		kthread_stop_put(far->thread);
	if (!IS_ERR(far->conn))
		rdmareg_conn_destroy(far->conn);
	far->thread = NULL;
	far->conn = NULL;
}

struct far_end *far_end_new(struct stage *s)
{
	struct ktest *t = s->t;
	struct far_end *far = ktest_alloc(t, sizeof(*far));
	struct rdmareg_endpoint_info info;

	far->domain = domain_of(t, s->client);
	far->listener = listener_new(t, NULL);
	rdmareg_listener_query(far->listener, &info);
	far->address = info.local;
	return ktest_defer(t, far_end_stop, far);
}

static int accept_thread(void *arg)
{
	struct far_end *far = arg;

	far->conn = rdmareg_conn_accept(far->domain, far->listener,
					&small_queues, -1, NULL);
	kthread_complete_and_exit(&far->done, 0);
}

static int dial_thread(void *arg)
{
	struct far_end *far = arg;

	far->conn = rdmareg_conn_connect(far->domain,
					 (struct sockaddr *)&far->address,
					 &small_queues, -1, NULL);
	kthread_complete_and_exit(&far->done, 0);
}

static void far_end_start(struct ktest *t, struct far_end *far,
			  int (*fn)(void *arg))
{
	init_completion(&far->done);
	far->thread = ASSERT_PTR(kthread_create(fn, far, "far-end"));
	wake_up_process(get_task_struct(far->thread));
}

static unsigned int requests(struct far_end *far)
{
	struct rdmareg_endpoint_info info;

	rdmareg_listener_query(far->listener, &info);
	return info.pending;
}

void far_end_accept(struct ktest *t, struct far_end *far)
{
	far_end_start(t, far, accept_thread);
}

void far_end_dial(struct ktest *t, struct far_end *far)
{
	far_end_start(t, far, dial_thread);
	ASSERT_SOON(requests(far));
}

struct rdmareg_conn *far_end_conn(struct ktest *t, struct far_end *far)
{
	ASSERT(ktest_wait(&far->done, KTEST_PATIENCE_MS));
	return ASSERT_PTR(far->conn);
}

void far_end_reset(struct ktest *t, struct far_end *far)
{
	far_end_stop(far);
	ASSERT_SOON(!requests(far));
}

struct rdmareg_conn *far_end_connect(struct stage *s, struct far_end *far)
{
	return rdmareg_conn_connect(s->domain, (struct sockaddr *)&far->address,
				    &small_queues, KTEST_PATIENCE_MS, &s->err);
}
