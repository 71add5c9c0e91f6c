// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Arenas of dma-bufs. On plain rxe the module reaches the buffer through its vmap.
 * With --dma it attaches and maps the buffer, as it would for an adapter.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <linux/dma-heap.h>
#include <linux/udmabuf.h>

#include "lib/arenas.h"
#include "lib/exporter.h"
#include "lib/lender.h"
#include "lib/peer.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define UDMABUF "/dev/udmabuf"
#define SYSTEM_HEAP "/dev/dma_heap/system"

/* The system heap builds this from pages of 1 MiB, 64 KiB and 4 KiB. */
#define BUFFER_SIZE (MIB + 64 * KIB + 3 * PAGE)

static bool does_dma(void)
{
	return getenv("RDMAREG_TEST_DMA");
}

static struct rdmareg_arena *import(int dmabuf, uint64_t offset,
				    uint64_t length, unsigned int access)
{
	struct rdmareg_arena *arena = rdmareg_arena_import(dmabuf, offset,
							   length, access);

	if (!arena)
		fatal("%s", rdmareg_last_error());
	return arena;
}

/* A dma-buf's region has no address, so the test says where its bytes are. */
static struct key key_at(struct rdmareg_region *region, uint8_t *memory)
{
	struct key key = key_of(region);

	key.memory = memory;
	return key;
}

static int ask(const char *path, unsigned int nr, void *arg)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC), ret = ioctl(fd, nr, arg);

	if (ret < 0)
		fatal("cannot get a buffer from %s", path);
	close(fd);
	return ret;
}

static int from_udmabuf(void)
{
	int memfd = memfd_create("udmabuf", MFD_ALLOW_SEALING), dmabuf;
	struct udmabuf_create create = { .memfd = memfd, .size = BUFFER_SIZE };

	if (ftruncate(memfd, BUFFER_SIZE) ||
	    fcntl(memfd, F_ADD_SEALS, F_SEAL_SHRINK))
		fatal("cannot prepare a memfd");
	dmabuf = ask(UDMABUF, UDMABUF_CREATE, &create);
	close(memfd);
	return dmabuf;
}

static int from_heap(void)
{
	struct dma_heap_allocation_data data = { .len = BUFFER_SIZE,
						 .fd_flags = O_RDWR };

	ask(SYSTEM_HEAP, DMA_HEAP_IOCTL_ALLOC, &data);
	return data.fd;
}

static int from_test_exporter(void)
{
	return exporter_new(BUFFER_SIZE / PAGE, 0, 0);
}

FIXTURE(buffer) {
	struct pair pair;
	uint8_t *memory;
	int dmabuf;
};

FIXTURE_VARIANT(buffer) {
	int (*export)(void);
	const char *node;
};

FIXTURE_VARIANT_ADD(buffer, udmabuf) {
	from_udmabuf, UDMABUF
};

FIXTURE_VARIANT_ADD(buffer, system_heap) {
	from_heap, SYSTEM_HEAP
};

FIXTURE_VARIANT_ADD(buffer, test_exporter) {
	from_test_exporter, NULL
};

FIXTURE_SETUP(buffer)
{
	if (variant->node && access(variant->node, F_OK))
		SKIP(return, "this kernel has no %s", variant->node);
	self->dmabuf = variant->export();
	self->memory = dmabuf_map(self->dmabuf, BUFFER_SIZE, READ_WRITE);
	ASSERT_TRUE(pair_open(&self->pair));
}

FIXTURE_TEARDOWN(buffer)
{
}

