// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Who holds a region, and the order in which it ends. */
#include <linux/delay.h>
#include <linux/mm.h>

#include "../compat.h"
#include "../peer.h"
#include "../state.h"

KTEST(accessors_describe_kernel_memory)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct memory *mem = memory_kmalloc(t, 200);
	struct rdmareg_region *region = region_over(t, domain, mem, ACCESS_ALL);
	struct rdmareg_region_info info = info_of(region);

	ASSERT(rdmareg_region_buffer(region) == mem->bytes);
	ASSERT_EQ(info.addr, 0);
	ASSERT_EQ(info.iova, rdmareg_region_iova(region));
	ASSERT_EQ(info.length, 200);
	ASSERT_EQ(info.lkey, rdmareg_region_lkey(region));
	ASSERT_EQ(info.rkey, rdmareg_region_rkey(region));
	ASSERT_EQ(info.access, ACCESS_ALL);
	ASSERT_EQ(info.state, RDMAREG_REGION_FAST);
	ASSERT_EQ(info.parent, 0);
}

KTEST(accessors_describe_user_memory)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct memory *mem = memory_user(t, 2);
	struct rdmareg_region *region = region_over(t, domain, mem, ACCESS_RW);
	struct rdmareg_region_info info = info_of(region);
	struct rdmareg_device_info device;
	u32 fast;

	rdmareg_device_query(rdmareg_domain_pd(domain)->device, &device);
	fast = device.flags & RDMAREG_DEVICE_USER_MR ? 0 : RDMAREG_REGION_FAST;
	ASSERT(!rdmareg_region_buffer(region));
	ASSERT_EQ(info.addr, (uintptr_t)mem->user);
	ASSERT_EQ(info.iova, (uintptr_t)mem->user);
	ASSERT_EQ(info.length, 2 * PAGE_SIZE);
	ASSERT_EQ(info.state, RDMAREG_REGION_USER | fast);
	region = region_over(t, domain, mem, RDMAREG_ACCESS_MW_BIND);
	ASSERT_EQ(info_of(region).state,
		  RDMAREG_REGION_USER | RDMAREG_REGION_FAST);
}

KTEST(the_key_lives_until_the_last_put)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct memory *mem = memory_kmalloc(t, 256);
	struct rdmareg_region *region = region_over(t, domain, mem, ACCESS_RW);
	struct remote_key remote = remote_of(domain, region);

	ASSERT_EQ(info_of(region).holders, 1);
	ASSERT(KEEP(region, rdmareg_region_get(region)) == region);
	ASSERT_EQ(info_of(region).holders, 2);
	ktest_undo(t, region);
	ASSERT_EQ(info_of(region).holders, 1);
	assert_readable(t, remote, mem);
	ktest_undo(t, region);
	assert_refused(t, remote, mem);
}

static bool lends_mr(struct rdmareg_region *region)
{
	if (!rdmareg_region_get_mr(region))
		return false;
	rdmareg_region_put_mr(region);
	return true;
}

KTEST(the_raw_mr_is_lent_until_revocation)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct rdmareg_region *region =
		region_over(t, domain, memory_kmalloc(t, 256), ACCESS_RW);
	struct ib_mr mr =
		*(struct ib_mr *)ASSERT_PTR(rdmareg_region_get_mr(region));

	rdmareg_region_put_mr(region);
	ASSERT(mr.pd == rdmareg_domain_pd(domain));
	ASSERT_EQ(mr.lkey, rdmareg_region_lkey(region));
	ASSERT_EQ(mr.rkey, rdmareg_region_rkey(region));
	ASSERT_EQ(mr.iova, rdmareg_region_iova(region));
	ASSERT_EQ(mr.length, 256);
	ASSERT_EQ(rdmareg_region_revoke(region, NULL), 0);
	ASSERT(!lends_mr(region));
}

KTEST(revoke_waits_for_the_raw_mr)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct memory *mem = memory_kmalloc(t, 256);
	struct rdmareg_region *region = region_over(t, domain, mem, ACCESS_RW);
	struct ktest_job *first, *second;

	ASSERT_PTR(rdmareg_region_get_mr(region));
	first = ktest_job_start(t, revoke_job, region);
	second = ktest_job_start(t, revoke_job, region);
	ktest_defer(t, put_mr, region);

	ASSERT(!ktest_job_ends(first, KTEST_QUIET_MS));
	ASSERT(!ktest_job_ends(second, KTEST_QUIET_MS));
	ASSERT(!lends_mr(region));
	assert_readable(t, remote_of(domain, region), mem);

	ktest_undo(t, region);
	ASSERT_EQ(ktest_job_result(t, first), 0);
	ASSERT_EQ(ktest_job_result(t, second), 0);
	assert_refused(t, remote_of(domain, region), mem);
}

