// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* O_DIRECT I/O on the sample's disk, beside nvme-rdma and from a span. */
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

#define TARGET 1.0
#define LENGTH (128 * KIB)
#define SAMPLES 101
#define COUNTED_IOS 100
#define SAMPLE_MODULE "rdmareg_nvme"
#define SAMPLE_DISK "rrnvme0"

enum direction {
	READ,
	WRITE,
	DIRECTIONS
};

struct counts {
	uint64_t registrations;
	uint64_t invalidations;
	uint64_t span_hits;
};

/* One buffer for all, since its layout in memory decides the list's length. */
static unsigned char *buffer;
static int sample = -1, stock = -1;

static void disk_read(void *fd)
{
	if (pread(*(int *)fd, buffer, LENGTH, 0) != LENGTH)
		err(EXIT_FAILURE, "read");
}

static void disk_write(void *fd)
{
	if (pwrite(*(int *)fd, buffer, LENGTH, 0) != LENGTH)
		err(EXIT_FAILURE, "write");
}

static const struct {
	const char *name;
	void (*call)(void *fd);
} directions[DIRECTIONS] = {
	[READ] = { "read", disk_read },
	[WRITE] = { "write", disk_write },
};

static void check_copy(int *writer, int *reader)
{
	static unsigned char seed;

	seed++;
	for (size_t i = 0; i < LENGTH; i++)
		buffer[i] = seed + i % 251;
	disk_write(writer);
	memset(buffer, 0, LENGTH);
	disk_read(reader);
	for (size_t i = 0; i < LENGTH; i++)
		if (buffer[i] != (unsigned char)(seed + i % 251))
			errx(EXIT_FAILURE, "byte %zu was read back wrong", i);
}

static void measure(const char *title, double target,
		    struct bench_cost ours[DIRECTIONS])
{
	check_copy(&sample, &stock);
	check_copy(&stock, &sample);

	bench_table(title, bench_unit(), "sample", "nvme-rdma");
	for (size_t i = 0; i < DIRECTIONS; i++) {
		const struct bench_side sides[] = {
			{ directions[i].call, &sample },
			{ directions[i].call, &stock },
		};
		struct bench_cost costs[ARRAY_SIZE(sides)];

		bench_measure(sides, costs, ARRAY_SIZE(sides), SAMPLES);
		bench_cost_rows(directions[i].name, &costs[0], &costs[1],
				target);
		ours[i] = costs[0];
	}
}

/* The sample's are the only pools. */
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

	for (size_t i = 0; i < COUNTED_IOS; i++)
		directions[i % DIRECTIONS].call(&sample);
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

static int open_disk(const char *path)
{
	int fd = open(path, O_RDWR | O_DIRECT | O_CLOEXEC);

	if (fd < 0)
		err(EXIT_FAILURE, "%s", path);
	bench_write_file(bench_text("/sys/block/%s/queue/scheduler",
				    basename(path)),
			 "none");
	return fd;
}

static void stop_target(void)
{
	close(stock);
	bench_command("rig-nvmet", "stop");
}

static void stop_sample(void)
{
	close(sample);
	bench_command("rmmod", SAMPLE_MODULE);
}

static void start(void)
{
	/* The sample has no multipath layer, so spare its peer that cost. */
	bench_command("modprobe", "nvme-core", "multipath=N");
	atexit(stop_target);
	bench_command("rig-nvmet", "start");
	stock = open_disk(bench_command("rig-nvmet", "connect"));

	bench_command("insmod", bench_module(SAMPLE_MODULE),
		      bench_text("traddr=%s", bench_env("RDMAREG_TEST_IP")),
		      "trsvcid=4420", "nqn=nqn.2026-01.invalid.rdmareg:test");
	atexit(stop_sample);
	sample = open_disk("/dev/" SAMPLE_DISK);
}

int main(void)
{
	struct bench_cost plain[DIRECTIONS], spanned[DIRECTIONS];
	struct rdmareg_driver *driver;
	struct counts plain_counts;
	struct rdmareg_span *span;

	buffer = bench_buffer(LENGTH);
	start();
	measure("A whole O_DIRECT I/O of 128 KiB", TARGET, plain);
	plain_counts = count_ios();

	driver = rdmareg_driver_open(SAMPLE_DISK);
	span = driver ? rdmareg_span_attach(driver, buffer, LENGTH) : NULL;
	if (!span)
		errx(EXIT_FAILURE, "%s", rdmareg_last_error());
	measure("The same with the buffer attached as a span", BENCH_NO_TARGET,
		spanned);
	report_counts(count_ios(), plain_counts);

	bench_table("What the span saves the sample", bench_unit(), "span",
		    "no span");
	for (size_t i = 0; i < DIRECTIONS; i++)
		bench_cost_rows(directions[i].name, &spanned[i], &plain[i],
				BENCH_NO_TARGET);

	if (rdmareg_span_detach(span))
		errx(EXIT_FAILURE, "%s", rdmareg_last_error());
	rdmareg_driver_close(driver);
	return 0;
}
