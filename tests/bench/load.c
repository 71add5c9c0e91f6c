// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Time and memory with ten times the usual load on one descriptor. */
#include <arpa/inet.h>
#include <err.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rdmareg.h>

#include "lib/command.h"
#include "lib/measure.h"
#include "lib/report.h"
#include "lib/setup.h"

#define REGIONS 10000
#define CONNS 20
#define FACTOR 10
/* In proportion, with room for the level that each xarray on the way gains. */
#define TARGET (1.1 * FACTOR)
#define BATCH 100
#define TIMEOUT_MS 10000

enum figure {
	MAKE,
	LIST,
	POLL,
	CLOSE,
	REMOVE,
	RELEASE,
	MEMORY,
	FIGURES
};

static const char *const labels[FIGURES] = {
	[MAKE] = "make",
	[LIST] = "list",
	[POLL] = "poll, none ready",
	[CLOSE] = "close the descriptor",
	[REMOVE] = "remove the device",
	[RELEASE] = "release after that",
	[MEMORY] = "memory, KiB",
};

struct load {
	unsigned int count;
	struct rdmareg_domain *domain;

	void *buffer;
	struct rdmareg_region **regions;

	struct rdmareg_domain *peer;
	struct rdmareg_listener *listener;
	struct sockaddr_in ip;
};

static void need(bool ok)
{
	if (!ok)
		errx(EXIT_FAILURE, "%s", rdmareg_last_error());
}

static struct rdmareg_domain *open_domain(void)
{
	struct rdmareg_domain *domain;

	domain = rdmareg_domain_open(bench_env("RDMAREG_TEST_DEV"));
	need(domain);
	return domain;
}

/* In KiB, once RCU has freed what it will. MemFree omits the CPUs' own lists. */
static double free_memory(void)
{
	FILE *zones;
	char line[256];
	long pages = 0;

	sleep(2);
	zones = fopen("/proc/zoneinfo", "re");
	if (!zones)
		err(EXIT_FAILURE, "cannot open /proc/zoneinfo");
	while (fgets(line, sizeof(line), zones)) {
		const char *field = strstr(line, "pages free") ?:
					    strstr(line, " count:");

		if (field)
			pages += strtol(strpbrk(field, "0123456789"), NULL, 10);
	}
	fclose(zones);
	return (double)pages * getpagesize() / KIB;
}

static void make_regions(void *context)
{
	struct load *load = context;

	for (unsigned int i = 0; i < load->count; i++) {
		load->regions[i] =
			rdmareg_region_create(load->domain, load->buffer,
					      4 * KIB,
					      RDMAREG_ACCESS_REMOTE_READ);
		need(load->regions[i]);
	}
}

static void release_regions(void *context)
{
	struct load *load = context;

	for (unsigned int i = 0; i < load->count; i += BATCH)
		need(!rdmareg_region_put_batch(load->regions + i, BATCH));
}

static void *accept_all(void *context)
{
	struct load *load = context;

	for (unsigned int i = 0; i < load->count; i++)
		need(rdmareg_conn_accept(load->domain, load->listener, NULL,
					 TIMEOUT_MS));
	return NULL;
}

static void make_conns(void *context)
{
	struct load *load = context;
	pthread_t thread;

	if (pthread_create(&thread, NULL, accept_all, load))
		errx(EXIT_FAILURE, "cannot start a thread");
	for (unsigned int i = 0; i < load->count; i++)
		need(rdmareg_conn_connect(load->peer, (void *)&load->ip, NULL,
					  TIMEOUT_MS));
	pthread_join(thread, NULL);
}

static void list(void *context)
{
	struct rdmareg_entry *entries;
	struct load *load = context;

	need(rdmareg_list_objects(&entries, sizeof(*entries)) >
	     (int)load->count);
	free(entries);
}

static void poll_idle(void *context)
{
	struct load *load = context;
	struct pollfd fd = { .fd = rdmareg_domain_fd(load->domain),
			     .events = POLLIN };

	if (poll(&fd, 1, 0))
		errx(EXIT_FAILURE, "an idle descriptor is ready");
}

