// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Random calls against a model, and threads against each other. */
#include <inttypes.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "lib/leases.h"

#define AREA_PAGES 12
#define MOST_PAGES 3
#define MOST_ENTRIES 4
#define LEASES 7
#define KEYS (MOST_ENTRIES + LEASES + 1)
#define STEPS 700

static const unsigned int rights[] = { ACCESS_LOCAL, ACCESS_RW };

struct extent {
	uint8_t *start;
	size_t length;
	unsigned int access;
};

static size_t pick(unsigned int *seed, size_t count)
{
	return rand_r(seed) % count;
}

/* Mostly on a coarse grid, so that ranges are often equal or nested. */
static struct extent pick_range(unsigned int *seed, uint8_t *area, size_t pages)
{
	size_t start = pick(seed, 2 * pages) * PAGE / 2 + !pick(seed, 8);
	size_t length = pick(seed, 2) ? 64 :
					(1 + pick(seed, MOST_PAGES - 1)) * PAGE;

	if (length > pages * PAGE - start)
		length = pages * PAGE - start;
	return (struct extent){ area + start, length,
				rights[pick(seed, ARRAY_SIZE(rights))] };
}

static struct extent whole_pages(struct extent range)
{
	size_t offset = (uintptr_t)range.start % PAGE;

	range.start -= offset;
	range.length = (offset + range.length + PAGE - 1) / PAGE * PAGE;
	return range;
}

/* A key, as the manual describes it. Its length is 0 once it is dead. */
struct model_key {
	struct extent range;
	bool cached;
	bool exact;
	int leases;
	unsigned long used;
	uint32_t lkey;
};

struct model_lease {
	struct model_key *key;
	struct rdmareg_lease lease;
	struct extent range;
	uint8_t bytes[MOST_PAGES * PAGE]; /* as they were at the get */
};

struct model {
	struct cached *c;
	bool keep_remote;
	unsigned int seed;
	unsigned long step;
	bool mapped[AREA_PAGES];
	struct model_key keys[KEYS];
	struct model_lease leases[LEASES];
	struct rdmareg_cache_stats stats;
};

static void model_drop(struct model *m, struct model_key *key)
{
	m->stats.entries -= key->cached;
	key->cached = false;
	if (key->leases)
		return;
	m->stats.pinned_bytes -= whole_pages(key->range).length;
	key->range.length = 0;
}

static int model_drop_touching(struct model *m, struct extent range)
{
	int count = 0;

	for (struct model_key *key = m->keys; key < m->keys + KEYS; key++) {
		if (!key->cached ||
		    key->range.start >= range.start + range.length ||
		    range.start >= key->range.start + key->range.length)
			continue;
		model_drop(m, key);
		count++;
	}
	return count;
}

static bool model_serves(const struct model_key *key, struct extent range)
{
	return key->cached && key->range.access == range.access &&
	       key->range.start <= range.start &&
	       key->range.start + key->range.length >=
		       range.start + range.length &&
	       (!key->exact || key->range.length == range.length);
}

static uint8_t *end_of(struct extent range)
{
	return range.start + range.length;
}

static struct extent extent_of(const struct rdmareg_lease *lease,
			       unsigned int access)
{
	if (lease->mr)
		return (struct extent){ lease->mr->addr, lease->mr->length,
					access };
	return (struct extent){ rdmareg_region_addr(lease->region),
				rdmareg_region_length(lease->region), access };
}

/* A key that stays cached may reach as far as the keys that the get overlaps. */
static void model_widen(struct model *m, struct extent asked,
			struct extent made, bool exact)
{
	bool start_ok = made.start == asked.start;
	bool end_ok = end_of(made) == end_of(asked);

	for (struct model_key *key = m->keys; key < m->keys + KEYS; key++) {
		if (exact || !key->cached ||
		    key->range.access != asked.access ||
		    key->range.start < made.start ||
		    end_of(key->range) > end_of(made))
			continue;
		start_ok |= key->range.start == made.start &&
			    end_of(key->range) > asked.start;
		end_ok |= end_of(key->range) == end_of(made) &&
			  key->range.start < end_of(asked);
		model_drop(m, key);
	}
	if (!start_ok || !end_ok || made.start > asked.start ||
	    end_of(made) < end_of(asked))
		fatal("a new key has the wrong range");
}

