// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An adapter that has failed for good, and its removal. The rig fails the run
 * if any of this makes the kernel warn.
 */
#include "../testbed.h"

#define REGISTRATION_TIMEOUT_MS 10000

static void count_release(void *count)
{
	++*(int *)count;
}

static void complete_late(void *adapter)
{
	adapter_complete_late(adapter);
}

struct attempt {
	struct rdmareg_domain *domain;
	struct memory *mem;
	struct rdmareg_region_attr attr;
	struct rdmareg_error err;
	struct ktest_job *job;
};

static long register_job(void *arg)
{
	struct attempt *attempt = arg;
	struct rdmareg_region *region;

	region = rdmareg_region_create(attempt->domain, attempt->mem->bytes,
				       attempt->mem->size, &attempt->attr,
				       &attempt->err);
	if (IS_ERR(region))
		return PTR_ERR(region);
	rdmareg_region_put(region);
	return 0;
}

/* Starts a registration, and returns once its request is stuck on the QP. */
static struct attempt *register_in_vain(struct testbed *bed, struct ib_qp *qp)
{
	struct ktest *t = bed->t;
	struct attempt *attempt = ktest_alloc(t, sizeof(*attempt));

	attempt->domain = bed->domain;
	attempt->mem = memory_kmalloc(t, 100);
	attempt->attr.access = ACCESS_RW;
	attempt->attr.qp = qp;
	/* The private QP has worked before, so the module may try twice. */
	ASSERT_EQ(register_job(attempt), 0);

	bed->adapter->fail_at_post = true;
	bed->leaks_mrs = true;
	attempt->job = ktest_job_start(t, register_job, attempt);
	/* If the job is still waiting when the case fails, this ends it. */
	ktest_defer(t, complete_late, bed->adapter);
	ASSERT_SOON(atomic_read(&bed->adapter->stuck) == 1);
	return attempt;
}

KTEST(a_registration_that_never_completes_times_out)
{
	struct testbed *bed = testbed_new(t, &adapter_irdma);
	struct attempt *attempt = register_in_vain(bed, NULL);

	ASSERT(ktest_job_ends(attempt->job,
			      REGISTRATION_TIMEOUT_MS + WAIT / 2));
	ASSERT(ktest_job_result(t, attempt->job) < 0);
	ASSERT(attempt->err.cause != RDMAREG_CAUSE_NONE);
	testbed_begin_removal(bed);
	testbed_finish_removal(bed);
}

static void assert_removal_ends_attempt(struct testbed *bed,
					struct attempt *attempt)
{
	struct ktest *t = bed->t;

	ASSERT(!ktest_job_ends(attempt->job, KTEST_QUIET_MS));
	testbed_begin_removal(bed);
	ASSERT(ktest_job_ends(attempt->job, REGISTRATION_TIMEOUT_MS / 2));
	/* The REG_MR may still run, and the adapter will not destroy its MR. */
	ASSERT_EQ(ktest_job_result(t, attempt->job), -ENOTRECOVERABLE);
	ASSERT_EQ(attempt->err.cause, RDMAREG_CAUSE_KEY_LIVES);
}

KTEST(removal_ends_a_registration_at_once)
{
	struct testbed *bed = testbed_new(t, &adapter_irdma);

	assert_removal_ends_attempt(bed, register_in_vain(bed, NULL));
	testbed_finish_removal(bed);
}

/* The thread that posted the request has exited by then, and its stack is gone. */
KTEST(a_request_on_the_callers_qp_may_complete_late)
{
	struct testbed *bed = testbed_new(t, &adapter_irdma);
	struct ib_qp *qp = testbed_qp(bed);

	assert_removal_ends_attempt(bed, register_in_vain(bed, qp));
	msleep(KTEST_QUIET_MS);
	ASSERT_EQ(atomic_read(&bed->adapter->stuck), 1);
	adapter_complete_late(bed->adapter);
	flush_work(&qp->send_cq->work);
	ktest_undo(t, qp);
	testbed_finish_removal(bed);
}

/*
 * The case plays the poller of one of ib_core's shared CQs, which can still hold a
 * completion when the QP and the PD are gone. KASAN checks the handler's accesses.
 */
