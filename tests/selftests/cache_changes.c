// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Whatever happens to memory, the next get gives a key for the pages that are
 * mapped now. Each change in lib/changes.c is one test. They share a process,
 * since connecting takes longer than a test. The verbs cache runs with
 * rdmareg.ko unloaded.
 */
#include <string.h>
#include <sys/mount.h>

#include <kselftest.h>

#include "lib/actor.h"
#include "lib/cached.h"
#include "lib/check.h"
#include "lib/process.h"

#define HUGE_POOL "/proc/sys/vm/nr_hugepages"

static const char *const effect_names[] = {
	[REPLACES] = "new pages are found after",
	[NOTIFIES] = "a check keeps the key after",
	[SILENT] = "the hit survives",
};

struct back_end {
	struct cached c;
	/* Its lease keeps the old page, to show what the change did. */
	struct rdmareg_cache *witness;
};

struct trial {
	const struct change *change;
	struct back_end *back_end;
	enum actor actor;
	unsigned int access;
	bool lent; /* a long remote get, with the cache's default flags */
	struct act act;
};

/* Nothing may reap before this get, or its own check would go untested. */
static bool next_get_is_fresh(struct trial *t, uint64_t hits)
{
	bool hit = change_effect(t->change) != REPLACES, ok;
	struct cached *c = &t->back_end->c;
	uint8_t *addr = t->act.site.addr;
	struct rdmareg_lease lease;

	if (!call_succeeded(rdmareg_cache_get(c->cache, addr,
					      t->act.site.length, t->access,
					      &lease)))
		return false;
	ok = lease_reads(c, &lease, t->access, addr, SITE_LENGTH);
	pattern_fill(t->act.site.page, PAGE, 3);
	lease.iova += t->act.site.page - addr;
	ok = ok && lease_reads(c, &lease, t->access, t->act.site.page, PAGE);
	if (!ok)
		complain("the key does not show the mapped pages");
	/* The cache's thread may check halfway through a change of two steps. */
	if (cached_stats(c).hits != hits + hit &&
	    !(t->actor == THREAD && (t->change->flags & INTERRUPTS)))
		ok = complain("the get was not a %s", hit ? "hit" : "miss");
	return call_succeeded(rdmareg_cache_put(c->cache, &lease)) && ok &&
	       cache_hits(c, addr, t->act.site.length, t->access);
}

static bool survives_change(struct trial *t)
{
	struct rdmareg_cache *witness = t->back_end->witness;
	struct cached *c = &t->back_end->c;
	struct site *site = &t->act.site;
	struct rdmareg_lease old;
	uint8_t before[PAGE];
	uint64_t hits;
	bool ok;

	ok = cache_misses(c, site->addr, site->length, t->access);
	if (rdmareg_cache_get(witness, site->page, PAGE, t->access, &old))
		fatal("%s", rdmareg_last_error());
	memcpy(before, site->page, PAGE);
	ok = ok && cache_hits(c, site->addr, site->length, t->access);
	hits = cached_stats(c).hits;

	ok = act_perform(&t->act) && ok;
	if (ok && !site->skip) {
		ok = next_get_is_fresh(t, hits);
		if (!lease_reads(c, &old, t->access,
				 change_effect(t->change) == REPLACES ?
					 before :
					 site->page,
				 PAGE))
			ok = complain("the change is not what the table says");
	}
	return call_succeeded(rdmareg_cache_put(witness, &old)) &&
	       call_succeeded(rdmareg_cache_flush(witness)) && ok;
}

static bool run_trial(struct trial *t)
{
	struct rdmareg_cache_attr attr = { .max_entries = 8 };
	struct cached *c = &t->back_end->c;
	bool ok = true;

	if ((t->access & ACCESS_READ) && !t->lent)
		attr.flags |= RDMAREG_CACHE_KEEP_REMOTE;
	if (t->actor != THREAD)
		attr.flags |= RDMAREG_CACHE_NO_THREAD;
	if (!cached_reopen(c, &attr))
		fatal("cannot make a cache");

	act_prepare(&t->act, t->change, t->actor,
		    t->lent ? LENT_LENGTH : SITE_LENGTH);
	if (!t->act.site.skip)
		ok = survives_change(t);
	ok = call_succeeded(rdmareg_cache_flush(c->cache)) && ok;
	/* The pool has few huge pages. */
	if (t->act.site.size == HUGE_PAGE)
		cached_forget_reads(c);
	site_close(&t->act.site);
	return ok || complain("that was %s, with a %s key of %s",
			      actor_names[t->actor],
			      t->lent		      ? "lent" :
			      t->access & ACCESS_READ ? "remote" :
							"local",
			      c->verbs ? "libibverbs" : "a domain");
}

