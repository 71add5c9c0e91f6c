// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Arenas of user memory: what they pin and charge, their regions, and bad input. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "lib/arenas.h"
#include "lib/lender.h"
#include "lib/listing.h"
#include "lib/peer.h"
#include "lib/raw.h"
#include "lib/resources.h"

#define ACCESS_ALL (ACCESS_RW | ACCESS_ATOMIC)

/* These read as part of a TEST_F(lender). */
#define ARENA(access) arena_new(self->memory, SIZE, access)
#define CUT(arena, ...) arena_cut(arena, self->pair.owner, __VA_ARGS__)
#define TRY_CUT(arena, ...) \
	rdmareg_arena_region(arena, self->pair.owner, __VA_ARGS__)

TEST_F(lender, each_domain_reaches_its_own_part_and_the_pin_is_shared)
{
	struct rdmareg_arena *arena = ARENA(ACCESS_RW);
	struct pair pairs[3];
	struct key keys[3];

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		ASSERT_TRUE(pair_open(&pairs[i]));
		keys[i] = key_of(arena_cut(arena, pairs[i].owner, 1 + 5000 * i,
					   5000, ACCESS_RW));
		ASSERT_EQ(self->memory + 1 + 5000 * i, keys[i].memory);
		EXPECT_EQ((uintptr_t)keys[i].memory, keys[i].iova);
	}
	EXPECT_EQ(SIZE, vm_pin());
	EXPECT_EQ(self->pinned + SIZE / PAGE, pinned_pages());
	EXPECT_EQ(3, arena_info(arena).regions);
	EXPECT_EQ(1, arena_info(arena).devices);
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		EXPECT_TRUE(key_is_exact(&pairs[i], keys[i]));
		EXPECT_TRUE(peer_cannot_read(&pairs[i], keys[(i + 1) % 3]));
	}

	ASSERT_OK(rdmareg_domain_revoke(pairs[0].owner));
	EXPECT_TRUE(key_is_dead(&pairs[0], keys[0]));
	EXPECT_TRUE(peer_writes(&pairs[1], keys[1]));
	EXPECT_EQ(SIZE, vm_pin());
}

TEST_F(lender, a_stock_peer_reaches_a_region_and_no_byte_past_it)
{
	struct key key = key_of(CUT(ARENA(ACCESS_RW), 1001, 9000, ACCESS_RW));
	struct peer_session session = {
		.domain = self->pair.owner,
		.arena = { .memory = self->memory, .length = SIZE },
	};

	EXPECT_TRUE(session_reaches(&session, key));
	EXPECT_TRUE(session_is_refused(&session, key_slice(key, 9000, 1)));
}

TEST_F(lender, a_region_has_its_own_rights_and_no_more)
{
	struct rdmareg_arena *arena = ARENA(ACCESS_ALL);
	struct key reads = key_of(CUT(arena, 8, 64, ACCESS_READ));
	struct key writes = key_of(CUT(arena, 8, 64, ACCESS_WRITE));
	struct key adds = key_of(CUT(arena, 8, 64, ACCESS_ATOMIC));
	struct pair *pair = &self->pair;

	EXPECT_TRUE(peer_reads(pair, reads));
	EXPECT_TRUE(peer_cannot_write(pair, reads));
	EXPECT_TRUE(peer_writes(pair, writes));
	EXPECT_TRUE(peer_cannot_read(pair, writes));
	EXPECT_TRUE(peer_cannot_add(pair, writes));
	EXPECT_TRUE(peer_adds(pair, adds));
	EXPECT_TRUE(peer_cannot_write(pair, adds));
}

TEST_F(lender, a_local_region_serves_as_a_buffer)
{
	uint8_t *theirs = buffer_new(100, 2);
	struct key source =
		key_of(MADE(rdmareg_region_create(self->pair.peer, theirs, 100,
						  ACCESS_READ)));
	struct rdmareg_region *local = CUT(ARENA(ACCESS_RW), PAGE - 50, 103,
					   RDMAREG_ACCESS_LOCAL_WRITE);

	EXPECT_EQ(0, rdmareg_region_rkey(local));
	EXPECT_OK(rdmareg_conn_read(self->pair.owner_conn, local, 3, 100,
				    source.iova, source.rkey, TIMEOUT_MS));
	EXPECT_TRUE(bytes_match(self->memory + PAGE - 47, theirs, 100));
}

