// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* When a key dies: by the last put, or by revoking its region or its domain. */
#include <pthread.h>

#include "lib/listing.h"
#include "lib/paths.h"
#include "lib/raw.h"

TEST_F(path, a_key_lives_until_the_last_put)
{
	struct rdmareg_region *region = REGISTER(buffer_new(PAGE, 1), PAGE,
						 ACCESS_RW);
	struct key key = key_of(region);

	EXPECT_EQ(1, region_info(region).holders);
	EXPECT_EQ(region, rdmareg_region_get(region));
	EXPECT_EQ(2, region_info(region).holders);

	EXPECT_OK(rdmareg_region_put(region));
	EXPECT_EQ(1, region_info(region).holders);
	EXPECT_TRUE(peer_writes(&self->pair, key));

	EXPECT_OK(rdmareg_region_put(region));
	EXPECT_EQ(0, vm_pin());
	EXPECT_TRUE(key_is_dead(&self->pair, key));
}

TEST_F(path, a_dead_key_does_not_reach_the_next_region_over_the_same_bytes)
{
	uint8_t *buf = buffer_new(PAGE, 1);
	struct rdmareg_region *region = REGISTER(buf, PAGE, ACCESS_RW);
	struct key old = key_of(region);

	EXPECT_OK(rdmareg_region_put(region));
	EXPECT_TRUE(peer_writes(&self->pair,
				key_of(REGISTER(buf, PAGE, ACCESS_RW))));
	EXPECT_TRUE(key_is_dead(&self->pair, old));
}

struct witness {
	struct pair *pair;
	struct key key;
	int calls;
	size_t pinned;
	bool key_was_dead;
};

static void witness_release(void *context)
{
	struct witness *witness = context;

	witness->calls++;
	witness->pinned = vm_pin();
	witness->key_was_dead = key_is_dead(witness->pair, witness->key);
}

TEST_F(path, release_is_called_after_the_key_is_dead_and_the_pages_unpinned)
{
	struct witness witness = { .pair = &self->pair };
	struct rdmareg_region_attr attr = {
		.size = sizeof(attr),
		.addr = buffer_new(PAGE, 1),
		.length = PAGE,
		.access = ACCESS_RW,
		.release = witness_release,
		.context = &witness,
	};
	struct rdmareg_region *region =
		rdmareg_region_create_attr(self->pair.owner, &attr);

	ASSERT_MADE(region);
	witness.key = key_of(region);
	EXPECT_TRUE(peer_writes(&self->pair, witness.key));
	EXPECT_OK(rdmareg_region_put(region));
	EXPECT_EQ(1, witness.calls);
	EXPECT_EQ(0, witness.pinned);
	EXPECT_TRUE(witness.key_was_dead);
}

TEST_F(path, a_region_keeps_its_domain_alive)
{
	uint8_t *buf = buffer_new(PAGE, 1);
	struct rdmareg_region *region = REGISTER(buf, PAGE, ACCESS_RW);
	const struct rdmareg_entry *entry = listing_region_at(listing_take(),
							      buf);
	uint32_t domain;

	ASSERT_NE(NULL, entry);
	domain = entry->domain;
	rdmareg_domain_close(self->pair.owner);
	self->pair.owner = NULL;
	EXPECT_TRUE(peer_writes(&self->pair, key_of(region)));

	pair_close(&self->pair);
	EXPECT_NE(NULL, listing_domain(listing_take(), domain));
	EXPECT_EQ(0, region_info(region).state & RDMAREG_REGION_REVOKED);
	EXPECT_OK(rdmareg_region_put(region));
	EXPECT_EQ(NULL, listing_domain(listing_take(), domain));
}

TEST_F(path, a_region_outlives_the_handle_of_its_domain)
{
	uint8_t *buf = buffer_new(PAGE, 1);
	int fd = raw_open(), objects = listing_take().count;
	uint32_t domain = raw_domain(fd),
		 region = raw_region(fd, domain, buf, PAGE);
	struct call call;

	call_init(&call, RDMAREG_IOC_DESTROY, domain);
	ASSERT_TRUE(call_works(fd, &call));
	EXPECT_EQ(objects + 2, listing_take().count);
	EXPECT_EQ(PAGE, vm_pin());

	call_init(&call, RDMAREG_IOC_DESTROY, region);
	ASSERT_TRUE(call_works(fd, &call));
	EXPECT_EQ(objects, listing_take().count);
	EXPECT_EQ(0, vm_pin());
}

