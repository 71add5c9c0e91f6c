// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Listings of devices, GIDs and objects, and who may see what in them. */
#include <net/if.h>
#include <sys/prctl.h>

#include "lib/fixtures.h"
#include "lib/listing.h"
#include "lib/raw.h"
#include "lib/scene.h"

#define MANY 300

FIXTURE(listing) {
};

FIXTURE_SETUP(listing)
{
	/* The last test's children may still be exiting. */
	ASSERT_TRUE(eventually(!listing_take().count));
}

FIXTURE_TEARDOWN(listing)
{
}

/* Lists "step" elements at a time into "all", and returns how many there were. */
static int list_in_steps(int fd, unsigned int nr, uint32_t handle,
			 uint32_t step, void *all)
{
	struct call call;
	int count = 0;

	call_init(&call, nr, handle);
	call.list.entries.count = step;
	do {
		if (count > MANY)
			fatal("the listing does not end");
		call.list.entries.ptr = (uintptr_t)all +
					count * call.list.entries.size;
		call_must(fd, &call);
		call.list.cursor = call.list.out_cursor;
		count += call.list.out_count;
	} while (call.list.out_count == step);
	return count;
}

TEST_F(listing, the_device_is_listed_with_its_limits)
{
	struct rdmareg_device_info *devices;

	ASSERT_EQ(1, rdmareg_list_devices(&devices, sizeof(*devices)));
	EXPECT_STREQ(rig_device(), devices->name);
	EXPECT_EQ(RDMAREG_TRANSPORT_ROCE, devices->transport);
	EXPECT_EQ(RDMAREG_DEVICE_ATOMICS |
			  (rig_fast_reg_run() ? 0 : RDMAREG_DEVICE_USER_MR),
		  devices->flags);
	EXPECT_EQ(1, devices->ports);
	EXPECT_EQ(32767, devices->max_addresses);
	EXPECT_EQ(rig_fast_reg_run() ? 2 * MIB : GIB, devices->max_user_length);
	EXPECT_EQ(2 * MIB, devices->max_fast_length);
}

TEST_F(listing, the_gids_include_the_ip_address)
{
	union ip_address ip = rig_ip(AF_INET6, 0);
	static struct rdmareg_gid_info gids[2 * MANY];
	int fd = raw_open();
	int count = list_in_steps(fd, RDMAREG_IOC_LIST_GIDS, raw_domain(fd),
				  MANY, gids);
	int found = 0;

	for (int i = 0; i < count; i++) {
		EXPECT_EQ(1, gids[i].port);
		EXPECT_EQ(RDMAREG_GID_ROCE_V2, gids[i].type);
		EXPECT_EQ(if_nametoindex(rig_netdev()), gids[i].ifindex);
		found += !memcmp(gids[i].gid, &ip.in6.sin6_addr,
				 sizeof(gids[i].gid));
	}
	EXPECT_EQ(1, found);
}

TEST_F(listing, each_domain_is_followed_by_its_objects)
{
	const struct rdmareg_entry *region;
	static struct scene scene;
	struct listing listing;
	uint32_t current = 0;

	scene_open(&scene);
	listing = listing_take();
	region = listing_region_at(listing, scene.memory);
	for (int i = 0; i < listing.count; i++) {
		const struct rdmareg_entry *entry = &listing.entries[i];

		if (entry->type == RDMAREG_TYPE_DOMAIN)
			current = entry->domain;
		EXPECT_EQ(current, entry->domain);
		EXPECT_EQ(entry->type == RDMAREG_TYPE_DOMAIN, !entry->id);
	}
	ASSERT_NE(NULL, region);
	for (int type = RDMAREG_TYPE_DOMAIN; type <= RDMAREG_TYPE_DGRAM; type++)
		EXPECT_EQ(type != RDMAREG_TYPE_LISTENER,
			  listing_count(listing, region->domain, type));
}

TEST_F(listing, a_domain_shows_its_owner_and_its_counts)
{
	uint8_t *buf = buffer_new(PAGE, 1);
	struct rdmareg_region *regions[3];
	const struct rdmareg_entry *entry;
	struct rdmareg_domain *domain;

	prctl(PR_SET_NAME, "odd \"name\"\n");
	become_user(TEST_UID, MIB);
	domain = rdmareg_domain_open(rig_device());
	ASSERT_MADE(domain);
	for (size_t i = 0; i < ARRAY_SIZE(regions); i++) {
		regions[i] = rdmareg_region_create(domain, buf, PAGE,
						   ACCESS_RW);
		ASSERT_MADE(regions[i]);
	}
	ASSERT_OK(rdmareg_region_put(regions[0]));
	ASSERT_OK(rdmareg_region_revoke(regions[1]));
	ASSERT_OK(rdmareg_region_revoke(regions[1]));

	entry = listing_domain_of(listing_take(), getpid());
	ASSERT_NE(NULL, entry);
	EXPECT_STREQ(rig_device(), entry->info.domain.device);
	EXPECT_STREQ("odd \"name\"\n", entry->info.domain.owner);
	EXPECT_EQ(TEST_UID, entry->info.domain.uid);
	EXPECT_EQ(RDMAREG_DOMAIN_USER, entry->info.domain.state);
	EXPECT_EQ(3, entry->info.domain.holders);
	EXPECT_EQ(3, entry->info.domain.registrations);
	EXPECT_EQ(1, entry->info.domain.revocations);
}

