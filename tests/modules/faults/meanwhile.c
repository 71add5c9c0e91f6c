// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What else can go on in the middle of a call. */
#include <rdma/ib_addr.h>

#include "stage.h"

struct ambush {
	struct stage *stage;
	struct rdmareg_region *early[2];
	struct rdmareg_region *obstacle; /* a revocation waits for its MR */
	struct ktest_job *revocation;
};

static long revoke_domain_job(void *domain)
{
	return rdmareg_domain_revoke(domain, NULL);
}

/* Leaves a revocation held up, with two free ids behind it. */
static void spring(void *context)
{
	struct ambush *ambush = context;
	struct ktest *t = ambush->stage->t;

	ktest_undo(t, ambush->early[0]);
	ktest_undo(t, ambush->early[1]);
	ambush->revocation = ktest_job_start(t, revoke_domain_job,
					     ambush->stage->domain);
	while (rdmareg_region_get_mr(ambush->obstacle)) {
		rdmareg_region_put_mr(ambush->obstacle);
		usleep_range(1000, 2000);
	}
}

KTEST(a_span_that_loses_a_key_while_it_is_made_is_retired)
{
	struct stage *s = stage_new(t);
	struct ambush *ambush = ktest_alloc(t, sizeof(*ambush));
	struct rdmareg_device_info device;
	struct rdmareg_span_info info;
	struct rdmareg_span *span;
	unsigned long npages, i;
	struct page **pages;

	/* One page more than a key holds. */
	rdmareg_device_query(s->client->device, &device);
	npages = (device.max_fast_length >> PAGE_SHIFT) + 1;
	pages = ktest_alloc(t, npages * sizeof(*pages));
	for (i = 0; i < npages; i++)
		pages[i] = s->mem->pages[i % STAGE_PAGES];

	ambush->stage = s;
	for (i = 0; i < ARRAY_SIZE(ambush->early); i++)
		ambush->early[i] = region_over(t, s->domain, s->mem, 0);
	ambush->obstacle = region_over(t, s->domain, s->mem, 0);
	ASSERT(rdmareg_region_get_mr(ambush->obstacle));

	REFUSE(.verbs = FLAKY_ALLOC_MR, .nth = 2, .interlude = spring,
	       .context = ambush);
	span = rdmareg_span_create(s->domain, pages, npages, &s->span_attr,
				   NULL);
	rdmareg_region_put_mr(ambush->obstacle);
	ktest_defer(t, drop_span, ASSERT_PTR(span));
	ASSERT(flaky_disarm());
	ASSERT_EQ(ktest_job_result(t, ambush->revocation), 0);

	rdmareg_span_query(span, &info);
	ASSERT(info.state & RDMAREG_SPAN_RETIRED);
}

static void note_task_flags(void *flags)
{
	*(unsigned int *)flags = current->flags;
}

KTEST(reclaim_does_no_io_while_the_private_qp_is_made)
{
	struct stage *s = stage_new(t);
	unsigned int flags = 0;

	REFUSE(.verbs = FLAKY_CREATE_QP, .nth = 1, .interlude = note_task_flags,
	       .context = &flags);
	KEEP(region, rdmareg_region_create(s->domain, s->mem->bytes, PAGE_SIZE,
					   &s->attr, NULL));
	ASSERT(flaky_disarm());
	ASSERT(flags & PF_MEMALLOC_NOIO);
	ASSERT(!(current->flags & PF_MEMALLOC_NOIO));
}

struct jam {
	struct rdma_dev_addr link;
	struct completion began, over;
};

static void hold_the_resolver(int status, struct sockaddr *src,
			      struct rdma_dev_addr *link, void *context)
{
	struct jam *jam = context;

	complete(&jam->began);
	ktest_wait(&jam->over, 3 * KTEST_PATIENCE_MS);
}

/* rdma_cm needs ib_core's resolver, but an address handle is resolved without it. */
KTEST(a_resolver_that_is_held_up_times_out_only_a_connect)
{
	struct stage *s = stage_new(t);
	struct jam *jam = ktest_alloc(t, sizeof(*jam));
	struct sockaddr *ip = local_ip(t, AF_INET);
	struct rdmareg_address *address;
	struct rdmareg_conn *conn;
	unsigned long took;

	jam->link.net = &init_net;
	init_completion(&jam->began);
	init_completion(&jam->over);
	ASSERT_EQ(rdma_resolve_ip(NULL, ip, &jam->link, WAIT, hold_the_resolver,
				  false, jam),
		  0);
	ktest_wait(&jam->began, WAIT);
	address = rdmareg_address_resolve(s->domain, ip, NULL, WAIT, &s->err);
	took = -jiffies;
	conn = rdmareg_conn_connect(s->domain, ip, NULL, 100, NULL);
	took += jiffies;
	complete(&jam->over);
	rdma_addr_cancel(&jam->link);

	KEEP(address, address);
	/* A connect keeps to its own timeout. */
	ASSERT_EQ(PTR_ERR(conn), -ETIMEDOUT);
	ASSERT(took < 5 * HZ);
}
