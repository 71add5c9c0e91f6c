// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* O_DIRECT I/O through the port of nvme-rdma, the stock driver, and a span. */
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rdmareg.h>

#include "lib/command.h"
#include "lib/report.h"
#include "lib/setup.h"

#define TARGET 1.02
#define LENGTH (128 * KIB)
#define SAMPLES 11
/* The two drivers have one name, so they take turns at being loaded. */
#define TURNS 3
#define COUNTED_IOS 100
#define SCHED_FEATURES "/sys/kernel/debug/sched/features"

enum side {
	STOCK,
	PORT,
	SPAN,
	SIDES
};

struct counts {
	uint64_t registrations;
	uint64_t invalidations;
	uint64_t span_hits;
};

struct io {
	const char *name;
	void (*call)(void *io);
	size_t length;
	double totals[SIDES][TURNS];
};

/* One buffer for all, since its layout in memory decides the list's length. */
static unsigned char *buffer;
static int disk = -1;

static void disk_read(void *io)
{
	ssize_t length = ((struct io *)io)->length;

	if (pread(disk, buffer, length, 0) != length)
		err(EXIT_FAILURE, "read");
}

static void disk_write(void *io)
{
	ssize_t length = ((struct io *)io)->length;

	if (pwrite(disk, buffer, length, 0) != length)
		err(EXIT_FAILURE, "write");
}

static struct io ios[] = {
	{ .name = "read 4 KiB", .call = disk_read, .length = 4 * KIB },
	{ .name = "write 4 KiB", .call = disk_write, .length = 4 * KIB },
	{ .name = "read 128 KiB", .call = disk_read, .length = LENGTH },
	{ .name = "write 128 KiB", .call = disk_write, .length = LENGTH },
};

/* A small write carries its data in the command, and never needs a key. */
static struct io whole_buffer = { .length = LENGTH };

static void check_copy(void)
{
	static unsigned char seed;

	seed++;
	for (size_t i = 0; i < LENGTH; i++)
		buffer[i] = seed + i % 251;
	disk_write(&whole_buffer);
	memset(buffer, 0, LENGTH);
	disk_read(&whole_buffer);
	for (size_t i = 0; i < LENGTH; i++)
		if (buffer[i] != (unsigned char)(seed + i % 251))
			errx(EXIT_FAILURE, "byte %zu was read back wrong", i);
}

static void measure(enum side side, unsigned int turn)
{
	check_copy();
	for (struct io *io = ios; io < ios + ARRAY_SIZE(ios); io++) {
		const struct bench_side call = { io->call, io };
		struct bench_cost cost;

		bench_measure(&call, &cost, 1, SAMPLES);
		io->totals[side][turn] = cost.total;
	}
}

static void report_costs(enum side ours, enum side peer, double target)
{
	for (struct io *io = ios; io < ios + ARRAY_SIZE(ios); io++)
		bench_row(bench_text("%s, total", io->name),
			  bench_median(io->totals[ours], TURNS),
			  bench_median(io->totals[peer], TURNS), target);
}

/* The port's are the only pools. */
static struct counts pool_counts(void)
{
	struct rdmareg_entry *entries;
	int count = rdmareg_list_objects(&entries, sizeof(*entries));
	struct counts sum = { 0 };

	if (count < 0)
		errx(EXIT_FAILURE, "%s", rdmareg_last_error());
	for (int i = 0; i < count; i++) {
		const struct rdmareg_pool_info *pool = &entries[i].info.pool;

		if (entries[i].type != RDMAREG_TYPE_POOL)
			continue;
		sum.registrations += pool->registrations;
		sum.invalidations += pool->remote_invalidations +
				     pool->local_invalidations;
		sum.span_hits += pool->span_hits;
	}
	free(entries);
	return sum;
}

static struct counts count_ios(void)
{
	struct counts before = pool_counts(), after;

