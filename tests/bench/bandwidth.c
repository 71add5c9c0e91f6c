// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A conn's bandwidth and latency, beside those of perftest. */
#include <arpa/inet.h>
#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <rdmareg.h>

#include "lib/command.h"
#include "lib/perftest.h"
#include "lib/registrar.h"
#include "lib/report.h"
#include "lib/setup.h"

#define TARGET 1.0
#define SIZE (64 * KIB)
#define COUNT 512
#define DEPTH 128 /* perftest's default */
#define BATCH 64
#define TIMED_ROUNDS 3

#define SMALL 8
#define SAMPLES 201
/* Each exchange of ib_write_lat takes two time slices on one CPU. */
#define SPINNING_SAMPLES 21

#define TIMEOUT_MS 60000

struct end {
	struct rdmareg_domain *domain;
	struct rdmareg_conn *conn;
	struct rdmareg_region *region;
	unsigned char *buffer;
};

struct link {
	struct end near, far;
	struct rdmareg_listener *listener;
	struct rdmareg_op op;
};

static void check(bool ok)
{
	if (!ok)
		errx(EXIT_FAILURE, "%s", rdmareg_last_error());
}

static void end_open(struct end *end)
{
	end->domain = bench_rdmareg.open();
	end->buffer = bench_buffer(SIZE);
	end->region = bench_rdmareg.create(end->domain, end->buffer, SIZE);
}

static void end_close(struct end *end)
{
	rdmareg_conn_close(end->conn);
	bench_rdmareg.destroy(end->region);
	bench_rdmareg.close(end->domain);
}

static void *accept_one(void *context)
{
	struct link *link = context;

	link->far.conn = rdmareg_conn_accept(link->far.domain, link->listener,
					     NULL, TIMEOUT_MS);
	check(link->far.conn);
	return NULL;
}

static void link_open(struct link *link)
{
	const struct rdmareg_endpoint_attr attr = {
		.size = sizeof(attr),
		.queue.depth = DEPTH,
	};
	struct sockaddr_in ip = { .sin_family = AF_INET };
	struct rdmareg_endpoint_info info;
	pthread_t thread;

	end_open(&link->near);
	end_open(&link->far);
	if (inet_pton(AF_INET, bench_env("RDMAREG_TEST_IP"), &ip.sin_addr) != 1)
		errx(EXIT_FAILURE, "RDMAREG_TEST_IP is no IPv4 address");
	link->listener = rdmareg_listener_open((struct sockaddr *)&ip, NULL);
	check(link->listener);
	check(!rdmareg_listener_query(link->listener, &info, sizeof(info)));
	if (pthread_create(&thread, NULL, accept_one, link))
		errx(EXIT_FAILURE, "cannot start a thread");
	link->near.conn = rdmareg_conn_connect(link->near.domain,
					       (struct sockaddr *)&info.local,
					       &attr, TIMEOUT_MS);
	check(link->near.conn);
	pthread_join(thread, NULL);
	rdmareg_listener_close(link->listener);
}

/* Keeps up to DEPTH operations in flight, as perftest does. */
static void stream(void *context)
{
	struct rdmareg_completion done[DEPTH];
	unsigned int submitted = 0, reaped = 0;
	struct rdmareg_op ops[BATCH];
	struct link *link = context;
	int ret;

	for (size_t i = 0; i < BATCH; i++)
		ops[i] = link->op;
	while (reaped < COUNT) {
		if (submitted < COUNT && submitted - reaped + BATCH <= DEPTH) {
			check(!rdmareg_conn_submit(link->near.conn, ops,
						   BATCH));
			submitted += BATCH;
			continue;
		}
		ret = rdmareg_conn_reap(link->near.conn, done,
					MIN(BATCH, COUNT - reaped), DEPTH,
					TIMEOUT_MS);
		check(ret > 0);
		for (int i = 0; i < ret; i++)
			if (done[i].error)
				errx(EXIT_FAILURE, "an operation failed: %s",
				     rdmareg_cause_name(done[i].cause));
		reaped += ret;
	}
}

static void single(void *context)
{
	const struct link *link = context;
	const struct rdmareg_op *op = &link->op;

	check(!(op->opcode == RDMAREG_OP_READ ?
			rdmareg_conn_read :
			rdmareg_conn_write)(link->near.conn, op->region, 0,
					    op->length, op->remote_addr,
					    op->rkey, TIMEOUT_MS));
}