TEST_F(lender, read_only_memory_makes_an_arena_for_reading)
{
	ASSERT_EQ(0, mprotect(self->memory, SIZE, PROT_READ));
	EXPECT_TRUE(peer_reads(&self->pair,
			       key_of(CUT(ARENA(ACCESS_READ), 1, SIZE - 1,
					  ACCESS_READ))));
}

TEST_F(lender, a_late_region_reaches_the_pages_that_were_pinned)
{
	struct rdmareg_arena *arena = ARENA(ACCESS_RW);
	struct key key;

	ASSERT_EQ(0, madvise(self->memory, SIZE, MADV_DONTNEED));
	key = key_of(CUT(arena, 0, SIZE, ACCESS_RW));
	key.memory = buffer_new(SIZE, 1);
	EXPECT_TRUE(peer_reads(&self->pair, key));
}

TEST_F(lender, the_last_region_or_reference_unpins_it)
{
	struct rdmareg_arena *arena = ARENA(ACCESS_RW);
	struct rdmareg_region *first = CUT(arena, 0, 64, ACCESS_RW);
	struct rdmareg_region *last = CUT(arena, 0, 64, ACCESS_RW);
	struct key keys[] = { key_of(first), key_of(last) };

	ASSERT_EQ(arena, rdmareg_arena_get(arena));
	EXPECT_OK(rdmareg_arena_put(arena));
	EXPECT_OK(rdmareg_region_put(first));
	EXPECT_TRUE(key_is_dead(&self->pair, keys[0]));
	EXPECT_EQ(1, arena_info(arena).regions);

	EXPECT_OK(rdmareg_arena_put(arena));
	EXPECT_TRUE(peer_writes(&self->pair, keys[1]));
	EXPECT_EQ(SIZE, vm_pin());
	EXPECT_OK(rdmareg_region_put(last));
	EXPECT_EQ(0, vm_pin());
	EXPECT_TRUE(key_is_dead(&self->pair, keys[1]));
	EXPECT_EQ(0, arena_totals().arenas);
	EXPECT_OK(rdmareg_arena_put(NULL));
}

TEST_F(lender, a_revoke_or_a_deadline_ends_one_region)
{
	struct rdmareg_window_attr attr = { .size = sizeof(attr),
					    .length = 64,
					    .access = ACCESS_RW,
					    .deadline_ms = HOUR_MS };
	struct rdmareg_arena *arena = ARENA(ACCESS_RW);
	struct rdmareg_region *revoked = CUT(arena, 0, 64, ACCESS_RW), *timed;
	struct key sibling = key_of(CUT(arena, 0, 64, ACCESS_RW));

	timed = MADE(rdmareg_arena_region_attr(arena, self->pair.owner, &attr));
	EXPECT_LT(HOUR_MS / 2, info_of(timed).time_left_ms);
	EXPECT_TRUE(peer_writes(&self->pair, key_of(timed)));

	ASSERT_OK(rdmareg_region_revoke(revoked));
	ASSERT_TRUE(expire_now(timed));
	EXPECT_TRUE(key_is_dead(&self->pair, key_of(revoked)));
	EXPECT_TRUE(key_is_dead(&self->pair, key_of(timed)));
	EXPECT_TRUE(peer_writes(&self->pair, sibling));
	EXPECT_EQ(SIZE, vm_pin());
}

TEST_F(lender, a_token_opens_the_region)
{
	struct rdmareg_region *region = CUT(ARENA(ACCESS_RW), 77, PAGE,
					    ACCESS_READ);
	struct rdmareg_token token;

	ASSERT_OK(rdmareg_region_token(region, &token));
	EXPECT_EQ(ACCESS_READ, token.access);
	ASSERT_EQ(PAGE, token.length);
	EXPECT_TRUE(peer_reads(&self->pair,
			       (struct key){ self->memory + 77, token.length,
					     token.iova, token.rkey }));
}

