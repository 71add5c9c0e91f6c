// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The windows of a cache over a PD, on devices that lack them or fail. This program
 * stands between the cache and libibverbs to make rxe behave like such a device.
 */
#include <dlfcn.h>
#include <sys/stat.h>

#include "lib/leases.h"

#define LENGTH (64 * KIB)
/* For how many leases a key stays dead, and lending pauses after a failure. */
#define REST 1024
#define GROUP "/sys/fs/cgroup/rdmareg-windows"

static struct {
	bool hides_windows;
	bool refuses_qps;
	struct ibv_qp *qp; /* the cache's latest */
	struct ibv_context_ops real;
	int windows;
	int freed_windows;
	int refused_mrs;
} device;

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
	typeof(ibv_query_device) *real = dlsym(RTLD_NEXT, "ibv_query_device");
	int ret = real(context, attr);

	if (device.hides_windows)
		attr->device_cap_flags &= ~IBV_DEVICE_MEM_WINDOW;
	return ret;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	typeof(ibv_create_qp) *real = dlsym(RTLD_NEXT, "ibv_create_qp");

	/* The test's own QPs signal every request. */
	if (attr->sq_sig_all)
		return real(pd, attr);
	errno = ENOMEM;
	device.qp = device.refuses_qps ? NULL : real(pd, attr);
	return device.qp;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length,
				uint64_t iova, unsigned int access)
{
	typeof(ibv_reg_mr_iova2) *real = dlsym(RTLD_NEXT, "ibv_reg_mr_iova2");
	struct ibv_mr *mr = real(pd, addr, length, iova, access);

	device.refused_mrs += !mr;
	return mr;
}

/* The cache's timeout counts naps, and would take seconds. */
static bool naps_are_instant;

int usleep(useconds_t us)
{
	struct timespec time = { us / 1000000, us % 1000000 * 1000 };

	return naps_are_instant ? 0 : nanosleep(&time, NULL);
}

static struct ibv_mw *count_alloc(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct ibv_mw *mw = device.real.alloc_mw(pd, type);

	device.windows += !!mw;
	return mw;
}

static int count_dealloc(struct ibv_mw *mw)
{
	device.freed_windows++;
	return device.real.dealloc_mw(mw);
}

static int refuse_dealloc(struct ibv_mw *mw __attribute__((unused)))
{
	return EIO;
}

static int lose_bind(struct ibv_qp *qp __attribute__((unused)),
		     struct ibv_mw *mw __attribute__((unused)),
		     struct ibv_mw_bind *bind __attribute__((unused)))
{
	return 0;
}

static int poll_as_failed(struct ibv_cq *cq, int max, struct ibv_wc *wc)
{
	int count = device.real.poll_cq(cq, max, wc);

	if (count > 0)
		wc->status = IBV_WC_MW_BIND_ERR;
	return count;
}

static bool break_qp(void)
{
	return !ibv_modify_qp(device.qp,
			      &(struct ibv_qp_attr){ .qp_state = IBV_QPS_ERR },
			      IBV_QP_STATE);
}

FIXTURE(windows) {
	struct cached c;
	struct ibv_context_ops *ops;
	uint8_t *buf;
};

FIXTURE_SETUP(windows)
{
	ASSERT_TRUE(cached_open(&self->c, true, NULL));
	self->buf = buffer_new(LENGTH, 1);
	self->ops = &self->c.loopback.context->ops;
	device.real = *self->ops;
	self->ops->alloc_mw = count_alloc;
	self->ops->dealloc_mw = count_dealloc;
}

/* cached_close() fails if the cache has left anything in the PD. */
FIXTURE_TEARDOWN(windows)
{
	if (self->c.cache)
		EXPECT_TRUE(cached_close(&self->c));
}

#define EXPECT_REGISTERED() \
	EXPECT_TRUE(is_registered(&self->c, self->buf, LENGTH, ACCESS_RW))
#define KEY(lease) key_head(lease_key(lease, self->buf, LENGTH))

