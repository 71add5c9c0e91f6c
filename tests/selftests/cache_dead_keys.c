// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The verbs cache over a driver that, like mlx5, gives the last freed key to the
 * next MR. This program stands in for libibverbs' registration calls: the cache
 * sees such keys, and a table leads from each to the real MR of rxe.
 */
#include <dlfcn.h>

#include "lib/cached.h"
#include "lib/fixtures.h"

#define VENDOR_MELLANOX 0x02c9
#define KEYS 16
#define KEY(index) ((uint32_t)((index) + 1) << 8 | 0x42)

static struct {
	bool on;
	struct {
		struct ibv_mr *mr;
		uint32_t real_rkey;
		uint64_t iova;
	} keys[KEYS];
	int freed[KEYS];
	int nr_freed;
	int nr_made;
	int live;
	int max_live; /* as RLIMIT_MEMLOCK would allow; 0 for any number */
	struct key watched; /* a key that must not work at its iova */
	int revivals;
} driver;

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length,
				uint64_t iova, unsigned int access)
{
	typeof(ibv_reg_mr_iova2) *real = dlsym(RTLD_NEXT, "ibv_reg_mr_iova2");
	struct ibv_mr *mr;
	int index;

	if (driver.max_live && driver.live == driver.max_live) {
		errno = ENOMEM;
		return NULL;
	}
	mr = real(pd, addr, length, iova, access);
	if (!mr || !driver.on)
		return mr;
	index = driver.nr_freed ? driver.freed[--driver.nr_freed] :
				  driver.nr_made++;
	if (index == KEYS)
		fatal("the cache needs ever more keys");
	driver.keys[index].mr = mr;
	driver.keys[index].real_rkey = mr->rkey;
	driver.keys[index].iova = iova;
	mr->rkey = KEY(index);
	driver.live++;
	driver.revivals += mr->rkey == driver.watched.rkey &&
			   iova == driver.watched.iova;
	return mr;
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	typeof(ibv_dereg_mr) *real = dlsym(RTLD_NEXT, "ibv_dereg_mr");

	for (int i = 0; i < KEYS; i++) {
		if (driver.keys[i].mr != mr)
			continue;
		driver.keys[i].mr = NULL;
		driver.freed[driver.nr_freed++] = i;
		driver.live--;
	}
	return real(mr);
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
	typeof(ibv_query_device) *real = dlsym(RTLD_NEXT, "ibv_query_device");
	int ret = real(context, attr);

	attr->vendor_id = VENDOR_MELLANOX;
	return ret;
}

/* What the device would make of a key that a peer presents now. */
static struct key on_the_wire(struct key key)
{
	key.rkey = driver.keys[(key.rkey >> 8) - 1].real_rkey;
	return key;
}

FIXTURE(reuse) {
	struct cached c;
	uint8_t *buf;
};

FIXTURE_SETUP(reuse)
{
	ASSERT_TRUE(cached_open(&self->c, true, NULL));
	self->buf = buffer_new(PAGE, 1);
	driver.on = true;
}

FIXTURE_TEARDOWN(reuse)
{
	EXPECT_EQ(0, driver.live);
	EXPECT_TRUE(cached_close(&self->c));
}

TEST_F(reuse, the_last_leases_key_does_not_reach_the_next)
{
	struct rdmareg_lease lease;
	struct key last = {};

	for (int round = 0; round < 8; round++) {
		struct key key;

		ASSERT_OK(rdmareg_cache_get(self->c.cache, self->buf, PAGE,
					    ACCESS_RW, &lease));
		key = lease_key(&lease, self->buf, PAGE);
		EXPECT_TRUE(remote_writes(&self->c, on_the_wire(key)));
		if (round)
			EXPECT_TRUE(remote_is_dead(&self->c,
						   on_the_wire(last)));
		ASSERT_OK(rdmareg_cache_put(self->c.cache, &lease));
		last = key;
		driver.watched = key;
	}
	EXPECT_EQ(0, driver.revivals);
}

TEST_F(reuse, a_key_that_served_other_buffers_since_stays_away)
{
	uint8_t *other = buffer_new(PAGE, 2);
	struct rdmareg_lease lease, held;
	struct key first;

	ASSERT_OK(rdmareg_cache_get(self->c.cache, self->buf, PAGE, ACCESS_RW,
				    &lease));
	first = lease_key(&lease, self->buf, PAGE);
	ASSERT_OK(rdmareg_cache_put(self->c.cache, &lease));
	ASSERT_TRUE(cache_misses(&self->c, other, PAGE, ACCESS_RW));
	ASSERT_TRUE(get_misses(&self->c, other, PAGE, ACCESS_RW, &held));

	ASSERT_TRUE(get_misses(&self->c, self->buf, PAGE, ACCESS_RW, &lease));
	EXPECT_TRUE(remote_is_dead(&self->c, on_the_wire(first)));
	EXPECT_OK(rdmareg_cache_put(self->c.cache, &lease));
	EXPECT_OK(rdmareg_cache_put(self->c.cache, &held));
}

TEST_F(reuse, without_room_for_a_placeholder_the_get_fails)
{
	struct rdmareg_lease lease;
	struct key last;

	ASSERT_OK(rdmareg_cache_get(self->c.cache, self->buf, PAGE, ACCESS_RW,
				    &lease));
	last = lease_key(&lease, self->buf, PAGE);
	ASSERT_OK(rdmareg_cache_put(self->c.cache, &lease));

	driver.max_live = 1;
	ASSERT_EQ(-ENOMEM, rdmareg_cache_get(self->c.cache, self->buf, PAGE,
					     ACCESS_RW, &lease));
	driver.max_live = 2;
	ASSERT_OK(rdmareg_cache_get(self->c.cache, self->buf, PAGE, ACCESS_RW,
				    &lease));
	EXPECT_TRUE(remote_is_dead(&self->c, on_the_wire(last)));
	EXPECT_OK(rdmareg_cache_put(self->c.cache, &lease));
}

TEST_HARNESS_MAIN