static bool model_has_key(const struct model *m, struct extent range)
{
	for (const struct model_key *key = m->keys; key < m->keys + KEYS; key++)
		if (key->range.start == range.start &&
		    key->range.length == range.length &&
		    key->range.access == range.access)
			return true;
	return false;
}

static struct model_key *model_miss(struct model *m, struct extent asked,
				    const struct rdmareg_lease *lease)
{
	struct extent range = extent_of(lease, asked.access);
	struct model_key *fresh = m->keys, *oldest = NULL;
	bool remote = range.access & ACCESS_READ;
	bool shared = !remote || m->keep_remote || model_has_key(m, range);

	model_widen(m, remote ? asked : whole_pages(asked), range,
		    remote && !m->keep_remote);
	for (struct model_key *key = m->keys; key < m->keys + KEYS; key++) {
		if (key->cached && !key->leases &&
		    (!oldest || key->used < oldest->used))
			oldest = key;
	}
	if (shared && m->stats.entries == MOST_ENTRIES && oldest) {
		model_drop(m, oldest);
		m->stats.evicted++;
	}

	while (fresh->range.length)
		fresh++;
	*fresh = (struct model_key){
		.range = range,
		.cached = shared && m->stats.entries < MOST_ENTRIES,
		.exact = remote && !m->keep_remote,
		.lkey = lease->lkey,
	};
	m->stats.entries += fresh->cached;
	m->stats.uncached += shared && !fresh->cached;
	m->stats.pinned_bytes += whole_pages(range).length;
	return fresh;
}

static bool model_is_mapped(const struct model *m, struct extent range)
{
	range = whole_pages(range);
	return !memchr(&m->mapped[(range.start - QUIET_AREA) / PAGE], false,
		       range.length / PAGE);
}

static bool step_get(struct model *m, struct model_lease *held,
		     struct extent range)
{
	int ret = rdmareg_cache_get(m->c->cache, range.start, range.length,
				    range.access, &held->lease);
	bool hit = false;

	/* Of several keys that can serve, the cache may give any. */
	for (struct model_key *key = m->keys; key < m->keys + KEYS; key++) {
		hit |= model_serves(key, range);
		if (model_serves(key, range) && key->lkey == held->lease.lkey)
			held->key = key;
	}
	m->stats.hits += hit;
	m->stats.misses += !hit;
	if (!model_is_mapped(m, range))
		return ret == -EFAULT ||
		       complain("a get of a hole gave %d", ret);
	if (!call_succeeded(ret))
		return false;
	if (!hit)
		held->key = model_miss(m, range, &held->lease);
	if (!held->key)
		return complain("a get gave none of the keys that cover it");

	held->key->leases++;
	held->key->used = m->step;
	held->range = range;
	memcpy(held->bytes, range.start, range.length);
	return true;
}

/* The key still reaches the pages of the get, whatever is mapped now. */
static bool step_put(struct model *m, struct model_lease *held)
{
	struct model_key *key = held->key;

	held->key = NULL;
	if (!--key->leases && (key->exact || !key->cached))
		model_drop(m, key);
	return lease_reads(m->c, &held->lease, held->range.access, held->bytes,
			   held->range.length) &&
	       call_succeeded(rdmareg_cache_put(m->c->cache, &held->lease));
}

static void step_map(struct model *m, struct extent range, bool map)
{
	range = whole_pages(range);
	if (map)
		remap(range.start, range.length, pick(&m->seed, 256));
	else
		buffer_free(range.start, range.length);
	memset(&m->mapped[(range.start - QUIET_AREA) / PAGE], map,
	       range.length / PAGE);
	m->stats.stale += model_drop_touching(m, range);
}