/* Behind the library's back, as the end of the process would. */
static void close_descriptor(void *context)
{
	struct load *load = context;

	if (close(rdmareg_domain_fd(load->domain)))
		err(EXIT_FAILURE, "close");
}

static double children_ran(void)
{
	struct rusage usage;
	struct timeval sum;

	if (getrusage(RUSAGE_CHILDREN, &usage))
		err(EXIT_FAILURE, "getrusage");
	timeradd(&usage.ru_utime, &usage.ru_stime, &sum);
	return (double)sum.tv_sec * 1e9 + (double)sum.tv_usec * 1e3;
}

/* What the command executes. Its waits would hide that, and vary. */
static double remove_device(void)
{
	double before = children_ran(), cost;

	bench_command("rdma", "link", "delete", bench_env("RDMAREG_TEST_DEV"));
	cost = children_ran() - before;
	bench_command("rig-replug");
	return cost;
}

static void measure(struct load *load, void (*make)(void *), double *figures)
{
	double before;

	load->domain = open_domain();
	before = free_memory();
	figures[MAKE] = bench_once(make, load);
	figures[MEMORY] = before - free_memory();
	figures[LIST] = bench_once(list, load);
	poll_idle(load);
	figures[POLL] = bench_once(poll_idle, load);
	figures[CLOSE] = bench_once(close_descriptor, load);
}

static void measure_regions(unsigned int count, double *figures)
{
	struct load load = {
		.count = count,
		.buffer = bench_buffer(4 * KIB),
		.regions = bench_calloc(count, sizeof(void *)),
	};

	measure(&load, make_regions, figures);

	load.domain = open_domain();
	make_regions(&load);
	figures[REMOVE] = remove_device();
	figures[RELEASE] = bench_once(release_regions, &load);
	figures[REMOVE] -= remove_device();
	free(load.regions);
}

static void measure_conns(unsigned int count, double *figures)
{
	struct load load = {
		.count = count,
		.peer = open_domain(),
		.ip = { .sin_family = AF_INET, .sin_port = htons(7471) },
	};

	inet_pton(AF_INET, bench_env("RDMAREG_TEST_IP"), &load.ip.sin_addr);
	load.listener = rdmareg_listener_open((void *)&load.ip, NULL);
	need(load.listener);
	measure(&load, make_conns, figures);
}

/* So that one load cannot use the heap that another left. */
static void in_child(void (*run)(unsigned int count, double *figures),
		     unsigned int count, double *figures)
{
	int status;
	pid_t pid;

	fflush(stdout);
	pid = fork();
	if (!pid) {
		run(count, figures);
		exit(EXIT_SUCCESS);
	}
	if (pid < 0 || waitpid(pid, &status, 0) != pid || status)
		errx(EXIT_FAILURE, "the load of %u failed", count);
}

static void compare(const char *title,
		    void (*run)(unsigned int count, double *figures),
		    unsigned int count)
{
	double *usual = mmap(NULL, sizeof(double[2][FIGURES]),
			     PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			     -1, 0);
	double *high = usual + FIGURES;

	if (usual == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	in_child(run, count, usual);
	in_child(run, FACTOR * count, high);

	bench_table(title, "instructions for all of them",
		    bench_text("%u", FACTOR * count), bench_text("%u", count));
	for (int i = 0; i < FIGURES; i++)
		if (usual[i])
			bench_row(labels[i], high[i], usual[i], TARGET);
}

int main(void)
{
	if (!bench_counts_instructions()) {
		puts("\nTen times the load is shown in the boot that counts instructions.");
		return 0;
	}
	/* The first run of a command also reads it from the host. */
	remove_device();
	/* First, or they would fill the slabs that the regions leave. */
	compare("Connections", measure_conns, CONNS);
	compare("Regions", measure_regions, REGIONS);
	return 0;
}