	for (size_t i = 0; i < COUNTED_IOS; i += 2) {
		disk_read(&whole_buffer);
		disk_write(&whole_buffer);
	}
	after = pool_counts();
	return (struct counts){
		.registrations = after.registrations - before.registrations,
		.invalidations = after.invalidations - before.invalidations,
		.span_hits = after.span_hits - before.span_hits,
	};
}

static void count_row(const char *label, uint64_t span, uint64_t plain,
		      uint64_t target)
{
	printf("  %-26s %12ju %12ju %8s  == %ju %s\n", label, span, plain, "",
	       target, bench_verdict(span == target));
}

static void report_counts(struct counts span, struct counts plain)
{
	if (plain.registrations < COUNTED_IOS ||
	    plain.invalidations < COUNTED_IOS)
		errx(EXIT_FAILURE, "the pools do not count I/O outside a span");

	bench_table(bench_text("%d reads and writes", COUNTED_IOS),
		    "the pools' counters", "span", "no span");
	count_row("registrations", span.registrations, plain.registrations, 0);
	count_row("invalidations", span.invalidations, plain.invalidations, 0);
	count_row("span hits", span.span_hits, plain.span_hits, COUNTED_IOS);
}

/* Returns the disk's name. The driver must be loaded. */
static const char *connect_disk(void)
{
	const char *path = bench_command("rig-nvmet", "connect");
	const char *name = bench_text("%s", basename(path));

	disk = open(path, O_RDWR | O_DIRECT | O_CLOEXEC);
	if (disk < 0)
		err(EXIT_FAILURE, "%s", path);
	bench_write_file(bench_text("/sys/block/%s/queue/scheduler", name),
			 "none");
	return name;
}

static void disconnect_disk(void)
{
	close(disk);
	disk = -1;
	bench_command("rig-nvmet", "disconnect");
}

static void stop(void)
{
	disconnect_disk();
	bench_command("rig-nvmet", "stop");
	if (!access("/sys/module/nvme_rdma", F_OK))
		bench_command("rmmod", "nvme_rdma");
	bench_write_file(SCHED_FEATURES, "WAKEUP_PREEMPTION");
}

static void start(void)
{
	atexit(stop);
	/*
	 * An I/O passes through several workers. If they preempt each other, they
	 * settle into patterns whose costs differ by a tenth at 4 KiB.
	 */
	bench_write_file(SCHED_FEATURES, "NO_WAKEUP_PREEMPTION");
	/* The multipath layer's cost would pull the ratios towards 1. */
	bench_command("modprobe", "nvme-core", "multipath=N");
	bench_command("rig-nvmet", "start");
}

static struct counts measure_span(const char *name, unsigned int turn)
{
	struct rdmareg_driver *driver = rdmareg_driver_open(name);
	struct rdmareg_span *span;
	struct counts counts;

	span = driver ? rdmareg_span_attach(driver, buffer, LENGTH) : NULL;
	if (!span)
		errx(EXIT_FAILURE, "%s", rdmareg_last_error());
	measure(SPAN, turn);
	counts = count_ios();
	if (rdmareg_span_detach(span))
		errx(EXIT_FAILURE, "%s", rdmareg_last_error());
	rdmareg_driver_close(driver);
	return counts;
}

int main(void)
{
	struct counts plain, spanned;
	const char *name;

	buffer = bench_buffer(LENGTH);
	start();
	for (unsigned int turn = 0; turn < TURNS; turn++) {
		bench_command("rig-nvmet", "host");
		connect_disk();
		measure(STOCK, turn);
		disconnect_disk();

		bench_command("rig-nvmet", "host",
			      bench_module("ports/nvme-rdma"));
		name = connect_disk();
		measure(PORT, turn);
		plain = count_ios();
		spanned = measure_span(name, turn);
		disconnect_disk();
	}

	bench_table("A whole O_DIRECT I/O with nvme-rdma", bench_unit(), "port",
		    "stock");
	report_costs(PORT, STOCK, TARGET);
	bench_table("The port with the buffer attached as a span", bench_unit(),
		    "span", "no span");
	report_costs(SPAN, PORT, BENCH_NO_TARGET);
	report_counts(spanned, plain);
	return 0;
}