TEST_F(lender, windows_end_with_their_region)
{
	struct rdmareg_region *parent = CUT(ARENA(ACCESS_RW), 100, 3 * PAGE,
					    ACCESS_BIND);
	struct key key = key_of(WINDOW(parent, PAGE - 101, PAGE, ACCESS_RW));

	ASSERT_EQ(self->memory + PAGE - 1, key.memory);
	EXPECT_TRUE(key_is_exact(&self->pair, key));
	ASSERT_OK(rdmareg_region_revoke(parent));
	EXPECT_TRUE(key_is_dead(&self->pair, key));
}

TEST_F(lender, a_window_gains_no_right_that_the_arena_lacks)
{
	struct rdmareg_region *parent =
		CUT(ARENA(RDMAREG_ACCESS_LOCAL_WRITE | ACCESS_READ), 0, SIZE,
		    ACCESS_BIND);

	EXPECT_NOT_MADE(rdmareg_window_create(parent, 0, 8, ACCESS_WRITE),
			EACCES, ARENA_RIGHTS);
	EXPECT_TRUE(peer_reads(&self->pair,
			       key_of(WINDOW(parent, 0, 8, ACCESS_READ))));
}

TEST_F(lender, revoking_it_ends_every_key_in_every_domain_and_unpins_it)
{
	struct rdmareg_arena *arena = ARENA(ACCESS_RW);
	struct rdmareg_region *parent = CUT(arena, 0, SIZE,
					    ACCESS_BIND | ACCESS_RW);
	struct rdmareg_region *window = WINDOW(parent, 1, 64, ACCESS_RW);
	struct rdmareg_region *elsewhere;
	struct pair other;

	ASSERT_TRUE(pair_open(&other));
	elsewhere = arena_cut(arena, other.owner, 0, 64, ACCESS_RW);
	ASSERT_OK(rdmareg_arena_revoke(arena));
	EXPECT_EQ(0, vm_pin());
	EXPECT_EQ(self->pinned, pinned_pages());
	EXPECT_TRUE(key_is_dead(&self->pair, key_of(parent)));
	EXPECT_TRUE(key_is_dead(&self->pair, key_of(window)));
	EXPECT_TRUE(key_is_dead(&other, key_of(elsewhere)));
	EXPECT_EQ(RDMAREG_REGION_REVOKED, ending_of(elsewhere));
	EXPECT_EQ(RDMAREG_ARENA_USER | RDMAREG_ARENA_REVOKED,
		  arena_info(arena).state);

	EXPECT_NOT_MADE(TRY_CUT(arena, 0, 1, 0), EKEYREVOKED, REVOKED);
	EXPECT_OK(rdmareg_arena_revoke(arena));
	EXPECT_OK(rdmareg_arena_put(arena));
	EXPECT_EQ(0, vm_pin());
}

TEST_F(lender, spans_share_its_pin_and_retire_with_it)
{
	uint8_t *memory = memory_reserve(5 * MIB, false);
	struct rdmareg_arena *arena = arena_new(memory, 5 * MIB, ACCESS_RW);
	struct rdmareg_arena *readable = ARENA(ACCESS_READ);
	struct rdmareg_span_info info;
	struct rdmareg_driver *driver;
	struct rdmareg_span *span;

	rig_publish(true);
	driver = rdmareg_driver_open(TEST_ATTACH_POINT);
	ASSERT_MADE(driver);
	EXPECT_NOT_MADE(rdmareg_span_attach_arena(driver, arena, 1, 5 * MIB, 0),
			ERANGE, OUT_OF_BOUNDS);
	EXPECT_NOT_MADE(rdmareg_span_attach_arena(driver, readable, 0, 1, 0),
			EACCES, ARENA_RIGHTS);
	EXPECT_EQ(0, arena_totals().regions);
	ASSERT_MADE(rdmareg_span_attach_arena(driver, readable, 0, 1,
					      RDMAREG_ATTACH_READ_ONLY));

	span = rdmareg_span_attach_arena(driver, arena, 1, 5 * MIB - 2, 0);
	ASSERT_MADE(span);
	ASSERT_OK(rdmareg_span_query(span, &info, sizeof(info)));
	EXPECT_EQ((uintptr_t)memory + 1, info.addr);
	EXPECT_EQ(5 * MIB - 2, info.length);
	EXPECT_TRUE(info.state & RDMAREG_SPAN_ARENA);
	EXPECT_EQ(5 * MIB + SIZE, vm_pin());

	ASSERT_OK(rdmareg_arena_revoke(arena));
	ASSERT_OK(rdmareg_span_query(span, &info, sizeof(info)));
	EXPECT_TRUE(info.state & RDMAREG_SPAN_RETIRED);
	EXPECT_EQ(SIZE, vm_pin());
	EXPECT_OK(rdmareg_span_detach(span));
}