TEST_F(buffer, a_stock_peer_reads_and_writes_it_until_the_revoke)
{
	struct rdmareg_region *region =
		arena_cut(import(self->dmabuf, 0, BUFFER_SIZE, ACCESS_RW),
			  self->pair.owner, MIB - 5000, 9000, ACCESS_RW);
	struct key key = key_at(region, self->memory + MIB - 5000);
	struct peer_session session = {
		.domain = self->pair.owner,
		.arena = key_slice(key, -PAGE, key.length + 2 * PAGE),
	};

	pattern_fill(key.memory, key.length, 1);
	EXPECT_TRUE(session_reaches(&session, key));
	ASSERT_OK(rdmareg_region_revoke(region));
	EXPECT_TRUE(session_is_refused(&session, key_slice(key, 0, 64)));
}

TEST_F(buffer, regions_and_windows_are_exact_and_need_no_memlock)
{
	const size_t start = PAGE + 100, length = BUFFER_SIZE - start - 100;
	const size_t parts[][2] = {
		{ 0, length },
		{ MIB - start - 1, 2 },
		{ MIB + 60 * KIB - start, 2 * PAGE },
	};
	struct rdmareg_region *region;
	struct rdmareg_arena *arena;

	/* On a software device, other exporters need CAP_SYS_ADMIN. */
	if (variant->node || does_dma())
		become_user(TEST_UID, 32 * KIB);
	arena = import(self->dmabuf, start, length, ACCESS_RW);
	close(self->dmabuf);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		size_t at = start + parts[i][0];

		region = arena_cut(arena, self->pair.owner, parts[i][0],
				   parts[i][1], ACCESS_BIND | ACCESS_RW);
		EXPECT_EQ(NULL, rdmareg_region_addr(region));
		EXPECT_EQ((1ULL << 32) + at, rdmareg_region_iova(region));
		EXPECT_TRUE(key_is_exact(&self->pair,
					 key_at(region, self->memory + at)));
	}
	EXPECT_TRUE(key_is_exact(&self->pair,
				 key_at(WINDOW(region, PAGE - 1, 2, ACCESS_RW),
					self->memory + MIB + 64 * KIB - 1)));
	EXPECT_EQ(0, vm_pin());
	EXPECT_EQ(RDMAREG_ARENA_DMABUF, arena_info(arena).state);
	EXPECT_EQ(start, arena_info(arena).addr);
}

/* What the test exporter logs, as a buffer is taken into use and given up. */
static const char *log_of(const char *format)
{
	const char *prefix = does_dma() ? "" : "v";
	static char text[DMABUF_LOG_SIZE];
	char *at = text;

	for (; *format; format++)
		at = *format == '~' ? stpcpy(at, prefix) :
				      mempcpy(at, format, 1);
	*at = '\0';
	return text;
}

#define IN_USE "attach pin ~map "
#define GIVEN_UP IN_USE "dead ~unmap unpin detach "

/* A buffer of the test exporter, with one region whose key is watched. */
struct lent {
	int dmabuf;
	uint8_t *memory;
	struct rdmareg_arena *arena;
	struct rdmareg_region *region;
	struct key key;
};

static void lent_import(struct lent *lent, unsigned int flags)
{
	lent->dmabuf = exporter_new(SIZE / PAGE, 0, flags);
	lent->memory = dmabuf_map(lent->dmabuf, SIZE, READ_WRITE);
	lent->arena = import(lent->dmabuf, 0, SIZE, ACCESS_RW);
}

static bool lent_cut(struct lent *lent, struct pair *pair)
{
	lent->region = arena_cut(lent->arena, pair->owner, PAGE - 9, 99,
				 ACCESS_RW);
	lent->key = key_at(lent->region, lent->memory + PAGE - 9);
	exporter_watch_key(lent->key.rkey);
	return peer_reads(pair, lent->key) && peer_writes(pair, lent->key);
}