TEST_F(windows, a_spent_window_rests_so_that_no_key_comes_back)
{
	static uint32_t rkeys[REST + 3 * 128];
	struct rdmareg_lease lease;

	if (cannot_lend(&self->c))
		SKIP(return, NO_WINDOWS);
	for (size_t i = 0; i < ARRAY_SIZE(rkeys); i++) {
		ASSERT_OK(TRY_GET(self->buf, LENGTH, ACCESS_RW, &lease));
		rkeys[i] = lease.rkey;
		if (i % 128 == 127)
			EXPECT_ALIVE(KEY(&lease));
		PUT(&lease);
		for (size_t old = 0; old < i; old++)
			ASSERT_NE(rkeys[old], rkeys[i]);
		/* A driver could give a freed window's keys to the next one. */
		if (i < REST)
			ASSERT_EQ(0, device.freed_windows);
	}
	EXPECT_STAT(1, misses);
	EXPECT_GE(REST / 128 + 1, device.windows - device.freed_windows);
}

TEST_F(windows, a_device_without_them_registers)
{
	device.hides_windows = true;
	REOPEN();
	EXPECT_REGISTERED();
	EXPECT_EQ(0, device.windows);
}

TEST_F(windows, an_iwarp_device_registers)
{
	self->c.loopback.context->device->transport_type = IBV_TRANSPORT_IWARP;
	REOPEN();
	EXPECT_REGISTERED();
	EXPECT_EQ(0, device.windows);
}

TEST_F(windows, a_provider_without_them_registers)
{
	self->ops->alloc_mw = NULL;
	EXPECT_REGISTERED();
	EXPECT_EQ(NULL, device.qp);
}

/* rxe would log each refusal. */
TEST_F(windows, no_parent_is_tried_on_read_only_memory)
{
	ASSERT_EQ(0, mprotect(self->buf, LENGTH, PROT_READ));
	EXPECT_TRUE(is_registered(&self->c, self->buf, LENGTH, ACCESS_READ));
	EXPECT_EQ(0, device.refused_mrs);
}

/* One get has been registered since the failure. */
static bool lends_after_the_pause(struct cached *c, uint8_t *buf)
{
	struct rdmareg_lease lease;

	for (int i = 0; i < REST - 1; i++)
		if (!call_succeeded(rdmareg_cache_get(c->cache, buf, LENGTH,
						      ACCESS_RW, &lease)) ||
		    !call_succeeded(rdmareg_cache_put(c->cache, &lease)))
			return false;
	return is_registered(c, buf, LENGTH, ACCESS_RW) &&
	       cache_misses(c, buf, LENGTH, ACCESS_RW) &&
	       get_hits(c, buf, LENGTH, ACCESS_RW, &lease) &&
	       rkey_reads(c, &lease, buf, 64) &&
	       call_succeeded(rdmareg_cache_put(c->cache, &lease)) &&
	       remote_cannot_read(c, lease_key(&lease, buf, 64));
}

TEST_F(windows, without_a_qp_gets_register_and_try_again_later)
{
	if (cannot_lend(&self->c))
		SKIP(return, NO_WINDOWS);
	device.refuses_qps = true;
	EXPECT_REGISTERED();
	device.refuses_qps = false;
	EXPECT_TRUE(lends_after_the_pause(&self->c, self->buf));
}

TEST_F(windows, a_get_whose_qp_has_failed_registers_and_the_qp_recovers)
{
	struct ibv_qp *qp;

	if (cannot_lend(&self->c))
		SKIP(return, NO_WINDOWS);
	EXPECT_MISS(self->buf, LENGTH, ACCESS_RW);
	qp = device.qp;
	ASSERT_TRUE(break_qp());
	device.refuses_qps = true;
	EXPECT_REGISTERED();
	EXPECT_TRUE(lends_after_the_pause(&self->c, self->buf));
	EXPECT_EQ(qp, device.qp);
}

TEST_F(windows, keys_outlive_a_failed_qp_and_still_die_at_their_puts)
{
	struct rdmareg_lease first, second;

	if (cannot_lend(&self->c))
		SKIP(return, NO_WINDOWS);
	GET_MISS(self->buf, LENGTH, ACCESS_RW, &first);
	GET_HIT(self->buf, LENGTH, ACCESS_RW, &second);
	ASSERT_TRUE(break_qp());
	PUT(&first);
	EXPECT_TRUE(remote_is_dead(&self->c, KEY(&first)));
	EXPECT_TRUE(remote_writes(&self->c, KEY(&second)));
	PUT(&second);
	EXPECT_TRUE(remote_is_dead(&self->c, KEY(&second)));
}

