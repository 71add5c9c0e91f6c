// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* One arena on two devices, rxe1 and rxe2, of which the first is removed. */
#include <sys/mman.h>

#include "lib/arenas.h"
#include "lib/exporter.h"
#include "lib/fixtures.h"

#define MOST_DOMAINS 32

FIXTURE(two) {
	struct pair pairs[MOST_DOMAINS];
	struct rdmareg_region *regions[MOST_DOMAINS];
	long pinned;
};

FIXTURE_SETUP(two)
{
	self->pinned = pinned_pages();
	ASSERT_TRUE(rig_run("rig-veth start"));
}

FIXTURE_TEARDOWN_PARENT(two)
{
	EXPECT_TRUE(pins_return_to(self->pinned));
	EXPECT_TRUE(rig_run("rig-veth stop"));
}

/* Even pairs are on rxe1, and odd ones on rxe2. */
static bool open_pair(struct pair *pairs, int i)
{
	const char *device = i % 2 ? "rxe2" : "rxe1";
	const char *ip = i % 2 ? "198.51.100.2" : "198.51.100.1";

	return pair_open_between(&pairs[i], device, ip, device, ip);
}

TEST_F_TIMEOUT(two, an_arena_serves_many_domains_and_outlives_a_device, 280)
{
	/* tests/stress/arena_4gib.sh asks for the full size. */
	const bool full = atoi(getenv("RDMAREG_TEST_ROUNDS") ?: "") >= 100 &&
			  sizeof(size_t) > 4;
	const int domains = full ? MOST_DOMAINS : 4;
	const size_t share = full ? 128 * MIB : 8 * MIB, length = 3 * MIB;
	const size_t size = domains * share;
	uint8_t *memory = memory_reserve(size, true);
	struct rdmareg_arena *arena = arena_new(memory, size, ACCESS_RW);
	struct rdmareg_region **regions = self->regions;
	struct pair *pairs = self->pairs;
	struct rdmareg_region_info info;

	/* Each region ends just before its share does, and the last at the very end. */
	for (int i = 0; i < domains; i++) {
		size_t end = (i + 1) * share - 1001 * (domains - 1 - i);

		ASSERT_TRUE(open_pair(pairs, i));
		regions[i] = arena_cut(arena, pairs[i].owner, end - length,
				       length, ACCESS_RW);
		ASSERT_EQ(memory + end - length, key_of(regions[i]).memory);
	}
	EXPECT_EQ(size, vm_pin());
	EXPECT_EQ(self->pinned + size / PAGE, pinned_pages());
	EXPECT_EQ(2, arena_info(arena).devices);
	TH_LOG("%zu MiB serve %d domains", size / MIB, domains);
	for (int i = 0; i < domains; i++) {
		struct key neighbours = key_of(regions[(i + 2) % domains]);

		EXPECT_TRUE(key_is_exact(&pairs[i], key_of(regions[i])));
		EXPECT_TRUE(peer_cannot_write(&pairs[i],
					      key_slice(neighbours, 0, 8)));
	}

	ASSERT_TRUE(rig_run("rdma link delete rxe1"));
	EXPECT_EQ(size, vm_pin());
	EXPECT_EQ(1, arena_info(arena).devices);
	EXPECT_NOT_MADE(rdmareg_arena_region(arena, pairs[0].owner, 0, 1, 0),
			ENODEV, DEVICE_REMOVED);
	for (int i = 0; i < domains; i += 2) {
		EXPECT_FAILS(rdmareg_region_query(regions[i], &info,
						  sizeof(info)),
			     ENODEV, DEVICE_REMOVED);
		EXPECT_TRUE(peer_writes(&pairs[i + 1],
					key_slice(key_of(regions[i + 1]), MIB,
						  PAGE)));
	}
	EXPECT_TRUE(key_is_exact(&pairs[1],
				 key_of(arena_cut(arena, pairs[1].owner, 0,
						  PAGE, ACCESS_RW))));

	/* The device comes back, and the arena is mapped for it again. */
	ASSERT_TRUE(rig_run("rdma link add rxe1 type rxe netdev rv0"));
	ASSERT_TRUE(open_pair(pairs, 0));
	EXPECT_TRUE(key_is_exact(&pairs[0],
				 key_of(arena_cut(arena, pairs[0].owner,
						  size / 2 - MIB, length,
						  ACCESS_RW))));
	EXPECT_EQ(size, vm_pin());
}

TEST_F(two, a_dmabuf_outlives_a_device)
{
	int dmabuf = exporter_new(4, 0, 0);
	uint8_t *memory = dmabuf_map(dmabuf, 4 * PAGE, PROT_READ | PROT_WRITE);
	struct rdmareg_arena *arena = rdmareg_arena_import(dmabuf, 0, 4 * PAGE,
							   ACCESS_RW);
	struct key keys[2];

	ASSERT_MADE(arena);
	for (int i = 0; i < 2; i++) {
		ASSERT_TRUE(open_pair(self->pairs, i));
		keys[i] = key_of(arena_cut(arena, self->pairs[i].owner, 100,
					   3 * PAGE, ACCESS_RW));
		keys[i].memory = memory + 100;
		EXPECT_TRUE(peer_writes(&self->pairs[i], keys[i]));
	}
	EXPECT_EQ(NULL, strstr(exporter_log(), "detach"));

	ASSERT_TRUE(rig_run("rdma link delete rxe1"));
	EXPECT_NE(NULL, strstr(exporter_log(), "unpin detach"));
	EXPECT_EQ(1, arena_info(arena).devices);
	EXPECT_TRUE(key_is_exact(&self->pairs[1], keys[1]));
}

TEST_HARNESS_MAIN