KTEST(a_completion_may_be_delivered_after_the_domain_has_ended)
{
	struct testbed *bed = testbed_new(t, &adapter_irdma);
	struct ib_qp *qp = testbed_qp_polled(bed, IB_POLL_DIRECT);
	struct ib_wc wc;

	assert_removal_ends_attempt(bed, register_in_vain(bed, qp));
	adapter_complete_late(bed->adapter);
	ASSERT_EQ(ib_poll_cq(qp->send_cq, 1, &wc), 1);
	ktest_undo(t, qp);
	testbed_finish_removal(bed);
	wc.wr_cqe->done(NULL, &wc);
}

KTEST(a_request_on_the_callers_qp_may_never_complete)
{
	struct testbed *bed = testbed_new(t, &adapter_irdma_iwarp);
	struct ib_qp *qp = testbed_qp(bed);

	assert_removal_ends_attempt(bed, register_in_vain(bed, qp));
	ktest_undo(t, qp);
	testbed_finish_removal(bed);
}

KTEST(the_fence_gives_up_once_the_adapter_is_being_removed)
{
	struct testbed *bed = testbed_new(t, &adapter_irdma);
	struct memory *mem = memory_pages(t, 2, 0);
	struct test_io *live = testbed_io(bed, mem, 0, PAGE_SIZE);
	struct test_io *finishing = testbed_io(bed, mem, PAGE_SIZE, 100);
	struct ib_qp *qp = testbed_qp(bed);
	struct rdmareg_pool *pool =
		testbed_pool(bed, (struct rdmareg_pool_attr){ .mrs = 4 });
	int tries, ret;

	testbed_post(bed, pool, live, qp);
	testbed_post(bed, pool, finishing, qp);
	adapter_fail(bed->adapter);
	bed->leaks_mrs = true;
	ASSERT_EQ(rdmareg_io_finish(&finishing->io, qp, NULL), -EINPROGRESS);
	ktest_undo(t, qp);

	/* The keys are live, and the adapter may yet recover. */
	for (tries = 0; tries < 8; tries++)
		ASSERT_EQ(rdmareg_pool_fence(pool), -EBUSY);
	ASSERT_EQ(rdmareg_io_release(&live->io), -EBUSY);
	ASSERT(ktest_wait(&finishing->done, WAIT));
	ASSERT_EQ(finishing->error, -EIO);

	testbed_begin_removal(bed);
	tries = 0;
	do
		ret = rdmareg_pool_fence(pool);
	while (ret == -EBUSY && ++tries < 10);
	ASSERT_EQ(ret, -ENODEV);
	ASSERT_EQ(rdmareg_pool_fence(pool), 0);
	ASSERT_EQ(rdmareg_io_release(&live->io), 0);
	ASSERT_EQ(rdmareg_io_release(&finishing->io), 0);
	ktest_undo(t, pool);
	testbed_finish_removal(bed);
}

KTEST(memory_behind_a_live_key_is_never_released)
{
	struct testbed *bed = testbed_new(t, &adapter_irdma);
	int *released = ktest_alloc(t, sizeof(*released));
	struct rdmareg_region_attr attr = {
		.access = ACCESS_RW | RDMAREG_ACCESS_MW_BIND,
		.release = count_release,
		.context = released,
	};
	struct memory *mem = memory_pages(t, 4, 0);
	struct rdmareg_region *region, *window;
	struct rdmareg_error err;
	struct rdmareg_span *span;

	region = KEEP(region, rdmareg_region_create(bed->domain, mem->bytes,
						    mem->size, &attr, NULL));
	attr.access = ACCESS_RW;
	window = KEEP(region,
		      rdmareg_window_create(region, 10, 100, &attr, NULL));
	span = testbed_span(bed, mem,
			    SPAN_ATTR(.access = ACCESS_RW,
				      .release = count_release,
				      .context = released));
	adapter_fail(bed->adapter);
	bed->leaks_mrs = true;

	ASSERT_FAILS(rdmareg_region_revoke(region, &err), EBUSY, DEVICE_FAILED);
	ASSERT(!(region_info(region).state & RDMAREG_REGION_REVOKED));
	assert_region_reaches(bed, window, mem->bytes + 10);

	testbed_begin_removal(bed);
	ktest_undo(t, span);
	ktest_undo(t, window);
	ktest_undo(t, region);
	testbed_finish_removal(bed);
	ASSERT_EQ(*released, 0);
}