/* A removed device does this. */
TEST_F(windows, an_unbind_that_never_completes_times_out)
{
	struct rdmareg_lease lease;

	if (cannot_lend(&self->c))
		SKIP(return, NO_WINDOWS);
	GET_MISS(self->buf, LENGTH, ACCESS_RW, &lease);
	self->ops->bind_mw = lose_bind;
	naps_are_instant = true;
	PUT(&lease);
	naps_are_instant = false;
	EXPECT_TRUE(remote_is_dead(&self->c, KEY(&lease)));
	EXPECT_REGISTERED();
}

static void count_release(void *context)
{
	++*(int *)context;
}

TEST_F(windows, a_key_that_cannot_be_ended_is_reported_and_holds_its_buffer)
{
	struct rdmareg_lease lease;
	int releases = 0;

	if (cannot_lend(&self->c))
		SKIP(return, NO_WINDOWS);
	GET_MISS(self->buf, LENGTH, ACCESS_RW, &lease);
	ASSERT_OK(rdmareg_cache_preregister(self->c.cache, self->buf, LENGTH,
					    ACCESS_RW, count_release,
					    &releases));
	ASSERT_OK(rdmareg_cache_invalidate(self->c.cache, self->buf, LENGTH));
	/* The unbind works, but the cache cannot know, and then has no way left. */
	self->ops->dealloc_mw = refuse_dealloc;
	self->ops->poll_cq = poll_as_failed;
	EXPECT_FAILS(rdmareg_cache_put(self->c.cache, &lease), EIO,
		     DEVICE_FAILED);
	EXPECT_FAILS(rdmareg_cache_destroy(self->c.cache), EIO, DEVICE_FAILED);
	self->c.cache = NULL;
	EXPECT_EQ(0, releases);
}

TEST(after_ibv_fork_init_a_lent_key_hits_and_a_child_inherits_its_buffer)
{
	uint8_t *buf = buffer_new(MIB, 1) + LENGTH;
	struct rdmareg_lease lease;
	struct cached c;
	pid_t child;

	ASSERT_EQ(0, ibv_fork_init());
	ASSERT_TRUE(cached_open(&c, true, NULL));
	if (cannot_lend(&c))
		SKIP(return, NO_WINDOWS);
	pattern_fill(buf, LENGTH, 2);
	EXPECT_TRUE(cache_misses(&c, buf, LENGTH, ACCESS_RW));
	EXPECT_TRUE(cache_hits(&c, buf, LENGTH, ACCESS_RW));
	child = fork_or_die();
	if (!child)
		_exit(!pattern_matches(buf, LENGTH, 2));
	EXPECT_TRUE(child_succeeded(child));
	ASSERT_OK(rdmareg_cache_get(c.cache, buf, LENGTH, ACCESS_RW, &lease));
	EXPECT_TRUE(remote_writes(&c,
				  key_tail(lease_key(&lease, buf, LENGTH))));
	EXPECT_OK(rdmareg_cache_put(c.cache, &lease));
}

/* A window, its QP, its CQ and its parent take all four objects. */
TEST_F(windows, they_give_way_to_keys_under_a_cgroups_limit)
{
	struct rdmareg_lease leases[4];
	char limit[128];

	if (cannot_lend(&self->c))
		SKIP(return, NO_WINDOWS);
	snprintf(limit, sizeof(limit), "%s hca_object=4", rig_device());
	rig_write("/sys/fs/cgroup/cgroup.subtree_control", "+rdma");
	ASSERT_TRUE(!mkdir(GROUP, 0755) || errno == EEXIST);
	rig_write(GROUP "/rdma.max", limit);
	rig_write(GROUP "/cgroup.procs", "0");

	EXPECT_MISS(self->buf, LENGTH, ACCESS_RW);
	EXPECT_HIT(self->buf, LENGTH, ACCESS_RW);
	for (int i = 0; i < 4; i++)
		GET_MISS(self->buf + i * PAGE, PAGE, ACCESS_RW, &leases[i]);
	for (int i = 0; i < 4; i++) {
		EXPECT_ALIVE(lease_key(&leases[i], self->buf + i * PAGE, 64));
		PUT(&leases[i]);
	}
	rig_write("/sys/fs/cgroup/cgroup.procs", "0");
	/*
	 * Linux keeps a removed cgroup's record on the device's list if a limit was set
	 * and nothing is charged. Removing the device then writes to the freed cgroup.
	 */
	snprintf(limit, sizeof(limit), "%s hca_object=max", rig_device());
	rig_write(GROUP "/rdma.max", limit);
	EXPECT_EQ(0, rmdir(GROUP));
}

TEST_HARNESS_MAIN