KTEST(revoke_kills_one_key_whoever_holds_it)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct memory *mem = memory_kmalloc(t, 256);
	struct rdmareg_region *region = region_over(t, domain, mem, ACCESS_RW);
	struct rdmareg_region *other = region_over(t, domain, mem, ACCESS_RW);
	struct remote_key remote = remote_of(domain, region);

	KEEP(region, rdmareg_region_get(region));
	assert_readable(t, remote, mem);
	ASSERT_EQ(rdmareg_region_revoke(region, NULL), 0);
	assert_refused(t, remote, mem);
	assert_readable(t, remote_of(domain, other), mem);

	ASSERT(info_of(region).state & RDMAREG_REGION_REVOKED);
	ASSERT_EQ(info_of(region).rkey, remote.rkey);
	ASSERT_EQ(info_of(region).holders, 2);
	ASSERT_EQ(rdmareg_region_revoke(region, NULL), 0);
}

KTEST(revoking_a_domain_kills_all_its_keys_and_no_other)
{
	struct test_client *client = client_register(t, client_new(t));
	struct rdmareg_domain *domain = domain_of(t, client);
	struct rdmareg_domain *other = domain_of(t, client);
	struct memory *mems[] = { memory_kmalloc(t, 256),
				  memory_vmalloc(t, PAGE_SIZE),
				  memory_user(t, 2) };
	struct rdmareg_region *spared = region_over(t, other, mems[0],
						    ACCESS_RW);
	struct remote_key remotes[ARRAY_SIZE(mems)];
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(mems); i++) {
		remotes[i] = remote_of(domain, region_over(t, domain, mems[i],
							   ACCESS_RW));
		assert_readable(t, remotes[i], mems[i]);
	}
	ASSERT_EQ(pinned_pages(), 2);
	ASSERT_EQ(rdmareg_domain_revoke(domain, NULL), 0);
	ASSERT_EQ(pinned_pages(), 0);
	for (i = 0; i < ARRAY_SIZE(mems); i++)
		assert_refused(t, remotes[i], mems[i]);

	assert_readable(t, remote_of(other, spared), mems[0]);
	assert_readable(t,
			remote_of(domain,
				  region_over(t, domain, mems[0], ACCESS_RW)),
			mems[0]);
}

/* A release callback that stands still while the case looks at the world. */
struct release {
	atomic_t calls;
	bool could_sleep;
	void *storage;
	struct completion entered;
	struct completion resume;
	struct completion left;
};

static void on_release(void *context)
{
	struct release *release = context;

	atomic_inc(&release->calls);
	release->could_sleep = in_task() && !irqs_disabled();
	complete(&release->entered);
	if (release->could_sleep)
		ktest_wait(&release->resume, KTEST_PATIENCE_MS);
	kfree(release->storage);
	complete(&release->left);
}

static struct release *release_new(struct ktest *t,
				   struct rdmareg_region_attr *attr)
{
	struct release *release = ktest_alloc(t, sizeof(*release));

	init_completion(&release->entered);
	init_completion(&release->resume);
	init_completion(&release->left);
	attr->release = on_release;
	attr->context = release;
	return release;
}

static long put_job(void *region)
{
	rdmareg_region_put(region);
	return 0;
}

static void assert_release_comes_last(struct ktest *t, unsigned int access)
{
	struct rdmareg_region_attr attr = { .access = access };
	struct release *release = release_new(t, &attr);
	struct rdmareg_domain *domain = domain_new(t);
	struct memory *mem = memory_user(t, 3);
	struct rdmareg_region *region;
	struct ktest_job *put;
	struct remote_key remote;

	region = KEEP(region,
		      rdmareg_region_create_user(domain, mem->user, mem->size,
						 &attr, NULL));
	remote = remote_of(domain, region);
	assert_readable(t, remote, mem);
	ASSERT_EQ(pinned_pages(), 3);
	ASSERT(is_pinned(mem->pages[2]));

	ktest_forget(t, region);
	put = ktest_job_start(t, put_job, region);
	ASSERT(ktest_wait(&release->entered, KTEST_PATIENCE_MS));
	assert_refused(t, remote, mem);
	ASSERT_EQ(pinned_pages(), 0);
	ASSERT(!is_pinned(mem->pages[2]));
	ASSERT(!ktest_job_ends(put, 0));

	complete(&release->resume);
	ktest_job_result(t, put);
	ASSERT_EQ(atomic_read(&release->calls), 1);
}

