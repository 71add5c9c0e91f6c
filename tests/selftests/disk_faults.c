// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Faults under verified I/O through the nvme-rdma port, half of it from spans. */
#include "lib/disk_fixture.h"
#include "lib/sleeper.h"
#include "lib/traffic.h"

#define ATTACHED (TRAFFIC_THREADS / 2)
#define LOOP_SIZE (4 * MIB)

FIXTURE(fault) {
	long pinned;
};

FIXTURE_VARIANT(fault) {
	bool remote;
};

FIXTURE_VARIANT_ADD(fault, remote_invalidation) {
	.remote = true
};

FIXTURE_VARIANT_ADD(fault, local_invalidation) {
	.remote = false
};

FIXTURE_SETUP(fault)
{
	self->pinned = disk_enter(variant->remote);
}

FIXTURE_TEARDOWN_PARENT(fault)
{
	EXPECT_TRUE(disk_leave(self->pinned));
	target_restore();
}

static struct traffic *busy_disk(const char *options, const char *backing)
{
	struct traffic *traffic;

	errno = -disk_connect(options);
	if (errno)
		fatal("cannot connect the disk");
	traffic = traffic_start(backing);
	if (!traffic_flows(traffic) || disk_reconnects())
		fatal("the disk fails with no fault");
	return traffic;
}

static struct traffic *busy_loop_disk(void)
{
	target_make_loop();
	target_serve(1, TARGET_LOOP);
	return busy_disk("", TARGET_IMAGE);
}

/* I/O flows, through keys of its own and through spans. */
static bool flows(struct traffic *traffic)
{
	struct rdmareg_pool_info before = disk_counters(), seen;

	if (!traffic_flows(traffic))
		return false;
	seen = disk_counters_since(before);
	return (seen.registrations && seen.span_hits) ||
	       complain("%llu registrations and %llu span hits",
			seen.registrations, seen.span_hits);
}

static bool resumes(struct traffic *traffic, long reconnects)
{
	if (!eventually(disk_reconnects() >= reconnects && disk_is_live()))
		return complain("the disk did not reconnect");
	return flows(traffic) && (disk_reconnects() == reconnects ||
				  complain("%ld reconnects, not %ld",
					   disk_reconnects(), reconnects));
}

static bool ends_cleanly(struct traffic *traffic, long pinned, bool remote)
{
	return traffic_stop(traffic) && disk_is_idle() &&
	       disk_invalidated(disk_counters(), remote) &&
	       pins_return_to(pinned);
}

/* The disk took a buffer of ours along, and left its bytes alone. */
static bool was_let_go(struct rdmareg_span *span, const uint8_t *buf)
{
	struct rdmareg_span_info info;

	if (!eventually(!vm_pin()))
		return complain("the buffer is still pinned");
	if (rdmareg_span_query(span, &info, sizeof(info)) != -ENODEV)
		return complain("the buffer is still attached");
	return call_succeeded(rdmareg_span_detach(span)) &&
	       pattern_matches(buf, PAGE, 1);
}

/* Each reset lands at another point of an I/O's life. */
DISK_TEST(fault, io_and_its_spans_survive_resets)
{
	struct traffic *traffic = busy_disk("", TARGET_RAM);
	int resets = disk_rounds() / 4;

	for (int i = 0; i < resets; i++) {
		ASSERT_TRUE(eventually(disk_counters().in_use));
		ASSERT_TRUE(controller_reset(disk_controller));
		ASSERT_TRUE(resumes(traffic, 0));
	}
	EXPECT_EQ(ATTACHED, disk_objects(RDMAREG_TYPE_SPAN));
	EXPECT_TRUE(ends_cleanly(traffic, self->pinned, variant->remote));
	TH_LOG("%d resets", resets);
}

DISK_TEST(fault, io_waits_while_the_target_is_away_and_then_resumes)
{
	struct traffic *traffic = busy_disk("", TARGET_RAM);

	for (int round = 1; round <= 1 + disk_rounds() / 25; round++) {
		ASSERT_TRUE(eventually(disk_counters().in_use));
		target_listen(false);
		ASSERT_TRUE(eventually(!disk_is_live()));
		EXPECT_TRUE(traffic_waits(traffic));
		target_listen(true);
		ASSERT_TRUE(resumes(traffic, round));
	}
	EXPECT_TRUE(ends_cleanly(traffic, self->pinned, variant->remote));
}

DISK_TEST(fault, io_fails_and_the_disk_goes_if_the_target_stays_away)
{
	struct traffic *traffic = busy_disk("ctrl_loss_tmo=1", TARGET_RAM);
	uint8_t *buf = buffer_new(PAGE, 1);
	struct rdmareg_span *span = disk_attach(buf, PAGE, 0);
	long began = monotonic_ms();

	target_listen(false);
	ASSERT_TRUE(traffic_fails_with(traffic, EIO));
	EXPECT_GE(monotonic_ms() - began, 1000);
	EXPECT_TRUE(eventually(!controller_exists(disk_controller)));
	EXPECT_TRUE(was_let_go(span, buf));
}

DISK_TEST(fault, a_request_that_times_out_is_sent_again)
{
	struct traffic *traffic = busy_loop_disk();

	/* A request keeps its timeout, so the long ones must pass first. */
	disk_tune("io_timeout", 2000 * rig_slowdown());
	ASSERT_TRUE(traffic_flows(traffic));
	target_stall(true);
	EXPECT_TRUE(eventually(disk_timeouts()));
	disk_tune("io_timeout", 30000 * rig_slowdown());
	target_stall(false);
	ASSERT_TRUE(resumes(traffic, 1));
	EXPECT_TRUE(ends_cleanly(traffic, self->pinned, variant->remote));
}