/* The cost of @call, which must leave the two buffers equal. */
static double measure(struct link *link, void (*call)(void *link),
		      enum rdmareg_opcode opcode, size_t length)
{
	double cost;

	link->op = (struct rdmareg_op){
		.opcode = opcode,
		.region = link->near.region,
		.length = length,
		.remote_addr = rdmareg_region_iova(link->far.region),
		.rkey = rdmareg_region_rkey(link->far.region),
	};
	for (size_t i = 0; i < length; i++) {
		link->near.buffer[i] = i % 251;
		link->far.buffer[i] = ~link->near.buffer[i];
	}
	cost = bench_once(call, link);
	if (memcmp(link->near.buffer, link->far.buffer, length) != 0)
		errx(EXIT_FAILURE, "the bytes did not arrive");
	return cost;
}

#define BATCHED "-N --post_list 64 --cq-mod 64"

static const struct bench_perftest streaming[] = {
	{ "as it comes", "-N", false },
	{ "batched, SCHED_IDLE", BATCHED, true },
	/* The last is for reads: ib_write_bw has no --events. */
	{ "batched, --events", BATCHED " --events", false },
};

static void compare_bandwidth(struct link *link, enum rdmareg_opcode opcode,
			      const char *program, size_t ways)
{
	unsigned int rounds = bench_counts_instructions() ? 1 : TIMED_ROUNDS;
	double peer[ARRAY_SIZE(streaming)][TIMED_ROUNDS], ours[TIMED_ROUNDS];
	double rate, best = 0;

	for (unsigned int round = 0; round < rounds; round++) {
		ours[round] = measure(link, stream, opcode, SIZE);
		for (size_t way = 0; way < ways; way++)
			peer[way][round] =
				bench_perftest_bandwidth(program,
							 &streaming[way], SIZE,
							 COUNT);
	}

	bench_table(opcode == RDMAREG_OP_READ ? "Reads of 64 KiB" :
						"Writes of 64 KiB",
		    bench_counts_instructions() ? "KiB per 10^9 instructions" :
						  "KiB/s",
		    "conn", program);
	rate = 1e9 * COUNT * SIZE / bench_median(ours, rounds);
	for (size_t way = 0; way < ways; way++) {
		double its = bench_median(peer[way], rounds);

		bench_row_at_least(streaming[way].label, rate / KIB, its / KIB,
				   BENCH_NO_TARGET);
		best = MAX(best, its);
	}
	bench_row_at_least("its best", rate / KIB, best / KIB, TARGET);
}

static double latency(struct link *link, enum rdmareg_opcode opcode)
{
	double costs[SAMPLES];

	for (size_t i = 0; i < SAMPLES; i++)
		costs[i] = measure(link, single, opcode, SMALL);
	return bench_median(costs, SAMPLES);
}

static void compare_latency(struct link *link)
{
	static const struct bench_perftest plain = { .options = "" };
	static const struct bench_perftest waiting[] = {
		{ "ib_read_lat, SCHED_IDLE", "", true },
		{ "ib_read_lat --events", "--events", false },
	};
	double read = latency(link, RDMAREG_OP_READ);

	bench_table("Latency at 8 bytes", bench_unit(), "conn", "perftest");
	bench_row("ib_write_lat, which spins", latency(link, RDMAREG_OP_WRITE),
		  bench_perftest_latency("ib_write_lat", &plain, SMALL,
					 SPINNING_SAMPLES),
		  BENCH_NO_TARGET);
	for (size_t way = 0; way < ARRAY_SIZE(waiting); way++)
		bench_row(waiting[way].label, read,
			  bench_perftest_latency("ib_read_lat", &waiting[way],
						 SMALL, SAMPLES),
			  BENCH_NO_TARGET);
}

int main(void)
{
	struct link link;

	link_open(&link);
	compare_bandwidth(&link, RDMAREG_OP_WRITE, "ib_write_bw",
			  ARRAY_SIZE(streaming) - 1);
	compare_bandwidth(&link, RDMAREG_OP_READ, "ib_read_bw",
			  ARRAY_SIZE(streaming));
	compare_latency(&link);
	end_close(&link.near);
	end_close(&link.far);
	return 0;
}
