// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* O_DIRECT I/O through the port of the NFS client, beside the stock rpcrdma. */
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
#define MAX_LENGTH (128 * KIB)
#define SAMPLES 51
/* The two modules have one name, so they take turns at being loaded. */
#define TURNS 3
#define MODULE "rpcrdma"
#define CLIENT_FILE "/run/rig-nfs/mount/file"
#define SERVER_FILE "/run/rig-nfs/export/file"

enum module {
	PORT,
	STOCK,
	MODULES
};

/* One buffer for all, since its layout in memory decides the list's length. */
static unsigned char *buffer;
static int file = -1;

static void file_read(void *length)
{
	if (pread(file, buffer, *(size_t *)length, 0) != *(ssize_t *)length)
		err(EXIT_FAILURE, "read");
}

static void file_write(void *length)
{
	if (pwrite(file, buffer, *(size_t *)length, 0) != *(ssize_t *)length)
		err(EXIT_FAILURE, "write");
}

static struct operation {
	const char *name;
	void (*call)(void *length);
	size_t length;
	double medians[MODULES][TURNS];
	double totals[MODULES][TURNS];
} operations[] = {
	{ .name = "read 4 KiB", .call = file_read, .length = 4 * KIB },
	{ .name = "write 4 KiB", .call = file_write, .length = 4 * KIB },
	{ .name = "read 128 KiB", .call = file_read, .length = MAX_LENGTH },
	{ .name = "write 128 KiB", .call = file_write, .length = MAX_LENGTH },
};

/* The port's are the only pools. */
static uint64_t registrations(void)
{
	struct rdmareg_entry *entries;
	int count = rdmareg_list_objects(&entries, sizeof(*entries));
	uint64_t sum = 0;

	if (count < 0)
		errx(EXIT_FAILURE, "%s", rdmareg_last_error());
	for (int i = 0; i < count; i++)
		if (entries[i].type == RDMAREG_TYPE_POOL)
			sum += entries[i].info.pool.registrations;
	free(entries);
	return sum;
}

static void check_copy(void)
{
	static unsigned char stored[MAX_LENGTH], seed;
	size_t length = MAX_LENGTH;
	int server;

	seed++;
	for (size_t i = 0; i < length; i++)
		buffer[i] = seed + i % 251;
	file_write(&length);
	server = open(SERVER_FILE, O_RDONLY | O_CLOEXEC);
	if (server < 0 || read(server, stored, length) != (ssize_t)length)
		err(EXIT_FAILURE, "%s", SERVER_FILE);
	close(server);
	if (memcmp(stored, buffer, length))
		errx(EXIT_FAILURE, "the server's file is not what was written");
	memset(buffer, 0, length);
	file_read(&length);
	if (memcmp(stored, buffer, length))
		errx(EXIT_FAILURE, "what was read is not the server's file");
}

static void stop(void)
{
	close(file);
	file = -1;
	bench_command("rig-nfs", "stop");
	if (!access("/sys/module/" MODULE, F_OK))
		bench_command("rmmod", MODULE);
}

static void start(enum module module)
{
	if (module == PORT)
		bench_command("insmod", bench_module("ports/" MODULE));
	bench_command("rig-nfs", "start");
	bench_command("rig-nfs", "mount");
	file = open(CLIENT_FILE, O_RDWR | O_CREAT | O_DIRECT | O_CLOEXEC, 0600);
	if (file < 0)
		err(EXIT_FAILURE, "%s", CLIENT_FILE);
}

static void take_turn(enum module module, int turn)
{
	start(module);
	check_copy();
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
		struct operation *op = &operations[i];
		const struct bench_side side = { op->call, &op->length };
		uint64_t before = registrations();
		struct bench_cost cost;
		enum module worked;

		bench_measure(&side, &cost, 1, SAMPLES);
		worked = registrations() - before >= SAMPLES ? PORT : STOCK;
		if (worked != module)
			errx(EXIT_FAILURE, "%s: the wrong module did the work",
			     op->name);
		op->medians[module][turn] = cost.median;
		op->totals[module][turn] = cost.total;
	}
	stop();
}

static struct bench_cost cost_of(struct operation *op, enum module module)
{
	return (struct bench_cost){
		.median = bench_median(op->medians[module], TURNS),
		.total = bench_median(op->totals[module], TURNS),
	};
}

int main(void)
{
	if (access(bench_module("ports/" MODULE), F_OK)) {
		puts("\nNFS is not measured: this kernel has no port of " MODULE);
		return 0;
	}
	buffer = bench_buffer(MAX_LENGTH);
	bench_command("modprobe", "-a", "sunrpc", "rdma_cm");
	stop();
	atexit(stop);
	for (int turn = 0; turn < TURNS; turn++) {
		take_turn(STOCK, turn);
		take_turn(PORT, turn);
	}

	bench_table("A whole O_DIRECT I/O on NFS, the server's work included",
		    bench_unit(), "port", "stock");
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
		struct bench_cost port = cost_of(&operations[i], PORT);
		struct bench_cost stock = cost_of(&operations[i], STOCK);

		bench_cost_rows(operations[i].name, &port, &stock, TARGET);
	}
	return 0;
}