KTEST(inside_release_the_key_is_dead_and_the_drivers_pin_is_gone)
{
	assert_release_comes_last(t, ACCESS_RW);
}

KTEST(inside_release_the_key_is_dead_and_our_own_pin_is_gone)
{
	assert_release_comes_last(t, ACCESS_RW | RDMAREG_ACCESS_MW_BIND);
}

KTEST(release_frees_the_storage_at_the_last_put_and_not_at_revoke)
{
	struct rdmareg_region_attr attr = { .access = ACCESS_RW };
	struct release *release = release_new(t, &attr);
	struct rdmareg_domain *domain = domain_new(t);
	void *buf = ktest_alloc(t, 256);
	struct rdmareg_region *region;

	complete_all(&release->resume);
	region = KEEP(region,
		      rdmareg_region_create(domain, buf, 256, &attr, NULL));
	ktest_forget(t, buf);
	release->storage = buf;

	rdmareg_region_put(rdmareg_region_get(region));
	ASSERT_EQ(rdmareg_region_revoke(region, NULL), 0);
	ASSERT_EQ(rdmareg_domain_revoke(domain, NULL), 0);
	ASSERT_EQ(atomic_read(&release->calls), 0);
	ktest_undo(t, region);
	ASSERT_EQ(atomic_read(&release->calls), 1);
}

KTEST(release_is_not_called_when_creation_fails)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct rdmareg_region_attr attr = { .access = ACCESS_RW };
	struct release *release = release_new(t, &attr);
	struct ib_qp_attr broken = { .qp_state = IB_QPS_ERR };
	void *buf = ktest_alloc(t, 64);
	struct rdmareg_error err = {};

	complete_all(&release->resume);
	ASSERT_FAILS(rdmareg_region_create(domain, buf, 0, &attr, &err), EINVAL,
		     ZERO_LENGTH);
	/* This one fails at the last step. */
	attr.qp = loop_new(t, domain).initiator->qp;
	ASSERT_EQ(ib_modify_qp(attr.qp, &broken, IB_QP_STATE), 0);
	ASSERT_FAILS(rdmareg_region_create(domain, buf, 64, &attr, &err), EIO,
		     REGISTRATION_FAILED);
	ASSERT(!ktest_wait(&release->entered, KTEST_QUIET_MS));
}

KTEST(put_async_works_with_interrupts_off)
{
	struct rdmareg_region_attr attr = { .access = ACCESS_RW };
	struct release *release = release_new(t, &attr);
	struct memory *mem = memory_kmalloc(t, 256);
	struct rdmareg_domain *domain = domain_new(t);
	struct rdmareg_region *region;
	struct remote_key remote;
	unsigned long flags;

	region = KEEP(region, rdmareg_region_create(domain, mem->bytes, 256,
						    &attr, NULL));
	remote = remote_of(domain, region);
	assert_readable(t, remote, mem);
	ktest_forget(t, region);

	local_irq_save(flags);
	rdmareg_region_put_async(rdmareg_region_get(region));
	rdmareg_region_put_async(region);
	local_irq_restore(flags);

	ASSERT(ktest_wait(&release->entered, KTEST_PATIENCE_MS));
	ASSERT(release->could_sleep);
	assert_refused(t, remote, mem);
	complete(&release->resume);
	ASSERT(ktest_wait(&release->left, KTEST_PATIENCE_MS));
	ASSERT_EQ(atomic_read(&release->calls), 1);
}

static bool pd_exists(struct ib_device *device, u32 id)
{
	struct rdma_restrack_entry *res;

	res = rdma_restrack_get_byid(device, RDMA_RESTRACK_PD, id);
	if (IS_ERR(res))
		return false;
	rdma_restrack_put(res);
	return true;
}

KTEST(a_region_keeps_its_domain_alive)
{
	struct test_client *client = client_register(t, client_new(t));
	struct rdmareg_domain *domain = domain_of(t, client);
	struct memory *mem = memory_kmalloc(t, 256);
	struct rdmareg_region *region = region_over(t, domain, mem, ACCESS_RW);
	u32 id = rdmareg_domain_pd(domain)->res.id;

	ASSERT(KEEP(domain, rdmareg_domain_get(domain)) == domain);
	ktest_undo(t, domain);
	ktest_undo(t, domain);
	ASSERT(pd_exists(client->device, id));
	assert_covers(t, domain, region, mem, 0, 256);
	ktest_undo(t, region);
	ASSERT(!pd_exists(client->device, id));
}