KTEST(a_pd_with_an_mr_left_is_kept_until_the_removal)
{
	struct testbed *bed = testbed_new(t, &adapter_irdma);
	struct rdmareg_domain *domain = testbed_domain(bed);
	struct rdmareg_region *region =
		region_over(t, domain, memory_kmalloc(t, 100), ACCESS_RW);

	adapter_fail(bed->adapter);
	bed->leaks_mrs = true;
	ktest_undo(t, region);
	ktest_undo(t, domain);
	ASSERT_EQ(atomic_read(&bed->adapter->pds), 2);

	testbed_begin_removal(bed);
	testbed_finish_removal(bed);
	ASSERT_EQ(atomic_read(&bed->adapter->pds), 0);
}

/* bnxt_re also refuses to deregister once its firmware has stalled. */
KTEST(removal_ends_while_a_process_holds_regions_and_a_dgram)
{
	struct testbed *bed = testbed_new(t, &adapter_bnxt_re);

	ktest_action(t, "hold-objects");
	adapter_fail(bed->adapter);
	bed->leaks_mrs = true;
	ktest_action(t, "fail-to-revoke");
	testbed_begin_removal(bed);
	testbed_finish_removal(bed);
	ktest_action(t, "close-after-removal");
}

KTEST(the_fence_tries_again_before_it_gives_up)
{
	struct testbed *bed = testbed_new(t, &adapter_irdma);
	struct rdmareg_pool *pool =
		testbed_pool(bed, (struct rdmareg_pool_attr){ .mrs = 1 });

	testbed_begin_removal(bed);
	bed->adapter->dereg_refusals = 2;
	ASSERT_EQ(rdmareg_pool_fence(pool), 0);
	ASSERT_EQ(atomic_read(&bed->adapter->mrs), 0);
}

static long shut_down_job(void *dgram)
{
	rdmareg_dgram_shutdown(dgram);
	return 0;
}

KTEST(removal_ends_the_wait_for_a_flush)
{
	struct testbed *bed = testbed_new(t, &adapter_irdma);
	struct rdmareg_dgram *dgram =
		KEEP(dgram, rdmareg_dgram_create(bed->domain, NULL, NULL));
	struct ktest_job *job;

	adapter_fail(bed->adapter);
	job = ktest_job_start(t, shut_down_job, dgram);
	testbed_begin_removal(bed);
	ASSERT(ktest_job_ends(job, WAIT));
	ktest_undo(t, dgram);
	testbed_finish_removal(bed);
}

/* Neither the registration nor its undoing gets through. */
KTEST(a_span_that_cannot_be_undone_keeps_its_pages_pinned)
{
	struct testbed *bed = testbed_new(t, &adapter_irdma);
	struct memory *mem = memory_user(t, 2);
	struct rdmareg_error err;

	bed->adapter->reject_request = true;
	bed->adapter->dereg_refusals = UINT_MAX;
	bed->leaks_mrs = true;
	ASSERT_FAILS(rdmareg_span_create_user(bed->domain, mem->user, mem->size,
					      SPAN_ATTR(.access = ACCESS_RW),
					      &err),
		     ENOTRECOVERABLE, KEY_LIVES);
	ASSERT(folio_maybe_dma_pinned(page_folio(mem->pages[0])));
	ASSERT(folio_maybe_dma_pinned(page_folio(mem->pages[1])));

	/* The rig would count the pins as a leak. */
	adapter_fail(bed->adapter);
	unpin_user_pages(mem->pages, 2);
	atomic64_sub(2, &current->mm->pinned_vm);
}

/* tests/selftests/observe.sh checks what this logs and traces. */
KTEST(a_rejected_request_flushes_the_drivers_own)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	struct memory *mem = memory_pages(t, 1, 0);
	struct test_io *io = testbed_io(bed, mem, 0, PAGE_SIZE);
	struct ib_qp *first = testbed_qp(bed), *second = testbed_qp(bed);
	struct rdmareg_pool *pool =
		testbed_pool(bed, (struct rdmareg_pool_attr){ .mrs = 2 });

	bed->adapter->reject_request = true;
	testbed_post(bed, pool, io, first);
	ASSERT_EQ(testbed_finish(bed, io, first), -ECANCELED);

	io = testbed_io(bed, mem, 0, PAGE_SIZE);
	testbed_post(bed, pool, io, second);
	bed->adapter->reject_request = true;
	ASSERT_EQ(testbed_finish(bed, io, second), -ECANCELED);
	assert_key_refused(bed, io->keys[0].rkey, io->keys[0].iova, mem->bytes);
}