TEST_F(lender, it_is_listed_and_so_are_its_regions)
{
	struct rdmareg_arena *arena = arena_new(self->memory + 1, SIZE - 2,
						ACCESS_RW);
	struct rdmareg_region_info region = info_of(CUT(arena, 9, 1, 0));
	struct rdmareg_arena_info info = arena_info(arena);

	EXPECT_EQ((uintptr_t)self->memory + 1, info.addr);
	EXPECT_EQ(SIZE - 2, info.length);
	EXPECT_EQ(ACCESS_RW, info.access);
	EXPECT_EQ(getpid(), info.pid);
	EXPECT_EQ(info.addr + 9, region.addr);
	EXPECT_EQ(info.id, region.arena);
	EXPECT_TRUE(region.state & RDMAREG_REGION_ARENA);
	EXPECT_TRUE(rig_run(
		"rdmareg ls --json | jq -e '[.arenas[].length] == [%zu]' >/dev/null",
		SIZE - 2));
}

TEST_F(lender, memlock_is_charged_once_and_regions_need_none)
{
	struct rdmareg_arena *arena;

	become_user(TEST_UID, SIZE + PAGE);
	arena = ARENA(ACCESS_RW);
	for (int i = 0; i < 8; i++)
		EXPECT_TRUE(peer_writes(&self->pair,
					key_slice(key_of(CUT(arena, 0, SIZE,
							     ACCESS_RW)),
						  i, PAGE)));

	/* Two bytes, in two pages. */
	EXPECT_NOT_MADE(rdmareg_arena_create(self->memory + PAGE - 1, 2, 0),
			ENOMEM, MEMLOCK);
	EXPECT_EQ(SIZE, rdmareg_last_details()->value);
	EXPECT_EQ(SIZE + PAGE, rdmareg_last_details()->limit);
	EXPECT_EQ(SIZE, vm_pin());
	EXPECT_EQ(1, arena_totals().arenas);

	ASSERT_OK(rdmareg_arena_revoke(arena));
	ARENA(ACCESS_RW);
	limit_memlock(0);
	EXPECT_NOT_MADE(rdmareg_arena_create(self->memory, 1, 0), EPERM,
			MEMLOCK_ZERO);
}

/* All that a refused call might have changed. */
struct holdings {
	long charged, pinned, mrs, objects, arenas, regions;
};

static struct holdings holdings(void)
{
	struct arena_totals totals = arena_totals();

	return (struct holdings){
		.charged = vm_pin(),
		.pinned = pinned_pages(),
		.mrs = resources_of(NULL).mrs,
		.objects = listing_take().count,
		.arenas = totals.arenas,
		.regions = totals.regions,
	};
}

static bool is_as(struct holdings before)
{
	struct holdings now = holdings();

	return bytes_match(&now, &before, sizeof(now));
}

#define EXPECT_REFUSED(call, errnum, cause)           \
	do {                                          \
		struct holdings before = holdings();  \
		EXPECT_NOT_MADE(call, errnum, cause); \
		EXPECT_TRUE(is_as(before));           \
	} while (0)