TEST_F(lender, it_is_pinned_once_at_first_use_and_held_until_the_last_put)
{
	struct rdmareg_region *second;
	uint8_t bytes[99];
	struct lent lent;

	lent_import(&lent, 0);
	EXPECT_STREQ("", exporter_log());
	ASSERT_TRUE(lent_cut(&lent, &self->pair));
	second = arena_cut(lent.arena, self->pair.peer, 0, SIZE, ACCESS_RW);
	EXPECT_OK(rdmareg_region_put(second));

	lent.key.memory = memcpy(bytes, lent.key.memory, sizeof(bytes));
	buffer_free(lent.memory, SIZE);
	close(lent.dmabuf);
	EXPECT_OK(rdmareg_arena_put(lent.arena));
	EXPECT_TRUE(peer_reads(&self->pair, lent.key));
	EXPECT_TRUE(exporter_logs(log_of(IN_USE)));

	EXPECT_OK(rdmareg_region_put(lent.region));
	EXPECT_TRUE(exporter_logs(log_of(GIVEN_UP "release ")));
}

TEST_F(lender, the_exporter_can_take_it_back)
{
	struct lent lent;

	lent_import(&lent, 0);
	ASSERT_TRUE(lent_cut(&lent, &self->pair));
	exporter_take_back(lent.dmabuf);
	EXPECT_TRUE(exporter_logs(log_of(GIVEN_UP)));
	EXPECT_TRUE(key_is_dead(&self->pair, lent.key));
	EXPECT_NOT_MADE(rdmareg_arena_region(lent.arena, self->pair.owner, 0, 1,
					     0),
			EKEYREVOKED, REVOKED);
}

TEST_F(lender, an_exporters_failure_is_named_and_undone)
{
	static const struct {
		unsigned int flag;
		const char *log;
	} rows[] = {
		{ DMABUF_ATTACH_FAILS, "" },
		{ DMABUF_PIN_FAILS, "attach detach " },
		{ DMABUF_MAP_FAILS, "attach pin unpin detach " },
	};
	struct lent lent;

	/* Only a device that does DMA asks for a mapping. */
	for (size_t i = 0; i < ARRAY_SIZE(rows) - !does_dma(); i++) {
		lent_import(&lent, rows[i].flag);
		EXPECT_NOT_MADE(rdmareg_arena_region(lent.arena,
						     self->pair.owner, 0, 1, 0),
				EIO, EXPORTER_FAILED);
		EXPECT_TRUE(exporter_logs(rows[i].log));
		EXPECT_EQ(0, arena_info(lent.arena).devices);
		EXPECT_TRUE(lent_cut(&lent, &self->pair));
	}
}

TEST_F(lender, memory_without_pages_needs_a_device_that_does_dma)
{
	static const struct {
		unsigned int flag;
		const char *log;
	} rows[] = {
		{ DMABUF_NO_VMAP, "unpin" },
		{ DMABUF_IO_MEMORY, "vunmap" },
	};
	struct lent lent;

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		lent_import(&lent, rows[i].flag);
		if (does_dma()) {
			EXPECT_TRUE(lent_cut(&lent, &self->pair));
			continue;
		}
		EXPECT_NOT_MADE(rdmareg_arena_region(lent.arena,
						     self->pair.owner, 0, 1, 0),
				EOPNOTSUPP, NEEDS_PAGES);
		EXPECT_TRUE(!*exporter_log() ||
			    (strstr(exporter_log(), rows[i].log) &&
			     strstr(exporter_log(), "detach")));
		EXPECT_EQ(0, arena_info(lent.arena).devices);
	}
}

TEST_F(lender, only_an_admin_has_an_unknown_exporter_make_a_vmap)
{
	struct lent lent;

	if (does_dma())
		SKIP(return, "a device that does DMA needs no vmap");
	lent_import(&lent, 0);
	become_user(TEST_UID, 0);
	EXPECT_NOT_MADE(rdmareg_arena_region(lent.arena, self->pair.owner, 0, 1,
					     0),
			EOPNOTSUPP, NEEDS_PAGES);
	EXPECT_STREQ("", exporter_log());
}

