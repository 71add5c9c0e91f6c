// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Attaching buffers to a driver. The disk's tests move bytes through them. */
#include <signal.h>
#include <sys/mman.h>

#include "lib/fixtures.h"
#include "lib/listing.h"

#define SIZE (5 * MIB)

FIXTURE(attach) {
	struct rdmareg_driver *driver;
	uint8_t *buf;
	long pinned;
};

FIXTURE_SETUP(attach)
{
	self->pinned = pinned_pages();
	rig_publish(true);
	self->driver = rdmareg_driver_open(TEST_ATTACH_POINT);
	ASSERT_MADE(self->driver);
	self->buf = buffer_reserve(SIZE);
}

FIXTURE_TEARDOWN_PARENT(attach)
{
	EXPECT_TRUE(pins_return_to(self->pinned));
	rig_publish(false);
	EXPECT_TRUE(rig_run("rig-replug"));
}

TEST_F(attach, a_buffer_larger_than_a_key_is_pinned_until_it_is_detached)
{
	struct rdmareg_span *span =
		rdmareg_span_attach(self->driver, self->buf + 1, SIZE - 2);
	struct rdmareg_span_info info;

	ASSERT_MADE(span);
	rdmareg_driver_close(self->driver);
	ASSERT_OK(rdmareg_span_query(span, &info, sizeof(info)));
	EXPECT_EQ((uintptr_t)self->buf + 1, info.addr);
	EXPECT_EQ(SIZE - 2, info.length);
	EXPECT_EQ(ACCESS_RW, info.access);
	EXPECT_EQ(RDMAREG_SPAN_USER, info.state);
	EXPECT_EQ(getpid(), info.pid);
	EXPECT_EQ(MIB, info.max_io);
	/* Keys of 2 MiB that start every 1 MiB. */
	EXPECT_EQ(4, info.keys);
	EXPECT_EQ(SIZE, vm_pin());

	EXPECT_OK(rdmareg_span_detach(span));
	EXPECT_EQ(0, vm_pin());
}

TEST_F(attach, the_process_sees_no_key)
{
	struct listing listing;
	int regions = 0;

	ASSERT_MADE(rdmareg_span_attach(self->driver, self->buf, PAGE));
	listing = listing_take();
	for (int i = 0; i < listing.count; i++) {
		const struct rdmareg_entry *entry = &listing.entries[i];

		if (entry->type != RDMAREG_TYPE_REGION)
			continue;
		regions++;
		EXPECT_EQ(0, entry->flags | entry->info.region.rkey |
				     entry->info.region.lkey);
	}
	EXPECT_EQ(1, regions);
	EXPECT_TRUE(rig_run(
		"rdmareg ls --json | jq -e '.domains[0] | .attach_points[0].name == \"test\" and .spans[0].pid == %d' >/dev/null",
		getpid()));
}

TEST_F(attach,
       read_only_memory_needs_the_flag_and_loses_the_right_to_be_written)
{
	struct rdmareg_span_attr attr = { sizeof(attr),
					  RDMAREG_ATTACH_READ_ONLY, self->buf,
					  PAGE };
	struct rdmareg_span_info info;
	struct rdmareg_span *span;

	ASSERT_EQ(0, mprotect(self->buf, PAGE, PROT_READ));
	EXPECT_NOT_MADE(rdmareg_span_attach(self->driver, self->buf, PAGE),
			EFAULT, NOT_WRITABLE);
	span = rdmareg_span_attach_attr(self->driver, &attr);
	ASSERT_MADE(span);
	ASSERT_OK(rdmareg_span_query(span, &info, sizeof(info)));
	EXPECT_EQ(ACCESS_READ, info.access);
}

TEST_F(attach, each_bad_argument_has_its_cause)
{
	struct rdmareg_driver *driver = self->driver;
	char name[RDMAREG_NAME_MAX + 1] = {};

	EXPECT_NOT_MADE(rdmareg_span_attach(driver, self->buf, 0), EINVAL,
			ZERO_LENGTH);
	EXPECT_NOT_MADE(rdmareg_span_attach(driver, self->buf, SIZE_MAX),
			EOVERFLOW, WRAPS);
	ASSERT_EQ(0, munmap(self->buf + PAGE, PAGE));
	EXPECT_NOT_MADE(rdmareg_span_attach(driver, self->buf, SIZE), EFAULT,
			NOT_MAPPED);
	EXPECT_NOT_MADE(rdmareg_span_attach(NULL, self->buf, PAGE), EINVAL,
			MISSING_ARGUMENT);

	EXPECT_NOT_MADE(rdmareg_driver_open(""), EINVAL, BAD_NAME);
	EXPECT_NOT_MADE(rdmareg_driver_open(memset(name, 'a',
						   RDMAREG_NAME_MAX)),
			EINVAL, BAD_NAME);
	EXPECT_NOT_MADE(rdmareg_span_attach(rdmareg_driver_open("a\nb"),
					    self->buf, PAGE),
			EINVAL, BAD_NAME);
	EXPECT_EQ(NULL, strchr(rdmareg_last_error(), '\n'));
	EXPECT_NOT_MADE(rdmareg_span_attach(rdmareg_driver_open("tes"),
					    self->buf, PAGE),
			ENOENT, NO_ATTACH_POINT);
	EXPECT_EQ(0, vm_pin());
}

TEST_F(attach, an_ordinary_user_is_refused)
{
	become_user(TEST_UID, SIZE);
	EXPECT_NOT_MADE(rdmareg_span_attach(self->driver, self->buf, PAGE),
			EPERM, NEEDS_ADMIN);
}

static bool withdrawal_takes_it_back(struct rdmareg_driver *driver, void *buf,
				     const char *command)
{
	struct rdmareg_span *span = rdmareg_span_attach(driver, buf, SIZE);
	struct rdmareg_span_info info;

	if (!span || !rig_run("%s", command))
		return complain("cannot attach and then run %s", command);
	if (vm_pin())
		return complain("%zu bytes stay pinned", vm_pin());
	return call_failed_with(rdmareg_span_query(span, &info, sizeof(info)),
				ENODEV, RDMAREG_CAUSE_UNPUBLISHED) &&
	       constructor_failed_with(rdmareg_span_attach(driver, buf, PAGE),
				       ENOENT, RDMAREG_CAUSE_NO_ATTACH_POINT) &&
	       call_succeeded(rdmareg_span_detach(span));
}

TEST_F(attach, unloading_the_driver_does_not_wait_for_the_process)
{
	EXPECT_TRUE(withdrawal_takes_it_back(self->driver, self->buf,
					     "rmmod rdmareg_publisher"));
}

TEST_F(attach, removing_the_device_does_not_wait_for_the_process)
{
	EXPECT_TRUE(withdrawal_takes_it_back(self->driver, self->buf,
					     "rig-unplug"));
}

TEST_F(attach, a_killed_process_leaves_nothing_pinned)
{
	pid_t pid = fork_or_die();

	if (!pid) {
		rdmareg_span_attach(rdmareg_driver_open(TEST_ATTACH_POINT),
				    self->buf, SIZE);
		pause();
		_exit(1);
	}
	EXPECT_TRUE(pins_return_to(self->pinned + SIZE / PAGE));
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	EXPECT_EQ(self->pinned, pinned_pages());
}

TEST_HARNESS_MAIN
