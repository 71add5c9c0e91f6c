// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What one process does, or what happens to it, must not reach another. */
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>

#include "lib/fixtures.h"
#include "lib/listing.h"
#include "lib/raw.h"

#define MANY 8000

FIXTURE(isolation) {
	int fd;
	uint32_t domain;
};

FIXTURE_SETUP(isolation)
{
	self->fd = raw_open();
	self->domain = raw_domain(self->fd);
}

FIXTURE_TEARDOWN_PARENT(isolation)
{
	EXPECT_TRUE(rig_run("rig-replug"));
}

TEST_F(isolation, no_open_or_close_waits_for_a_slow_removal)
{
	uint8_t *buf = buffer_new(PAGE, 1);
	int older = raw_open(), count = MANY / rig_slowdown();
	pid_t remover;

	for (int i = 0; i < count; i++)
		raw_region(self->fd, self->domain, buf, PAGE);
	remover = fork_or_die();
	if (!remover)
		_exit(!rig_run("rig-unplug"));
	while (vm_pin() == count * PAGE)
		;

	EXPECT_EQ(0, close(raw_open()));
	EXPECT_EQ(0, close(older));
	/* Some regions are left, so the removal was under way all that time. */
	EXPECT_LT(0, vm_pin());
	EXPECT_TRUE(child_succeeded(remover));
	EXPECT_EQ(0, vm_pin());
}

TEST_F(isolation, a_close_during_a_removal_leaves_nothing_pinned)
{
	uint8_t *buf = buffer_new(PAGE, 1);
	int count = MANY / 4 / rig_slowdown();
	pid_t remover;

	for (int i = 0; i < count; i++)
		raw_region(self->fd, self->domain, buf, PAGE);
	remover = fork_or_die();
	if (!remover)
		_exit(close(self->fd) || !rig_run("rig-unplug"));
	while (vm_pin() == count * PAGE)
		;

	EXPECT_EQ(0, close(self->fd));
	EXPECT_EQ(0, vm_pin());
	EXPECT_TRUE(child_succeeded(remover));
}

static long pins_ever(void)
{
	rig_write("/proc/sys/vm/stat_refresh", "1");
	return read_counter("/proc/vmstat", "nr_foll_pin_acquired");
}

TEST_F(isolation, a_range_past_the_end_of_a_file_makes_nobody_pin_twice)
{
	struct rdmareg_domain *other = rdmareg_domain_open(rig_device());
	uint8_t *buf = buffer_new(MIB, 1), *past_end;
	int file = memfd_create("short", 0);
	long before;

	ASSERT_EQ(0, ftruncate(file, PAGE + 1));
	past_end = mmap(NULL, 3 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED,
			file, 0);
	ASSERT_MADE(rdmareg_region_create(other, past_end, 2 * PAGE,
					  ACCESS_RW));
	EXPECT_NOT_MADE(rdmareg_region_create(other, past_end, 3 * PAGE,
					      ACCESS_RW),
			EFAULT, NOT_PINNABLE);
	EXPECT_EQ((uintptr_t)past_end + 2 * PAGE,
		  rdmareg_last_details()->value);

	before = pins_ever();
	raw_region(self->fd, self->domain, buf, MIB);
	EXPECT_GT(3 * MIB / 2 / PAGE, pins_ever() - before);
}

/* Runs @check as process 1 of a new PID namespace, as in a container. */
static bool in_container(bool (*check)(void))
{
	pid_t child = fork_or_die();

	if (child)
		return child_succeeded(child);
	if (unshare(CLONE_NEWUSER | CLONE_NEWPID))
		fatal("cannot make the namespaces");
	child = fork_or_die();
	_exit(child ? !child_succeeded(child) : !check());
}

static bool sees_only_its_own(void)
{
	struct rdmareg_listener_info *listeners;

	if (listing_take().count ||
	    rdmareg_list_listeners(&listeners, sizeof(*listeners)))
		return complain("another container's objects are listed");
	raw_domain(raw_open());
	return listing_take().count == 1;
}

TEST_F(isolation, a_container_with_the_same_uid_sees_nothing_of_ours)
{
	union ip_address ip = rig_ip(AF_INET, 0);
	struct rdmareg_listener_info *listeners;

	raw_region(self->fd, self->domain, buffer_new(PAGE, 1), PAGE);
	ASSERT_MADE(rdmareg_listener_open(&ip.sa, NULL));
	ASSERT_EQ(2, listing_take().count);
	ASSERT_EQ(1, rdmareg_list_listeners(&listeners, sizeof(*listeners)));
	EXPECT_EQ(getpid(), listeners->pid);
	EXPECT_TRUE(in_container(sees_only_its_own));
}

TEST_F(isolation, a_user_sees_no_listener_of_another)
{
	union ip_address ip = rig_ip(AF_INET, 0);
	struct rdmareg_listener_info *listeners;
	struct rdmareg_listener *own;

	ASSERT_MADE(rdmareg_listener_open(&ip.sa, NULL));
	become_user(TEST_UID, MIB);
	own = rdmareg_listener_open(&ip.sa, NULL);
	ASSERT_MADE(own);
	ASSERT_EQ(1, rdmareg_list_listeners(&listeners, sizeof(*listeners)));
	EXPECT_EQ(TEST_UID, listeners->uid);
	rdmareg_listener_close(own);
	EXPECT_EQ(0, rdmareg_list_listeners(&listeners, sizeof(*listeners)));
}

TEST_HARNESS_MAIN