static bool step(struct model *m)
{
	struct extent range = pick_range(&m->seed, QUIET_AREA, AREA_PAGES);
	struct model_lease *held = &m->leases[pick(&m->seed, LEASES)];
	size_t roll = pick(&m->seed, 32);
	struct rdmareg_cache_stats stats;

	/* Only an entry that is reaped counts as stale, not one that is dropped. */
	if (roll >= 5 && (roll < 7 || held->key))
		rdmareg_cache_reap(m->c->cache);

	if (roll < 5) {
		step_map(m, range, roll);
	} else if (roll < 7) {
		model_drop_touching(m, range);
		if (!call_succeeded(rdmareg_cache_invalidate(m->c->cache,
							     range.start,
							     range.length)))
			return false;
	} else if (!(held->key ? step_put(m, held) :
				 step_get(m, held, range))) {
		return false;
	}

	/* A query reaps, so most gets must notice a change by themselves. */
	if (roll < 7)
		return true;
	stats = cached_stats(m->c);
	return bytes_match(&stats, &m->stats,
			   offsetof(typeof(stats), max_entries));
}

TEST_F(cache, random_calls_agree_with_a_model)
{
	static struct model m;

	for (unsigned int seed = 1; seed <= 2; seed++) {
		m = (struct model){ .c = &self->c,
				    .keep_remote = seed & 1,
				    .seed = seed + 2 * variant->verbs };
		REOPEN(.flags = NO_THREAD | (m.keep_remote ? KEEP_REMOTE : 0),
		       .max_entries = MOST_ENTRIES);
		step_map(&m,
			 (struct extent){ QUIET_AREA, AREA_PAGES * PAGE, 0 },
			 true);
		for (; m.step < STEPS; m.step++) {
			if (!step(&m))
				fatal("in step %lu with seed %u", m.step, seed);
		}
		for (int i = 0; i < LEASES; i++)
			ASSERT_TRUE(!m.leases[i].key ||
				    step_put(&m, &m.leases[i]));
		EXPECT_STAT(m.stats.pinned_bytes, pinned_bytes);
		cached_forget_reads(&self->c);
		EXPECT_EQ(m.stats.pinned_bytes, cache_pin());
		EXPECT_TRUE(m.stats.hits && m.stats.stale && m.stats.evicted);
	}
}

#define GETTERS 3
#define RACE_PAGES 4
#define RACE_GETS 300
#define GROUP "/sys/fs/cgroup/rdmareg-pressure"

/* The version of a page is odd while it is being replaced. */
struct race {
	struct cached *c;
	atomic_uint versions[RACE_PAGES];
	atomic_uint seeds;
	atomic_bool over;
	atomic_int failures;
};

/* A lease shows a page's version if no replacement overlapped its get. */
static void *getter(void *arg)
{
	struct race *race = arg;
	unsigned int seed = ++race->seeds;
	uint8_t expected[128];

	for (int compared = 0; compared < RACE_GETS && !race->failures;) {
		size_t page = pick(&seed, 2) ? 0 : pick(&seed, RACE_PAGES);
		unsigned int access = rights[!!pick(&seed, 4)];
		unsigned int version = race->versions[page];
		struct rdmareg_lease lease;
		bool ok = true, settled;
		int ret;

		ret = rdmareg_cache_get(race->c->cache,
					QUIET_AREA + page * PAGE,
					sizeof(expected), access, &lease);
		settled = !(version & 1) && version == race->versions[page];
		if (settled) {
			pattern_fill(expected, sizeof(expected),
				     version / 2 + page * 64);
			ok = !ret && lease_reads(race->c, &lease, access,
						 expected, sizeof(expected));
			compared++;
		}
		if (!ret)
			ret = rdmareg_cache_put(race->c->cache, &lease);
		else if (ret == -EFAULT && !settled)
			ret = 0;
		race->failures += !call_succeeded(ret) || !ok;
	}
	return NULL;
}

static void *remapper(void *arg)
{
	struct race *race = arg;
	unsigned int seed = ++race->seeds;

	while (!race->over) {
		size_t page = pick(&seed, RACE_PAGES);
		uint8_t *addr = QUIET_AREA + page * PAGE;
		unsigned int version = ++race->versions[page] + 1;

		if (pick(&seed, 2))
			buffer_free(addr, PAGE);
		remap(addr, PAGE, version / 2 + page * 64);
		race->versions[page]++;
		usleep(pick(&seed, 2000));
	}
	return NULL;
}