KTEST(revoking_a_domain_does_not_wait_for_a_failed_adapter)
{
	struct testbed *bed = testbed_new(t, &adapter_irdma);
	struct memory *mem = memory_pages(t, 1, 0);
	struct test_io *io = testbed_io(bed, mem, 0, PAGE_SIZE);
	struct ib_qp *qp = testbed_qp(bed);
	struct rdmareg_pool *pool =
		testbed_pool(bed, (struct rdmareg_pool_attr){ .mrs = 1 });
	struct rdmareg_pool *other =
		testbed_pool(bed, (struct rdmareg_pool_attr){ .mrs = 1 });
	struct rdmareg_error err;

	testbed_post(bed, pool, io, qp);
	bed->leaks_mrs = true;
	testbed_begin_removal(bed);
	/* Once one wait has run out, the next is short. */
	bed->adapter->dereg_refusals = UINT_MAX;
	ASSERT_EQ(rdmareg_pool_fence(other), -ENODEV);
	/* It fails between the move to the error state and the flush. */
	bed->adapter->fail_at_post = true;
	ASSERT_EQ(rdmareg_domain_revoke(bed->domain, &err), -ENODEV);
	ASSERT_EQ(rdmareg_io_release(&io->io), 0);
	adapter_complete_late(bed->adapter);
}

KTEST(revoking_a_domain_waits_for_room_in_a_full_send_queue)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	struct memory *mem = memory_pages(t, 1, 0);
	struct test_io *io = testbed_io(bed, mem, 0, PAGE_SIZE);
	struct ib_qp *qp = testbed_qp(bed);
	struct rdmareg_pool *pool =
		testbed_pool(bed, (struct rdmareg_pool_attr){ .mrs = 1 });

	testbed_post(bed, pool, io, qp);
	bed->adapter->post_refusals = 3;
	ASSERT_EQ(rdmareg_domain_revoke(bed->domain, NULL), 0);
	ASSERT_EQ(bed->adapter->post_refusals, 0);
	assert_key_refused(bed, io->keys[0].rkey, io->keys[0].iova, mem->bytes);
	ASSERT_EQ(rdmareg_io_release(&io->io), 0);
}

/* tests/selftests/observe.sh checks that the pool warns of this I/O. */
KTEST(a_quarantined_io_keeps_its_pool_until_it_is_released)
{
	struct testbed *bed = testbed_new(t, &adapter_mlx5);
	struct test_io *io = testbed_io(bed, memory_pages(t, 1, 0), 0, 100);
	struct ib_qp *qp = testbed_qp(bed);
	struct rdmareg_pool *pool =
		ASSERT_PTR(rdmareg_pool_create(bed->domain,
					       &(struct rdmareg_pool_attr){
						       .mrs = 1 },
					       NULL));

	testbed_post(bed, pool, io, qp);
	bed->adapter->reject_request = true;
	ASSERT_EQ(rdmareg_io_finish(&io->io, qp, NULL), -EINPROGRESS);
	ASSERT(ktest_wait(&io->done, WAIT));
	ASSERT_EQ(io->error, -ECANCELED);
	rdmareg_pool_destroy(pool);
	ASSERT_EQ(rdmareg_io_post(&io->io, qp, NULL), -EBUSY);
	ASSERT_EQ(rdmareg_io_release(&io->io), 0);
}

/* The QP cannot even be moved to the error state. */
KTEST(revoking_a_domain_with_a_posted_io_reports_the_failure)
{
	struct testbed *bed = testbed_new(t, &adapter_irdma);
	struct test_io *io = testbed_io(bed, memory_pages(t, 1, 0), 0, 100);
	struct ib_qp *qp = testbed_qp(bed);
	struct rdmareg_pool *pool =
		testbed_pool(bed, (struct rdmareg_pool_attr){ .mrs = 1 });
	struct rdmareg_error err;

	testbed_post(bed, pool, io, qp);
	adapter_fail(bed->adapter);
	bed->leaks_mrs = true;
	ASSERT_FAILS(rdmareg_domain_revoke(bed->domain, &err), EBUSY,
		     DEVICE_FAILED);
	ASSERT_EQ(rdmareg_io_release(&io->io), -EBUSY);

	testbed_begin_removal(bed);
	ktest_undo(t, qp);
	ASSERT_EQ(rdmareg_pool_fence(pool), -ENODEV);
	ASSERT_EQ(rdmareg_io_release(&io->io), 0);
	ktest_undo(t, pool);
	testbed_finish_removal(bed);
}