static bool is_anonymous(enum site_kind kind)
{
	return kind != SITE_DISK_FILE && kind != SITE_MEMFD &&
	       kind != SITE_MEMFD_PRIVATE && kind != SITE_SYSV &&
	       kind != SITE_HUGETLB_FILE;
}

static bool run_lent_trial(const struct change *change, struct back_end *end,
			   unsigned int access)
{
	struct trial t = {
		.change = change,
		.back_end = end,
		.access = access,
		.actor = change->flags & ONLY_OUTSIDE ? OUTSIDER : RAW,
		.lent = true,
	};

	/* A file that is only read has no windows; see cache_lend.c. */
	if (end->c.verbs && (change->flags & READ_PIN) &&
	    !is_anonymous(change->kind))
		return true;
	if (end->c.verbs && !loopback_has_windows(&end->c.loopback))
		return true;
	return run_trial(&t);
}

static void test_change(const struct change *change, struct back_end *end)
{
	const unsigned int rights[] = {
		change->flags & READ_PIN ? 0 : ACCESS_LOCAL,
		change->flags & READ_PIN ? ACCESS_READ : ACCESS_RW,
	};
	const char *effect = effect_names[change_effect(change)];
	bool ok = true;

	for (int i = end->c.verbs; i < 4 * ACTORS && ok; i += 2) {
		struct trial t = {
			.change = change,
			.back_end = end,
			.access = rights[i / 2 % 2],
			.actor = i / 4,
		};

		if (!can_act(change, t.actor))
			continue;
		/* To save time, these use each back end with one kind of key. */
		if (t.actor != LIBC && t.actor != OUTSIDER &&
		    (i + i / 2 + t.actor) % 2)
			continue;
		ok = run_trial(&t);
		if (ok && t.act.site.skip) {
			ksft_test_result_code(KSFT_SKIP, change->name, "%s",
					      t.act.site.skip);
			return;
		}
	}
	ok = ok && run_lent_trial(change, end, rights[1]);
	ksft_test_result(ok, "%s: %s %s\n", end->c.verbs ? "verbs" : "domain",
			 effect, change->name);
}

static void test_back_end(bool verbs)
{
	struct back_end end;

	if (!cached_open(&end.c, verbs, NULL))
		fatal("cannot open a back end");
	end.witness = cached_create(&end.c, NULL);
	if (!end.witness)
		fatal("%s", rdmareg_last_error());
	for (size_t i = 0; i < change_count; i++)
		test_change(&changes[i], &end);
	if (rdmareg_cache_destroy(end.witness) || !cached_close(&end.c))
		fatal("cannot close a back end");
}

static void test_changes(void)
{
	ksft_print_header();
	ksft_set_plan(2 * change_count);
	test_back_end(false);
	if (!eventually(rig_run("rmmod rdmareg")))
		fatal("cannot unload rdmareg");
	test_back_end(true);
	if (!rig_run("insmod \"$RDMAREG_MODULE_DIR/rdmareg.ko\""))
		fatal("cannot load rdmareg again");
	ksft_finished();
}

int main(void)
{
	long pinned = pinned_pages();
	pid_t pid;
	bool ok;

	if (!rig_run("rig-scratch-fs " SITE_DISK " 16M"))
		fatal("cannot make a filesystem");
	rig_write(HUGE_POOL, "4");
	pid = fork_or_die();
	if (!pid)
		test_changes();
	ok = child_succeeded(pid) && pins_return_to(pinned);
	rig_write(HUGE_POOL, "0");
	return umount(SITE_DISK) || !ok;
}