TEST_F(lender, bad_memory_or_rights_make_no_arena)
{
	uint8_t *memory = memory_reserve(5 * MIB, false);
	int null = open("/dev/null", O_RDWR);

	EXPECT_REFUSED(rdmareg_arena_create(memory, 0, 0), EINVAL, ZERO_LENGTH);
	EXPECT_REFUSED(rdmareg_arena_create(memory, SIZE_MAX, 0), EOVERFLOW,
		       WRAPS);
	EXPECT_REFUSED(rdmareg_arena_create(memory, 1,
					    RDMAREG_ACCESS_REMOTE_WRITE),
		       EINVAL, NEEDS_LOCAL_WRITE);
	EXPECT_REFUSED(rdmareg_arena_create(memory, 1, RDMAREG_ACCESS_MW_BIND),
		       EOPNOTSUPP, NOT_A_RIGHT);
	EXPECT_REFUSED(rdmareg_arena_create(memory, 1, 1 << 15), EOPNOTSUPP,
		       UNKNOWN_ACCESS);

	/* The bad page comes after more than one step of the pinning. */
	ASSERT_EQ(0, mprotect(memory + 3 * MIB, PAGE, PROT_READ));
	EXPECT_REFUSED(rdmareg_arena_create(memory, 5 * MIB, ACCESS_RW), EFAULT,
		       NOT_WRITABLE);
	buffer_free(memory + 3 * MIB, PAGE);
	EXPECT_REFUSED(rdmareg_arena_create(memory, 5 * MIB, 0), EFAULT,
		       NOT_MAPPED);
	EXPECT_EQ((uintptr_t)memory + 3 * MIB, rdmareg_last_details()->value);

	EXPECT_REFUSED(rdmareg_arena_import(null, 0, 1, 0), EBADF,
		       NOT_A_DMABUF);
	EXPECT_EQ(null, rdmareg_last_details()->value);
	EXPECT_REFUSED(rdmareg_arena_import(-1, 0, 1, 0), EBADF, NOT_A_DMABUF);
	EXPECT_REFUSED(rdmareg_arena_import(999, 0, 1, 0), EBADF, NOT_A_DMABUF);
}

TEST_F(lender, a_range_outside_the_arena_is_refused)
{
	static const uint64_t parts[][2] = {
		{ 0, 1001 },	   { 1, 1000 },	    { 1000, 1 },
		{ UINT64_MAX, 2 }, { 2, SIZE_MAX }, { 1ULL << 32, 1 },
	};
	/* Its page has room on both sides. */
	struct rdmareg_arena *arena = arena_new(self->memory + 100, 1000,
						ACCESS_RW);

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		EXPECT_REFUSED(TRY_CUT(arena, parts[i][0], parts[i][1], 0),
			       ERANGE, OUT_OF_BOUNDS);
		EXPECT_EQ(1000, rdmareg_last_details()->limit);
	}
	EXPECT_REFUSED(TRY_CUT(arena, 0, 0, 0), EINVAL, ZERO_LENGTH);
	EXPECT_REFUSED(TRY_CUT(NULL, 0, 1, 0), EINVAL, MISSING_ARGUMENT);
	EXPECT_REFUSED(rdmareg_arena_region(arena, NULL, 0, 1, 0), EINVAL,
		       MISSING_ARGUMENT);
	EXPECT_REFUSED(rdmareg_arena_region_attr(arena, self->pair.owner, NULL),
		       EINVAL, MISSING_ARGUMENT);
	EXPECT_TRUE(key_is_exact(&self->pair,
				 key_of(CUT(arena, 0, 1000, ACCESS_RW))));
}

TEST_F(lender, more_rights_than_the_arena_has_are_refused)
{
	static const unsigned int rows[][3] = {
		/* The arena's, the region's, and those that are lacking. */
		{ 0, ACCESS_READ, ACCESS_READ },
		{ ACCESS_READ, ACCESS_RW, ACCESS_WRITE },
		{ ACCESS_READ, RDMAREG_ACCESS_LOCAL_WRITE,
		  RDMAREG_ACCESS_LOCAL_WRITE },
		{ ACCESS_WRITE, ACCESS_RW, ACCESS_READ },
		{ ACCESS_RW, ACCESS_ATOMIC, RDMAREG_ACCESS_REMOTE_ATOMIC },
	};
	struct rdmareg_arena *arena;

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		arena = ARENA(rows[i][0]);
		EXPECT_REFUSED(TRY_CUT(arena, 0, 8, rows[i][1]), EACCES,
			       ARENA_RIGHTS);
		EXPECT_EQ(rows[i][2], rdmareg_last_details()->value);
	}
	EXPECT_REFUSED(TRY_CUT(arena, 0, 8, RDMAREG_ACCESS_ON_DEMAND),
		       EOPNOTSUPP, NOT_A_RIGHT);
	EXPECT_REFUSED(TRY_CUT(arena, 0, 8, RDMAREG_ACCESS_REMOTE_WRITE),
		       EINVAL, NEEDS_LOCAL_WRITE);
}