TEST_F(path, revoking_kills_one_key_whoever_holds_it)
{
	uint8_t *buf = buffer_new(PAGE, 1);
	struct rdmareg_region *region =
		rdmareg_region_get(REGISTER(buf, PAGE,
					    ACCESS_RW | ACCESS_ATOMIC));
	struct key key = key_of(region),
		   bystander = key_of(REGISTER(buf, PAGE, ACCESS_RW));

	EXPECT_TRUE(peer_writes(&self->pair, key));
	ASSERT_OK(rdmareg_region_revoke(region));
	EXPECT_EQ(PAGE, vm_pin());
	EXPECT_NE(0, region_info(region).state & RDMAREG_REGION_REVOKED);
	EXPECT_TRUE(key_is_dead(&self->pair, key));
	EXPECT_TRUE(peer_cannot_add(&self->pair, key));
	EXPECT_FAILS(rdmareg_conn_write(self->pair.owner_conn, region, 0, 1, 0,
					0, TIMEOUT_MS),
		     EKEYREVOKED, REVOKED);

	EXPECT_OK(rdmareg_region_revoke(region));
	EXPECT_OK(rdmareg_region_put(region));
	EXPECT_OK(rdmareg_region_put(region));
	EXPECT_TRUE(peer_writes(&self->pair, bystander));
}

TEST_F(path, revoking_a_domain_kills_all_its_keys_and_leaves_it_usable)
{
	uint8_t *buf = buffer_new(PAGE, 1);
	struct rdmareg_region *regions[] = {
		REGISTER(buf, PAGE, ACCESS_RW),
		REGISTER(buf, PAGE, ACCESS_RW | RDMAREG_ACCESS_MW_BIND),
		REGISTER(buf, PAGE, ACCESS_RW | RDMAREG_ACCESS_ZERO_BASED),
	};
	struct rdmareg_region *foreign;
	struct pair other;

	ASSERT_TRUE(pair_open(&other));
	foreign = rdmareg_region_create(other.owner, buf, PAGE, ACCESS_RW);
	ASSERT_MADE(foreign);

	ASSERT_OK(rdmareg_domain_revoke(self->pair.owner));
	EXPECT_EQ(PAGE, vm_pin());
	for (size_t i = 0; i < ARRAY_SIZE(regions); i++) {
		EXPECT_NE(0, region_info(regions[i]).state &
				     RDMAREG_REGION_REVOKED);
		EXPECT_TRUE(key_is_dead(&self->pair, key_of(regions[i])));
	}
	EXPECT_TRUE(peer_writes(&other, key_of(foreign)));

	EXPECT_OK(rdmareg_domain_revoke(self->pair.owner));
	EXPECT_TRUE(peer_writes(&self->pair,
				key_of(REGISTER(buf, PAGE, ACCESS_RW))));
}

struct reader {
	struct rdmareg_conn *conn;
	struct rdmareg_region *local;
	struct key key;
	int ret;
};

static void *read_whole_key(void *arg)
{
	struct reader *reader = arg;

	reader->ret = rdmareg_conn_read(reader->conn, reader->local, 0,
					reader->key.length, reader->key.iova,
					reader->key.rkey, TIMEOUT_MS);
	return NULL;
}

TEST_F_TIMEOUT(path, a_read_under_a_revoke_fails_or_is_whole, 120)
{
	size_t length = 2 * MIB;
	uint8_t *original = buffer_new(length, 1),
		*source = buffer_reserve(length);
	volatile uint8_t *copy = buffer_reserve(length);
	struct reader reader = {
		.local = rdmareg_region_create(self->pair.peer, (void *)copy,
					       length,
					       RDMAREG_ACCESS_LOCAL_WRITE),
	};

	ASSERT_MADE(reader.local);
	for (size_t mark = 0; mark < length; mark += length / 4) {
		struct rdmareg_region *region;
		pthread_t thread;

		memcpy(source, original, length);
		memset((void *)copy, ~original[mark], length);
		region = REGISTER(source, length, ACCESS_READ);
		reader.conn = self->pair.peer_conn;
		reader.key = key_of(region);

		/* Revoke as the data passes the mark, then reuse the memory. */
		ASSERT_EQ(0, pthread_create(&thread, NULL, read_whole_key,
					    &reader));
		while (copy[mark] != original[mark])
			sched_yield();
		EXPECT_OK(rdmareg_region_revoke(region));
		memset(source, 0, length);
		ASSERT_EQ(0, pthread_join(thread, NULL));

		EXPECT_NE(-ETIMEDOUT, reader.ret);
		EXPECT_TRUE(reader.ret < 0 ||
			    bytes_match((void *)copy, original, length));
		EXPECT_OK(rdmareg_region_put(region));
		ASSERT_TRUE(pair_reconnect(&self->pair));
	}
}

TEST_HARNESS_MAIN