TEST_F(listing, a_cursor_gives_the_same_list_in_steps_of_any_size)
{
	static const unsigned int lists[] = { RDMAREG_IOC_LIST_DEVICES,
					      RDMAREG_IOC_LIST_GIDS,
					      RDMAREG_IOC_LIST_OBJECTS };
	static struct rdmareg_entry whole[2 * MANY], pieced[2 * MANY];
	uint8_t *buf = buffer_new(PAGE, 1);
	int fd = raw_open();

	for (int i = 0; i < 3; i++) {
		uint32_t domain = raw_domain(fd);

		for (int j = 0; j < 2 * i; j++)
			raw_region(fd, domain, buf, PAGE);
	}

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		uint32_t handle = lists[i] == RDMAREG_IOC_LIST_GIDS ?
					  raw_domain(fd) :
					  0;
		int count = list_in_steps(fd, lists[i], handle, MANY, whole);

		ASSERT_LT(0, count);
		for (int step = 1; step <= count; step++) {
			memset(pieced, 0, sizeof(pieced));
			ASSERT_EQ(count, list_in_steps(fd, lists[i], handle,
						       step, pieced));
			EXPECT_TRUE(bytes_match(pieced, whole,
						count * ioctl_spec(lists[i])
								->element));
		}
	}
}

TEST_F(listing, a_cursor_survives_the_end_of_what_it_last_gave)
{
	uint8_t *buf = buffer_new(PAGE, 1);
	uint32_t regions[10], seen = 0;
	int fd = raw_open();
	uint32_t domain = raw_domain(fd);
	struct call list, destroy;

	for (size_t i = 0; i < ARRAY_SIZE(regions); i++)
		regions[i] = raw_region(fd, domain, buf + i, 1);

	call_init(&list, RDMAREG_IOC_LIST_OBJECTS, 0);
	for (call_must(fd, &list); list.list.out_count; call_must(fd, &list)) {
		list.list.cursor = list.list.out_cursor;
		if (list.data.entry.type != RDMAREG_TYPE_REGION)
			continue;
		call_init(&destroy, RDMAREG_IOC_DESTROY,
			  regions[list.data.entry.info.region.addr % PAGE]);
		call_must(fd, &destroy);
		seen++;
	}
	EXPECT_EQ(ARRAY_SIZE(regions), seen);
}

TEST_F(listing, a_long_listing_has_every_region_once)
{
	uint8_t *buf = buffer_new(PAGE, 1);
	int fd = raw_open();
	uint32_t domain = raw_domain(fd);
	struct listing listing;

	for (int i = 0; i < MANY; i++)
		raw_region(fd, domain, buf + i, 1);
	listing = listing_take();
	EXPECT_EQ(MANY + 1, listing.count);
	for (int i = 0; i < MANY; i++)
		ASSERT_NE(NULL, listing_region_at(listing, buf + i));
}

/* Starts a process of that user which holds a region until this one exits. */
static pid_t hold_region_as(uid_t uid, uint8_t *buf)
{
	int ready[2], stay[2];
	pid_t child;
	char byte;

	if (pipe(ready) || pipe(stay))
		fatal("cannot make a pipe");
	child = fork_or_die();
	if (!child) {
		int fd;

		become_user(uid, MIB);
		fd = raw_open();
		raw_region(fd, raw_domain(fd), buf, PAGE);
		close(stay[1]);
		close(ready[1]);
		_exit(read(stay[0], &byte, 1));
	}
	close(ready[1]);
	if (read(ready[0], &byte, 1))
		fatal("the child did not start");
	return child;
}

TEST_F(listing, a_user_sees_its_own_objects_and_no_others)
{
	uint8_t *buf = buffer_new(3 * PAGE, 1);
	const struct rdmareg_entry *entry;
	struct listing listing;

	hold_region_as(0, buf);
	hold_region_as(TEST_UID + 1, buf + PAGE);
	hold_region_as(TEST_UID, buf + 2 * PAGE);
	ASSERT_EQ(6, listing_take().count);

	become_user(TEST_UID, MIB);
	listing = listing_take();
	EXPECT_EQ(2, listing.count);
	entry = listing_region_at(listing, buf + 2 * PAGE);
	ASSERT_NE(NULL, entry);
	EXPECT_EQ(RDMAREG_ENTRY_KEYS, entry->flags);
	EXPECT_NE(0, entry->info.region.rkey);
}

TEST_F(listing, root_sees_the_regions_of_others_without_their_keys)
{
	uint8_t *buf = buffer_new(PAGE, 1);
	const struct rdmareg_entry *entry;
	struct listing listing;
	pid_t child;

	child = hold_region_as(TEST_UID, buf);
	listing = listing_take();
	entry = listing_region_at(listing, buf);
	ASSERT_NE(NULL, entry);
	EXPECT_EQ(PAGE, entry->info.region.length);
	EXPECT_EQ(1, entry->info.region.holders);
	EXPECT_EQ(0, entry->flags);
	EXPECT_EQ(0, entry->info.region.lkey);
	EXPECT_EQ(0, entry->info.region.rkey);

	entry = listing_domain_of(listing, child);
	ASSERT_NE(NULL, entry);
	EXPECT_EQ(TEST_UID, entry->info.domain.uid);
}

TEST_HARNESS_MAIN