static bool is_closed_to_a_child(struct rdmareg_arena *arena, int arena_fd,
				 uint32_t handle)
{
	int fd = raw_open();
	struct call call;
	struct pair own;

	call_init(&call, RDMAREG_IOC_ARENA_REGION, raw_domain(fd));
	call.cut.arena_fd = arena_fd;
	call.cut.arena = handle;
	call.cut.length = 1;
	return call_gave(&call, call_make(fd, &call), EPERM,
			 RDMAREG_CAUSE_OTHER_PROCESS) &&
	       pair_open(&own) &&
	       constructor_failed_with(rdmareg_arena_region(arena, own.owner, 0,
							    1, 0),
				       EPERM, RDMAREG_CAUSE_OTHER_PROCESS) &&
	       call_failed_with(rdmareg_arena_revoke(arena), EPERM,
				RDMAREG_CAUSE_OTHER_PROCESS) &&
	       /* An arena of its own works. */
	       peer_writes(&own,
			   key_of(arena_cut(arena_new(buffer_new(PAGE, 2), PAGE,
						      ACCESS_RW),
					    own.owner, 0, PAGE, ACCESS_RW)));
}

TEST_F(lender, another_process_cannot_use_it_and_another_user_cannot_see_it)
{
	struct rdmareg_arena *arena = ARENA(ACCESS_RW);
	int fd = raw_open();
	uint32_t handle = raw_arena(fd, self->memory, SIZE);
	pid_t child;

	child = fork_or_die();
	if (!child)
		_exit(!is_closed_to_a_child(arena, fd, handle));
	EXPECT_TRUE(child_succeeded(child));
	child = fork_or_die();
	if (!child) {
		become_user(TEST_UID, 0);
		_exit(arena_totals().arenas);
	}
	EXPECT_TRUE(child_succeeded(child));

	EXPECT_EQ(0, arena_info(arena).regions);
	EXPECT_TRUE(peer_writes(&self->pair,
				key_of(CUT(arena, 0, SIZE, ACCESS_RW))));
}

static volatile sig_atomic_t signals;

static void count_signal(__attribute__((unused)) int signal)
{
	signals++;
}

/* The signals go on until SIGALRM is ignored. */
static void start_signals(int flags)
{
	struct sigaction action = { .sa_handler = count_signal,
				    .sa_flags = flags };
	struct itimerval timer = { { 0, 5000 }, { 0, 5000 } };

	if (sigaction(SIGALRM, &action, NULL) ||
	    setitimer(ITIMER_REAL, &timer, NULL))
		fatal("cannot set a timer");
}

static bool is_resident(uint8_t *page)
{
	unsigned char state;

	return !mincore(page, PAGE, &state) && (state & 1);
}

/* Returns true if the pinning had begun. */
static bool is_interrupted(struct __test_metadata *_metadata, uint8_t *memory)
{
	start_signals(0);
	EXPECT_NOT_MADE(rdmareg_arena_create(memory, GIB, ACCESS_RW), EINTR,
			INTERRUPTED);
	signal(SIGALRM, SIG_IGN);
	return is_resident(memory);
}

TEST_F(lender, a_signal_interrupts_a_large_one_and_nothing_stays_pinned)
{
	uint8_t *memory = memory_reserve(GIB, false);

	EXPECT_TRUE(eventually(is_interrupted(_metadata, memory)));
	EXPECT_FALSE(is_resident(memory + GIB - PAGE));
	EXPECT_EQ(0, vm_pin());
	EXPECT_EQ(self->pinned, pinned_pages());
	EXPECT_EQ(0, arena_totals().arenas);
}

TEST_F(lender, with_sa_restart_it_is_made_all_the_same)
{
	struct rdmareg_arena *arena = NULL;
	const size_t length = 16 * MIB;

	while (signals < 2) {
		uint8_t *memory = memory_reserve(length, false);

		EXPECT_OK(rdmareg_arena_put(arena));
		start_signals(SA_RESTART);
		arena = arena_new(memory, length, ACCESS_RW);
		signal(SIGALRM, SIG_IGN);
	}
	EXPECT_EQ(length, vm_pin());
	EXPECT_EQ(self->pinned + length / PAGE, pinned_pages());
	EXPECT_TRUE(peer_writes(&self->pair, key_of(CUT(arena, length - PAGE,
							PAGE, ACCESS_RW))));
}

TEST_HARNESS_MAIN