TEST_F(lender, large_runs_make_a_key_beyond_2_mib)
{
	int dmabuf = exporter_new(3, 9, 0);
	uint8_t *memory = dmabuf_map(dmabuf, 6 * MIB, READ_WRITE);
	struct rdmareg_region *region =
		arena_cut(import(dmabuf, 100, 6 * MIB - 200, ACCESS_RW),
			  self->pair.owner, MIB, 4 * MIB, ACCESS_RW);
	struct key key = key_at(region, memory + MIB + 100);

	EXPECT_TRUE(key_is_exact(&self->pair, key));
	EXPECT_TRUE(peer_writes(&self->pair, key_slice(key, MIB - PAGE, SIZE)));
}

TEST_F(lender, bad_input_is_refused_before_the_exporter_is_asked)
{
	static const uint64_t parts[][2] = {
		{ 0, SIZE + 1 },   { 1, SIZE },	      { SIZE, 1 },
		{ UINT64_MAX, 2 }, { 2, UINT64_MAX },
	};
	int dmabuf = exporter_new(SIZE / PAGE, 0, DMABUF_READ_ONLY);
	uint8_t *memory = dmabuf_map(dmabuf, SIZE, PROT_READ);
	struct rdmareg_domain *domain = self->pair.owner;
	struct rdmareg_driver *driver;
	struct rdmareg_arena *arena;
	struct key key;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		EXPECT_NOT_MADE(rdmareg_arena_import(dmabuf, parts[i][0],
						     parts[i][1], 0),
				ERANGE, OUT_OF_BOUNDS);
		EXPECT_EQ(SIZE, rdmareg_last_details()->limit);
	}
	EXPECT_NOT_MADE(rdmareg_arena_import(dmabuf, 0, 0, 0), EINVAL,
			ZERO_LENGTH);
	EXPECT_NOT_MADE(rdmareg_arena_import(dmabuf, 0, 1, ACCESS_RW), EACCES,
			DMABUF_MODE);
	EXPECT_NOT_MADE(rdmareg_arena_import(dmabuf, 0, 1,
					     RDMAREG_ACCESS_LOCAL_WRITE),
			EACCES, DMABUF_MODE);
	EXPECT_EQ(0, arena_totals().arenas);

	arena = import(dmabuf, PAGE, PAGE, ACCESS_READ);
	EXPECT_NOT_MADE(rdmareg_arena_region(arena, domain, 1, PAGE, 0), ERANGE,
			OUT_OF_BOUNDS);
	EXPECT_NOT_MADE(rdmareg_arena_region(arena, domain, 0, 1, ACCESS_RW),
			EACCES, ARENA_RIGHTS);
	rig_publish(true);
	driver = rdmareg_driver_open(TEST_ATTACH_POINT);
	ASSERT_MADE(driver);
	EXPECT_NOT_MADE(rdmareg_span_attach_arena(driver, arena, 0, PAGE,
						  RDMAREG_ATTACH_READ_ONLY),
			EOPNOTSUPP, NEEDS_PAGES);
	EXPECT_STREQ("", exporter_log());

	key = key_at(arena_cut(arena, domain, 0, PAGE, ACCESS_READ),
		     memory + PAGE);
	EXPECT_TRUE(peer_reads(&self->pair, key));
	EXPECT_TRUE(peer_cannot_write(&self->pair, key));
}

/* An order is a string of these steps. SIGKILL follows the last. */
enum step {
	PUT_ARENA = 'a', /* and close the dma-buf */
	PUT_REGION = 'r',
	REVOKE_ARENA = 'A',
	REVOKE_REGION = 'R',
	UNPLUG = 'u',
};

static void take_step(struct lent *lent, enum step step)
{
	switch (step) {
	case PUT_ARENA:
		close(lent->dmabuf);
		rdmareg_arena_put(lent->arena);
		break;
	case PUT_REGION:
		rdmareg_region_put(lent->region);
		break;
	case REVOKE_ARENA:
		rdmareg_arena_revoke(lent->arena);
		break;
	case REVOKE_REGION:
		rdmareg_region_revoke(lent->region);
		break;
	case UNPLUG:
		rig_run("rdma link delete %s", rig_device());
		break;
	}
}