static bool holds_only_zeroes(const char *device)
{
	uint8_t *seen = buffer_reserve(LOOP_SIZE);
	int fd = direct_open(device);
	bool blank = direct_read(fd, seen, LOOP_SIZE, 0) &&
		     bytes_match(seen, buffer_reserve(LOOP_SIZE), LOOP_SIZE);

	close(fd);
	return blank;
}

/*
 * A command names its namespace only by number, so no host can stop a write that
 * it sends before the target's notice of the change has arrived.
 */
DISK_TEST(fault, no_write_reaches_a_disk_that_took_the_namespace_over)
{
	uint8_t *attached = buffer_new(2 * PAGE, 1);
	uint8_t *plain = buffer_new(2 * PAGE, 2);
	struct rdmareg_span *span;
	struct nvme_disk other;
	int fd;

	target_make_loop();
	ASSERT_EQ(0, disk_connect("nr_io_queues=1"));
	span = disk_attach(attached, 2 * PAGE, 0);
	fd = direct_open(disk.device);
	ASSERT_TRUE(direct_write(fd, attached, 2 * PAGE, 0));

	target_serve(1, TARGET_LOOP);
	ASSERT_TRUE(eventually(!disk_has_attach_point(disk.name)));
	EXPECT_EQ(-1, pwrite(fd, attached, 2 * PAGE, 0));
	EXPECT_EQ(-1, pwrite(fd, plain, 2 * PAGE, 0));

	/* The other disk gets a name of its own, and the old one stays dead. */
	controller_rescan(disk_controller);
	ASSERT_TRUE(disk_appears(disk_controller, 1, &other));
	EXPECT_STRNE(disk.name, other.name);
	EXPECT_EQ(-1, pwrite(fd, attached, 2 * PAGE, 0));
	EXPECT_EQ(-1, pwrite(fd, plain, SECTOR, 0));
	EXPECT_TRUE(holds_only_zeroes(TARGET_LOOP));
	EXPECT_TRUE(device_holds(TARGET_RAM, 2 * PAGE, 0, 1));
	EXPECT_TRUE(was_let_go(span, attached));

	ASSERT_TRUE(direct_write(direct_open(other.device), plain, 2 * PAGE,
				 0));
	EXPECT_TRUE(device_holds(TARGET_LOOP, 2 * PAGE, 0, 2));
	EXPECT_TRUE(disk_invalidated(disk_counters(), variant->remote));
	EXPECT_EQ(0, disk_reconnects());
}

DISK_TEST(fault, removing_the_device_fails_io_and_deletes_the_controller)
{
	struct traffic *traffic = busy_disk("", TARGET_RAM);
	uint8_t *buf = buffer_new(PAGE, 1);
	struct rdmareg_span *span = disk_attach(buf, PAGE, 0);

	ASSERT_TRUE(rig_run("rdma link del %s", rig_device()));
	EXPECT_EQ(0, disk_objects(RDMAREG_TYPE_DOMAIN));
	ASSERT_TRUE(traffic_fails_with(traffic, EIO));
	EXPECT_TRUE(eventually(!controller_exists(disk_controller)));
	EXPECT_TRUE(was_let_go(span, buf));

	target_restore();
	traffic = busy_disk("", TARGET_RAM);
	ASSERT_TRUE(flows(traffic));
	EXPECT_TRUE(ends_cleanly(traffic, self->pinned, variant->remote));
}

FIXTURE(ending) {
	long pinned;
};

FIXTURE_SETUP(ending)
{
	self->pinned = disk_enter(true);
}

FIXTURE_TEARDOWN_PARENT(ending)
{
	EXPECT_TRUE(disk_leave(self->pinned));
	target_restore();
}

DISK_TEST(ending, a_process_killed_under_io_from_its_spans_leaves_nothing)
{
	struct traffic *traffic = busy_loop_disk();

	/* The stall makes sure that the signal finds the spans leased. */
	target_stall(true);
	EXPECT_TRUE(traffic_waits(traffic));
	traffic_signal(traffic);
	EXPECT_EQ(ATTACHED, disk_objects(RDMAREG_TYPE_SPAN));
	EXPECT_GT(pinned_pages(), self->pinned);
	target_stall(false);

	ASSERT_TRUE(traffic_kill(traffic));
	EXPECT_TRUE(pins_return_to(self->pinned));
	EXPECT_TRUE(eventually(!disk_objects(RDMAREG_TYPE_SPAN)));

	traffic = traffic_start(TARGET_IMAGE);
	ASSERT_TRUE(resumes(traffic, 0));
	EXPECT_TRUE(traffic_kill(traffic));
	EXPECT_TRUE(disk_is_idle());
	EXPECT_TRUE(pins_return_to(self->pinned));
}

/* An open multipath disk does not hold the modules of its paths. */
static bool unloads_under(struct traffic *traffic)
{
	uint8_t *buf = buffer_new(PAGE, 1);
	struct rdmareg_span *span = disk_attach(buf, PAGE, 0);

	errno = -disk_unload();
	if (errno)
		return complain("cannot unload the module: %m");
	return traffic_fails_with(traffic, EIO) && was_let_go(span, buf);
}

DISK_TEST(ending, the_module_unloads_under_io)
{
	EXPECT_TRUE(unloads_under(busy_disk("", TARGET_RAM)));
}

DISK_TEST(ending, the_module_unloads_while_io_waits_for_a_reconnect)
{
	struct traffic *traffic = busy_disk("", TARGET_RAM);

	target_listen(false);
	ASSERT_TRUE(eventually(!disk_is_live()));
	EXPECT_TRUE(traffic_waits(traffic));
	EXPECT_TRUE(unloads_under(traffic));
}
