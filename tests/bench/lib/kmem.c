// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Kernel memory by owner, from the kmem tracepoints. A call site alone would
 * not do: xarray nodes and scatterlists are allocated by the core kernel on a
 * module's behalf. So each allocation is followed by its stack in the trace.
 */
#include <err.h>
#include <errno.h>
#include <limits.h>
#include <search.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kmem.h"
#include "setup.h"

#define INSTANCE "/sys/kernel/tracing/instances/rdmareg-bench"
/* An interrupt can allocate between an event and its stack. */
#define MAX_NESTING 8

static const struct event {
	const char *name;
	bool allocates;
	bool pages;
} events[] = {
	{ .name = "kmalloc", .allocates = true },
	{ .name = "kmem_cache_alloc", .allocates = true },
	{ .name = "mm_page_alloc", .allocates = true, .pages = true },
	{ .name = "kfree" },
	{ .name = "kmem_cache_free" },
	{ .name = "mm_page_free", .pages = true },
};

static const struct {
	const char *tag;
	enum bench_owner owner;
} modules[] = {
	{ "[rdmareg]", BENCH_OWNER_RDMAREG },
	{ "[ib_core]", BENCH_OWNER_IB_CORE },
	{ "[ib_uverbs]", BENCH_OWNER_IB_CORE },
	{ "[rdma_rxe]", BENCH_OWNER_RXE },
};

struct block {
	uint64_t id; /* an address, or a page frame number */
	bool pages;
	size_t bytes; /* 0 once freed */
	enum bench_owner owner; /* BENCH_OWNERS for none */
};

struct ledger {
	void *blocks; /* a tsearch() tree */
	struct block *awaiting_stack[MAX_NESTING];
	unsigned int nesting;
	struct block *in_stack; /* until a frame settles whose it is */
};

static void set_event(const struct event *event, const char *file,
		      const char *text)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), INSTANCE "/events/kmem/%s/%s", event->name,
		 file);
	bench_write_file(path, text);
}

void bench_kmem_start(void)
{
	/* A run that failed has left its instance behind. */
	if ((rmdir(INSTANCE) && errno != ENOENT) || mkdir(INSTANCE, 0700))
		err(EXIT_FAILURE, "cannot make %s", INSTANCE);
	bench_write_file(INSTANCE "/tracing_on", "0");
	bench_write_file(INSTANCE "/buffer_size_kb", "16384");
	bench_write_file(INSTANCE "/options/hash-ptr", "0");
	/* Without it, a frame does not name its module. */
	bench_write_file(INSTANCE "/options/sym-offset", "1");
	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		if (events[i].allocates)
			set_event(&events[i], "trigger", "stacktrace");
		set_event(&events[i], "enable", "1");
	}
	bench_write_file(INSTANCE "/tracing_on", "1");
}

static uint64_t field(const char *line, const char *name, int base)
{
	const char *start = strstr(line, name);

	if (!start)
		errx(EXIT_FAILURE, "no '%s' in the trace line %s", name, line);
	return strtoull(start + strlen(name), NULL, base);
}

static int compare_blocks(const void *left, const void *right)
{
	const struct block *a = left, *b = right;

	return a->pages - b->pages ?: (a->id > b->id) - (a->id < b->id);
}

static struct block *find_block(struct ledger *ledger, uint64_t id, bool pages)
{
	struct block *block = bench_calloc(1, sizeof(*block)), **found;

	block->id = id;
	block->pages = pages;
	found = tsearch(block, &ledger->blocks, compare_blocks);
	if (!found)
		err(EXIT_FAILURE, "tsearch");
	if (*found != block)
		free(block);
	return *found;
}

static void read_event(struct ledger *ledger, const struct event *event,
		       const char *line)
{
	uint64_t id = field(line, event->pages ? " pfn=" : " ptr=", 16);
	struct block *block = find_block(ledger, id, event->pages);

	block->bytes = 0;
	block->owner = BENCH_OWNERS;
	if (!event->allocates)
		return;

	if (event->pages)
		block->bytes = (size_t)getpagesize()
			       << field(line, " order=", 10);
	else
		block->bytes = field(line, " bytes_alloc=", 10);
	if (ledger->nesting == MAX_NESTING)
		errx(EXIT_FAILURE,
		     "allocations are traced without their stacks");
	ledger->awaiting_stack[ledger->nesting++] = block;
}

static void read_frame(struct ledger *ledger, const char *line)
{
	struct block *block = ledger->in_stack;

	/* Pages that the slab allocator takes are counted as its objects. */
	if (block->pages &&
	    (strstr(line, "slab") || strstr(line, "kmalloc_large"))) {
		ledger->in_stack = NULL;
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(modules); i++) {
		if (strstr(line, modules[i].tag)) {
			block->owner = modules[i].owner;
			ledger->in_stack = NULL;
		}
	}
}

static void read_line(struct ledger *ledger, const char *line)
{
	static const char counts[] = "# entries-in-buffer/entries-written: ";
	char tag[32];

	if (!strncmp(line, " => ", 4)) {
		if (ledger->in_stack)
			read_frame(ledger, line);
		return;
	}
	ledger->in_stack = NULL;

	if (!strncmp(line, counts, strlen(counts))) {
		if (field(line, counts, 10) !=
		    field(line + strlen(counts), "/", 10))
			errx(EXIT_FAILURE, "the trace buffer overflowed");
		return;
	}
	if (strstr(line, "<stack trace>")) {
		if (ledger->nesting)
			ledger->in_stack =
				ledger->awaiting_stack[--ledger->nesting];
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		snprintf(tag, sizeof(tag), ": %s: ", events[i].name);
		if (strstr(line, tag))
			read_event(ledger, &events[i], line);
	}
}

static void add_block(const void *node, VISIT visit, void *closure)
{
	const struct block *block = *(struct block *const *)node;
	size_t *bytes = closure;

	if ((visit == postorder || visit == leaf) &&
	    block->owner != BENCH_OWNERS)
		bytes[block->owner] += block->bytes;
}

void bench_kmem_stop(size_t bytes[BENCH_OWNERS])
{
	struct ledger ledger = {};
	char line[1024];
	FILE *trace;

	bench_write_file(INSTANCE "/tracing_on", "0");
	/* The triggers would go on unwinding stacks while the trace is read. */
	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		if (events[i].allocates)
			set_event(&events[i], "trigger", "!stacktrace");

	trace = fopen(INSTANCE "/trace", "re");
	if (!trace)
		err(EXIT_FAILURE, "cannot open the trace");
	while (fgets(line, sizeof(line), trace))
		read_line(&ledger, line);
	if (ferror(trace) || fclose(trace) || rmdir(INSTANCE))
		err(EXIT_FAILURE, "cannot finish with the trace");

	memset(bytes, 0, BENCH_OWNERS * sizeof(*bytes));
	twalk_r(ledger.blocks, add_block, bytes);
	tdestroy(ledger.blocks, free);
}
