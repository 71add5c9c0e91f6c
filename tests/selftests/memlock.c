// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Pinned pages are charged to RLIMIT_MEMLOCK, and the charge comes back. */
#include <pthread.h>

#include "lib/paths.h"

#define LIMIT (64 * KIB)
#define LIMIT_PAGES (LIMIT / PAGE)

TEST_F(path, the_page_past_the_limit_is_refused)
{
	uint8_t *buf = buffer_new(LIMIT + PAGE, 1);
	struct rdmareg_region *regions[LIMIT_PAGES];

	become_user(TEST_UID, LIMIT);
	for (size_t i = 0; i < LIMIT_PAGES; i++)
		regions[i] = REGISTER(buf + i * PAGE, PAGE, ACCESS_RW);
	EXPECT_NOT_MADE(TRY_REGISTER(buf + LIMIT, PAGE, ACCESS_RW), ENOMEM,
			MEMLOCK);
	EXPECT_NE(NULL,
		  strstr(rdmareg_last_error(),
			 "RLIMIT_MEMLOCK is 65536 bytes, 65536 are pinned"));
	EXPECT_EQ(LIMIT, vm_pin());

	EXPECT_OK(rdmareg_region_put(regions[0]));
	regions[0] = REGISTER(buf + LIMIT, PAGE, ACCESS_RW);
	for (size_t i = 0; i < LIMIT_PAGES; i++)
		EXPECT_OK(rdmareg_region_put(regions[i]));
	EXPECT_EQ(0, vm_pin());
}

TEST_F(path, the_error_gives_the_call_the_limit_and_what_is_pinned)
{
	uint8_t *buf = buffer_new(LIMIT + PAGE, 1);
	char expected[256];

	become_user(TEST_UID, LIMIT);
	EXPECT_NOT_MADE(TRY_REGISTER(buf, LIMIT + PAGE, ACCESS_WRITE), ENOMEM,
			MEMLOCK);
	snprintf(expected, sizeof(expected),
		 "cannot register 69632 bytes at %p for remote-write on rxe0: RLIMIT_MEMLOCK is 65536 bytes, 0 are pinned",
		 buf);
	EXPECT_STREQ(expected, rdmareg_last_error());
	EXPECT_EQ(0, vm_pin());
}

TEST_F(path, a_limit_of_zero_forbids_registration)
{
	become_user(TEST_UID, 0);
	EXPECT_NOT_MADE(TRY_REGISTER(buffer_new(PAGE, 1), 1, ACCESS_READ),
			EPERM, MEMLOCK_ZERO);
	EXPECT_EQ(0, vm_pin());
}

TEST_F(path, cap_ipc_lock_lifts_the_limit_but_pages_are_still_counted)
{
	limit_memlock(0);
	REGISTER(buffer_new(2 * LIMIT, 1), 2 * LIMIT, ACCESS_RW);
	EXPECT_EQ(2 * LIMIT, vm_pin());
}

TEST_F(path, each_region_is_charged_once_for_every_page_that_it_touches)
{
	uint8_t *buf = buffer_new(2 * PAGE, 1);

	become_user(TEST_UID, LIMIT);
	REGISTER(buf + PAGE - 1, 2, ACCESS_RW);
	EXPECT_EQ(2 * PAGE, vm_pin());
	REGISTER(buf, PAGE, ACCESS_READ);
	EXPECT_EQ(3 * PAGE, vm_pin());
	REGISTER(buf, PAGE, ACCESS_RW | RDMAREG_ACCESS_MW_BIND);
	EXPECT_EQ(4 * PAGE, vm_pin());
}

TEST_F(path, the_limit_spans_domains_and_a_revoke_makes_room)
{
	uint8_t *buf = buffer_new(LIMIT, 1);
	struct rdmareg_region *region;

	become_user(TEST_UID, LIMIT);
	region = REGISTER(buf, LIMIT, ACCESS_RW);
	EXPECT_NOT_MADE(rdmareg_region_create(self->pair.peer, buf, 1, 0),
			ENOMEM, MEMLOCK);
	ASSERT_OK(rdmareg_region_revoke(region));
	EXPECT_TRUE(peer_writes(&self->pair,
				key_of(REGISTER(buf, LIMIT / 2, ACCESS_RW))));

	/* Putting the revoked region returns nothing a second time. */
	EXPECT_OK(rdmareg_region_put(region));
	EXPECT_EQ(LIMIT / 2, vm_pin());
}

static void *register_until_refused(void *domain)
{
	uint8_t *buf = buffer_new(PAGE, 1);
	size_t count = 0;

	while (count <= LIMIT_PAGES &&
	       rdmareg_region_create(domain, buf, PAGE, ACCESS_RW))
		count++;
	return (void *)count;
}

TEST_F(path, racing_threads_do_not_pass_the_limit)
{
	pthread_t threads[4];
	size_t total = 0;
	void *count;

	become_user(TEST_UID, LIMIT);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL,
					    register_until_refused,
					    self->pair.owner));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		ASSERT_EQ(0, pthread_join(threads[i], &count));
		total += (size_t)count;
	}
	EXPECT_EQ(LIMIT_PAGES, total);
	EXPECT_EQ(LIMIT, vm_pin());
}

TEST_HARNESS_MAIN
