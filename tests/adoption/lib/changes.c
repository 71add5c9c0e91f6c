// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A trial gets a buffer into the library's cache, changes its memory in one of
 * the ways of selftests/lib/changes.c, and compares the next transfer.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <infiniband/verbs.h>

#include "../../selftests/lib/actor.h"
#include "../../selftests/lib/check.h"
#include "../../selftests/lib/process.h"
#include "../../selftests/lib/rig.h"
#include "transfer.h"
#include "trials.h"

#define WARM_UP_TRIES 10

enum outcome {
	RIGHT_BYTES,
	WRONG_BYTES,
	SKIPPED,
	BROKEN,
};

static const char *skip_reason;
static bool libc_can_mremap;

/*
 * UCX 1.13 patches libc's mremap() and loses its fifth argument. The pages then
 * go to an arbitrary address, so a child tries it.
 */
static bool mremap_reaches_its_target(void)
{
	pid_t pid = fork_or_die();
	int status;

	if (!pid) {
		uint8_t *from = buffer_reserve(2 * PAGE), *to = from + PAGE;

		_exit(mremap(from, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
			     to) != to);
	}
	return waitpid(pid, &status, 0) == pid && !status;
}

/* Both libraries pin for writing. Since Linux 6.5 a disk file refuses that. */
static bool disk_files_can_be_pinned(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	struct site site;

	context = devices && *devices ? ibv_open_device(*devices) : NULL;
	pd = context ? ibv_alloc_pd(context) : NULL;
	if (!pd)
		fatal("cannot make a PD");
	site_open(&site, SITE_DISK_FILE, LENGTH);
	mr = ibv_reg_mr(pd, site.addr, LENGTH, IBV_ACCESS_LOCAL_WRITE);
	if (mr ? ibv_dereg_mr(mr) : errno != EFAULT)
		fatal("cannot try to register a disk file");
	site_close(&site);
	ibv_dealloc_pd(pd);
	ibv_close_device(context);
	ibv_free_device_list(devices);
	return mr;
}

/*
 * A transfer that pins nothing was a hit, provided that an earlier one pinned
 * the buffer. Otherwise the library is copying, and no change could harm it.
 */
static bool cache_hits(const struct route *route, uint8_t *buf)
{
	long first = pins_made(), before = first, after;
	int waited_ms = 0;

	for (int i = 0; i < WARM_UP_TRIES; i++, before = after) {
		if (!transfer(route, 0, buf))
			return complain("wrong bytes before the change");
		after = pins_made();
		if (after == before)
			return after - first >= (long)(LENGTH / PAGE) ||
			       complain("the buffer was not registered");
		/* libfabric may cache nothing here until an old entry has gone. */
		if (i)
			rig_pause(&waited_ms);
	}
	return complain("the library registers the buffer every time");
}

/* After the change, @count routes are used in turn, beginning with @first. */
static enum outcome trial(const struct change *change, enum actor actor,
			  size_t first, size_t count)
{
	const struct route *route = &routes[first];
	enum outcome outcome = RIGHT_BYTES;
	struct act act;

	if (actor == LIBC && !libc_can_mremap &&
	    strcasestr(change->name, "mremap"))
		actor = RAW;
	act_prepare(&act, change, actor, LENGTH);
	if (!act.site.skip) {
		bool hits = cache_hits(route, act.site.addr);

		if (!act_perform(&act) || !hits)
			outcome = BROKEN;
	}
	if (act.site.skip && !outcome) {
		skip_reason = act.site.skip;
		outcome = SKIPPED;
	}
	for (size_t i = 0; i < count && !outcome; i++) {
		route = &routes[(first + i) % route_count];
		if (!transfer_new(route, 0, act.site.addr))
			outcome = WRONG_BYTES;
	}
	site_close(&act.site);
	if (outcome == WRONG_BYTES || outcome == BROKEN)
		complain("%s: %s after %s %s", route->name,
			 outcome == BROKEN ? "no result" : "wrong bytes",
			 change->name, actor_names[actor]);
	return outcome;
}

/* The short form of the test keeps the actors that the library's hooks miss. */
static bool is_chosen(const struct change *change, enum actor actor)
{
	if (!can_act(change, actor))
		return false;
	if (getenv("RDMAREG_TEST_ROUNDS") || (change->flags & ONLY_OUTSIDE))
		return true;
	return actor == RAW ||
	       (actor == OUTSIDER && change->effect == REPLACES);
}

/*
 * Only the first operation after a change can show that its own call notices new
 * pages. So where pages are replaced, each route has a trial with a raw system
 * call. To save time, the routes take turns at being first in the other trials.
 */
static enum outcome try_change(const struct change *change)
{
	enum outcome outcome = RIGHT_BYTES;
	static size_t turn;

	for (enum actor actor = 0; actor < ACTORS && !outcome; actor++) {
		if (!is_chosen(change, actor))
			continue;
		if (change->effect != REPLACES)
			outcome = trial(change, actor, turn++ % route_count,
					route_count);
		else if (actor != RAW)
			outcome = trial(change, actor, turn++ % route_count, 1);
		else
			for (size_t i = 0; i < route_count && !outcome; i++)
				outcome = trial(change, actor, i, 1);
	}
	return outcome;
}

void test_every_change(void)
{
	bool disk_files = disk_files_can_be_pinned();

	libc_can_mremap = mremap_reaches_its_target();
	if (!libc_can_mremap)
		puts("# the library breaks libc's mremap(), so only raw calls are made");
	/* Any earlier, UCX would take these for its own buffers. */
	rig_write("/proc/sys/vm/nr_hugepages", "8");
	for (size_t i = 0; i < change_count; i++) {
		const struct change *change = &changes[i];
		enum outcome outcome = SKIPPED;

		skip_reason = "the library cannot register a disk file here";
		if (change->kind != SITE_DISK_FILE || disk_files)
			outcome = try_change(change);
		if (outcome == SKIPPED)
			printf("ok %s # SKIP %s\n", change->name, skip_reason);
		else
			printf("%sok right bytes after %s\n",
			       outcome ? "not " : "", change->name);
	}
}

/*
 * With fork protection, ibv_reg_mr() splits the mapping. Inside a range that could
 * be one huge page, the kernel reports that as a change, though no page moves.
 */
void test_hits(void)
{
	static const struct {
		enum site_kind kind;
		const char *name;
	} places[] = {
		{ SITE_ANON, "a small mapping" },
		{ SITE_COLLAPSIBLE, "a large mapping" },
		{ SITE_THP, "a THP" },
	};
	struct site site;

	for (size_t i = 0; i < sizeof(places) / sizeof(*places); i++) {
		site_open(&site, places[i].kind, LENGTH);
		if (site.skip)
			printf("ok %s # SKIP %s\n", places[i].name, site.skip);
		else
			printf("%sok the cache hits in %s\n",
			       cache_hits(&routes[0], site.addr) ? "" : "not ",
			       places[i].name);
		site_close(&site);
	}
}

void test_wrong_bytes(void)
{
	for (size_t route = 0; route < route_count; route++) {
		enum outcome outcome = RIGHT_BYTES;

		/* No monitor in a process sees what another does to a memfd. */
		for (size_t i = 0; i < change_count && !outcome; i++)
			if (changes[i].effect == REPLACES &&
			    changes[i].kind == SITE_MEMFD &&
			    can_act(&changes[i], OUTSIDER))
				outcome = trial(&changes[i], OUTSIDER, route,
						1);
		printf("%sok wrong bytes without rdmareg run: %s\n",
		       outcome == WRONG_BYTES ? "" : "not ",
		       routes[route].name);
	}
}
