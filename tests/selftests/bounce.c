// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A device that is given bounce buffers, as under "rdmareg-vm --dma bounce". A
 * peer would reach a copy of the memory, so each kind of region must be refused.
 */
#include <pthread.h>
#include <stdatomic.h>

#include <rdmareg-cache.h>

#include "lib/exporter.h"
#include "lib/fixtures.h"

FIXTURE(bounce) {
	struct pair pair;
};

FIXTURE_SETUP(bounce)
{
	ASSERT_TRUE(pair_open(&self->pair));
}

FIXTURE_TEARDOWN(bounce)
{
	EXPECT_EQ(0, vm_pin());
	pair_close(&self->pair);
}

TEST_F(bounce, the_device_says_so)
{
	struct rdmareg_device_info info;

	ASSERT_OK(rdmareg_domain_query_device(self->pair.owner, &info,
					      sizeof(info)));
	EXPECT_EQ(RDMAREG_DMA_BOUNCED, info.dma);
	EXPECT_TRUE(rig_run("rdmareg doctor >/tmp/said; [ $? = 1 ]"));
	EXPECT_TRUE(rig_run(
		"grep -q 'FAIL dma  *bounced: .*swiotlb=force' /tmp/said"));
}

TEST_F(bounce, every_region_is_refused_and_its_bytes_stay)
{
	static const unsigned int rights[] = {
		0,
		ACCESS_READ,
		RDMAREG_ACCESS_LOCAL_WRITE,
		ACCESS_RW,
		ACCESS_RW | RDMAREG_ACCESS_MW_BIND,
	};
	static const size_t lengths[] = { 1, PAGE, 300 * KIB, 3 * MIB };
	uint8_t *buf = buffer_new(3 * MIB, 1);

	for (size_t i = 0; i < ARRAY_SIZE(rights); i++)
		for (size_t j = 0; j < ARRAY_SIZE(lengths); j++)
			EXPECT_NOT_MADE(rdmareg_region_create(self->pair.owner,
							      buf, lengths[j],
							      rights[i]),
					EOPNOTSUPP, NEEDS_SYNC);
	EXPECT_TRUE(pattern_matches(buf, 3 * MIB, 1));
}

TEST_F(bounce, an_arenas_region_is_refused_and_its_bytes_stay)
{
	uint8_t *buf = buffer_new(MIB, 1);
	struct rdmareg_arena *arena = rdmareg_arena_create(buf, MIB, ACCESS_RW);

	ASSERT_MADE(arena);
	EXPECT_NOT_MADE(rdmareg_arena_region(arena, self->pair.owner, 0, PAGE,
					     ACCESS_RW),
			EOPNOTSUPP, NEEDS_SYNC);
	EXPECT_OK(rdmareg_arena_put(arena));
	EXPECT_TRUE(pattern_matches(buf, MIB, 1));
}

TEST_F(bounce, a_dmabufs_region_is_refused)
{
	struct rdmareg_arena *arena =
		rdmareg_arena_import(exporter_new(1, 0, 0), 0, PAGE, ACCESS_RW);

	ASSERT_MADE(arena);
	EXPECT_NOT_MADE(rdmareg_arena_region(arena, self->pair.owner, 0, PAGE,
					     ACCESS_RW),
			EOPNOTSUPP, NEEDS_SYNC);
}

TEST_F(bounce, a_cache_over_a_domain_is_refused)
{
	struct rdmareg_cache *cache = rdmareg_cache_create(self->pair.owner,
							   NULL);
	struct rdmareg_lease lease;

	ASSERT_MADE(cache);
	EXPECT_FAILS(rdmareg_cache_get(cache, buffer_new(PAGE, 1), PAGE,
				       ACCESS_RW, &lease),
		     EOPNOTSUPP, NEEDS_SYNC);
	EXPECT_OK(rdmareg_cache_destroy(cache));
}

TEST_F(bounce, an_attach_is_refused)
{
	struct rdmareg_driver *driver;

	rig_publish(true);
	driver = rdmareg_driver_open(TEST_ATTACH_POINT);
	ASSERT_MADE(driver);
	EXPECT_NOT_MADE(rdmareg_span_attach(driver, buffer_new(MIB, 1), MIB),
			EOPNOTSUPP, NEEDS_SYNC);
	rdmareg_driver_close(driver);
}

struct counter {
	atomic_ulong *word;
	unsigned long added;
	atomic_bool stop;
};

static void *count(void *arg)
{
	struct counter *counter = arg;

	for (; !counter->stop; counter->added++)
		++*counter->word;
	return NULL;
}

/* Unmapping a bounce buffer can copy a snapshot over the newer bytes. */
TEST_F(bounce, a_refusal_loses_no_store_of_another_thread)
{
	uint8_t *buf = buffer_reserve(MIB);
	struct counter counter = { .word = (atomic_ulong *)buf };
	pthread_t thread;

	ASSERT_EQ(0, pthread_create(&thread, NULL, count, &counter));
	while (!*counter.word)
		sched_yield();
	for (int i = 0; i < 200; i++)
		EXPECT_NOT_MADE(rdmareg_region_create(
					self->pair.owner, buf, MIB,
					ACCESS_RW | RDMAREG_ACCESS_MW_BIND),
				EOPNOTSUPP, NEEDS_SYNC);
	counter.stop = true;
	pthread_join(thread, NULL);
	EXPECT_EQ(counter.added, *counter.word);
}

TEST_F(bounce, messages_arrive_whole)
{
	uint8_t sent[KIB], seen[KIB];

	for (unsigned int seed = 0; seed < 100; seed++) {
		pattern_fill(sent, sizeof(sent), seed);
		ASSERT_OK(rdmareg_conn_send(self->pair.peer_conn, sent,
					    sizeof(sent), TIMEOUT_MS));
		ASSERT_EQ(sizeof(seen),
			  rdmareg_conn_receive(self->pair.owner_conn, seen,
					       sizeof(seen), TIMEOUT_MS));
		ASSERT_TRUE(pattern_matches(seen, sizeof(seen), seed));
	}
}

TEST_HARNESS_MAIN