/* @done are the steps so far. Each must have had its effect when it returns. */
static bool shows_effect(struct lent *lent, struct pair *pair, const char *done)
{
	bool dead = strpbrk(done, "rARu");
	bool given_up = strpbrk(done, "Au") ||
			(strchr(done, PUT_ARENA) && strchr(done, PUT_REGION));
	const char *log = log_of(given_up ? GIVEN_UP :
				 dead	  ? IN_USE "dead " :
					    IN_USE);

	if (strcmp(exporter_log(), log))
		return complain("after '%s' the exporter saw '%s', not '%s'",
				done, exporter_log(), log);
	return strchr(done, UNPLUG) ||
	       (dead ? peer_cannot_write : peer_writes)(pair, lent->key);
}

/* An exit closes the arena's descriptor and the domain's in either order. */
static void live_and_be_killed(const char *order, bool arena_first)
{
	char done[8] = "";
	struct lent lent;
	struct pair pair;

	if (arena_first)
		lent_import(&lent, 0);
	if (!pair_open(&pair))
		return;
	if (!arena_first)
		lent_import(&lent, 0);
	if (!lent_cut(&lent, &pair))
		return;
	for (size_t i = 0; order[i]; i++) {
		take_step(&lent, done[i] = order[i]);
		if (!shows_effect(&lent, &pair, done))
			return;
	}
	kill(getpid(), SIGKILL);
}

static bool ends_in_order(const char *order, bool arena_first)
{
	pid_t child = fork_or_die();
	int status;
	bool ok;

	if (!child) {
		live_and_be_killed(order, arena_first);
		_exit(EXIT_FAILURE);
	}
	ok = waitpid(child, &status, 0) == child && WIFSIGNALED(status) &&
	     WTERMSIG(status) == SIGKILL &&
	     exporter_logs(log_of(GIVEN_UP "release "));
	if (strchr(order, UNPLUG))
		ok &= rig_run("rdma link add %s type rxe netdev %s",
			      rig_device(), rig_netdev());
	return ok || complain("that was the order '%s'", order);
}

/* A step is taken once, a revoke comes before its put, and one revoke is enough. */
static bool may_follow(const char *order, enum step step)
{
	if (step == REVOKE_ARENA)
		return !strpbrk(order, "aAR");
	if (step == REVOKE_REGION)
		return !strpbrk(order, "rAR");
	return !strchr(order, step);
}

/* Tries @order and all that start with it. Returns how many, or -1 on a failure. */
static int try_orders(const char *order, size_t most_with_removal)
{
	int count = 1;

	if (strchr(order, UNPLUG) && strlen(order) > most_with_removal)
		return 0;
	if (!ends_in_order(order, strlen(order) % 2))
		return -1;
	for (const char *step = "arARu"; *step; step++) {
		char longer[8];
		int more;

		if (!may_follow(order, *step))
			continue;
		snprintf(longer, sizeof(longer), "%.6s%c", order, *step);
		more = try_orders(longer, most_with_removal);
		if (more < 0)
			return more;
		count += more;
	}
	return count;
}

FIXTURE(orders) {
};

FIXTURE_SETUP(orders)
{
	/* The children share this process's watch, which outlives them. */
	exporter_watch_key(0);
}

FIXTURE_TEARDOWN_PARENT(orders)
{
	EXPECT_TRUE(rig_run("rig-replug"));
}

TEST_F_TIMEOUT(orders, the_key_is_dead_before_the_buffer_is_unpinned, 280)
{
	/* A removal is slow, so the short run has at most one other step beside it. */
	bool all = atoi(getenv("RDMAREG_TEST_ROUNDS") ?: "") >= 100;

	EXPECT_EQ(all ? 76 : 28, try_orders("", all ? 4 : 2));
}

TEST_HARNESS_MAIN