static void *invalidator(void *arg)
{
	struct race *race = arg;
	unsigned int seed = ++race->seeds;

	while (!race->over) {
		uint8_t *addr = QUIET_AREA + pick(&seed, RACE_PAGES) * PAGE;
		struct rdmareg_cache *cache = race->c->cache;
		int ret = pick(&seed, 2) ?
				  rdmareg_cache_invalidate(cache, addr,
							   2 * PAGE) :
				  rdmareg_cache_preregister(cache, addr, PAGE,
							    ACCESS_LOCAL, NULL,
							    NULL);

		/* The page may be unmapped just now. */
		race->failures += ret != -EFAULT && !call_succeeded(ret);
		usleep(pick(&seed, 5000));
	}
	return NULL;
}

/* Pages given up with MADV_FREE can be reclaimed with no swap. */
static void *hog(void *arg)
{
	const size_t size = 32 * MIB, chunk = MIB / 2;
	uint8_t *heap = buffer_reserve(size);
	struct race *race = arg;

	for (size_t at = 0; at < size / 2 || !race->over; at += chunk) {
		for (size_t page = 0; page < chunk; page += PAGE)
			heap[at % size + page] = 1;
		if (madvise(heap + at % size, chunk, MADV_FREE))
			fatal("cannot use up memory");
		madvise(QUIET_AREA, RACE_PAGES * PAGE, MADV_PAGEOUT);
		usleep(5000);
	}
	return NULL;
}

static bool race_is_clean(struct cached *c, void *(*nuisance)(void *arg))
{
	struct race race = { .c = c };
	pthread_t threads[GETTERS + 2];
	struct rdmareg_cache_stats stats;

	for (size_t page = 0; page < RACE_PAGES; page++)
		remap(QUIET_AREA + page * PAGE, PAGE, page * 64);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		errno = pthread_create(&threads[i], NULL,
				       i < GETTERS  ? getter :
				       i == GETTERS ? remapper :
						      nuisance,
				       &race);
		if (errno)
			fatal("cannot start a thread");
	}
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		race.over = i >= GETTERS;
		pthread_join(threads[i], NULL);
	}

	cached_forget_reads(c);
	stats = cached_stats(c);
	if (!stats.hits || !stats.stale || stats.entries > stats.max_entries ||
	    stats.pinned_bytes != cache_pin())
		return complain("%" PRIu64 " hits, %" PRIu64 " stale, %" PRIu64
				" entries, %" PRIu64 " bytes of %zu",
				stats.hits, stats.stale, stats.entries,
				stats.pinned_bytes, cache_pin());
	return !race.failures &&
	       call_succeeded(rdmareg_cache_destroy(c->cache)) &&
	       (!cache_pin() || complain("%zu bytes stay pinned", cache_pin()));
}

TEST_F(cache, threads_that_get_remap_and_invalidate_see_no_stale_bytes)
{
	EXPECT_TRUE(race_is_clean(&self->c, invalidator));
}

TEST_F(cache, two_entries_under_memory_pressure_give_no_stale_bytes)
{
	REOPEN(.flags = KEEP_REMOTE, .max_entries = 2);
	rig_write("/sys/fs/cgroup/cgroup.subtree_control", "+memory");
	ASSERT_TRUE(!mkdir(GROUP, 0755) || errno == EEXIST);
	rig_write(GROUP "/memory.max", "10M");
	rig_write(GROUP "/cgroup.procs", "0");

	EXPECT_TRUE(race_is_clean(&self->c, hog));
	rig_write("/sys/fs/cgroup/cgroup.procs", "0");
	EXPECT_TRUE(rig_run("grep -q '^max [1-9]' " GROUP "/memory.events"));
	EXPECT_EQ(0, rmdir(GROUP));
}

TEST_HARNESS_MAIN
