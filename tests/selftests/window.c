// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Windows: keys of their own over parts of a region. */
#include "lib/lender.h"
#include "lib/listing.h"
#include "lib/peer.h"
#include "lib/raw.h"

#define SESSION                                        \
	{                                              \
		.domain = self->pair.owner, .arena = { \
			.memory = self->memory,        \
			.length = SIZE                 \
		}                                      \
	}

TEST_F_TIMEOUT(lender, a_stock_peer_reaches_it_and_no_byte_either_side, 120)
{
	size_t length = 2 * PAGE + 333;
	struct key key =
		key_of(WINDOW(LEND(ACCESS_BIND), 1001, length, ACCESS_RW));
	struct peer_session session = SESSION;

	ASSERT_EQ(self->memory + 1001, key.memory);
	EXPECT_TRUE(session_reaches(&session, key));
	EXPECT_TRUE(session_is_refused(&session, key_slice(key, -1, 1)));
	EXPECT_TRUE(session_is_refused(&session, key_slice(key, length, 1)));
	EXPECT_TRUE(session_is_refused(&session,
				       key_slice(key, length - 1, 2)));
}

TEST_F_TIMEOUT(lender, a_stock_peer_loses_one_window_and_keeps_its_sibling, 120)
{
	struct rdmareg_region *parent = LEND(ACCESS_BIND), *windows[3];
	struct peer_session session = SESSION;

	/* They overlap, and all cross one page boundary. */
	for (size_t i = 0; i < ARRAY_SIZE(windows); i++) {
		windows[i] = WINDOW(parent, PAGE - 99 + i, 200, ACCESS_RW);
		EXPECT_TRUE(session_reaches(&session, key_of(windows[i])));
	}
	ASSERT_OK(rdmareg_region_revoke(windows[0]));
	ASSERT_TRUE(expire_now(windows[1]));
	EXPECT_TRUE(session_reaches(&session, key_of(windows[2])));
	EXPECT_TRUE(session_is_refused(&session, key_of(windows[0])));
	EXPECT_TRUE(session_is_refused(&session, key_of(windows[1])));
	EXPECT_TRUE(session_reaches(&session, key_of(windows[2])));
	session_end(&session);

	EXPECT_EQ(RDMAREG_REGION_REVOKED, ending_of(windows[0]));
	EXPECT_EQ(0, ending_of(parent));
	EXPECT_EQ(SIZE, vm_pin());
}

TEST_F_TIMEOUT(lender, its_bounds_hold_at_any_alignment, 120)
{
	static const size_t parts[][2] = {
		{ 0, SIZE - 200 },    { 0, 1 },		 { PAGE - 101, 2 },
		{ PAGE - 100, PAGE }, { SIZE - 201, 1 },
	};
	struct pair *pair = &self->pair;
	struct rdmareg_region *parent;

	parent = MADE(rdmareg_region_create(pair->owner, self->memory + 100,
					    SIZE - 200, ACCESS_BIND));
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		struct key key = key_of(WINDOW(parent, parts[i][0], parts[i][1],
					       ACCESS_RW));

		EXPECT_EQ(self->memory + 100 + parts[i][0], key.memory);
		EXPECT_TRUE(peer_reads(pair, key) && peer_writes(pair, key));
		EXPECT_TRUE(peer_cannot_write(pair, key_slice(key, -1, 1)));
		EXPECT_TRUE(peer_cannot_read(pair,
					     key_slice(key, key.length, 1)));
	}
	EXPECT_EQ(SIZE, vm_pin());
}

TEST_F(lender, a_part_outside_the_parent_is_refused)
{
	static const size_t parts[][2] = {
		{ 0, SIZE + 1 }, { 1, SIZE },	  { SIZE, 1 },
		{ SIZE_MAX, 2 }, { 2, SIZE_MAX },
	};
	struct rdmareg_region *parent = LEND(ACCESS_BIND);

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		EXPECT_NOT_MADE(rdmareg_window_create(parent, parts[i][0],
						      parts[i][1], ACCESS_READ),
				ERANGE, OUT_OF_BOUNDS);
		EXPECT_EQ(SIZE, rdmareg_last_details()->limit);
	}
	EXPECT_NOT_MADE(rdmareg_window_create(parent, SIZE, 0, ACCESS_READ),
			EINVAL, ZERO_LENGTH);
	EXPECT_NOT_MADE(rdmareg_window_create(NULL, 0, 1, ACCESS_READ), EINVAL,
			MISSING_ARGUMENT);
	EXPECT_NOT_MADE(rdmareg_window_create_attr(parent, NULL), EINVAL,
			MISSING_ARGUMENT);
	EXPECT_OK(rdmareg_region_put(parent));
	EXPECT_EQ(0, vm_pin());
}

TEST_F(lender, it_has_its_own_rights_and_no_more)
{
	struct rdmareg_region *parent = LEND(ACCESS_BIND | ACCESS_READ);
	struct rdmareg_region *reads = WINDOW(parent, 8, 64, ACCESS_READ);
	struct rdmareg_region *writes = WINDOW(parent, 8, 64,
					       RDMAREG_ACCESS_REMOTE_WRITE);
	struct rdmareg_region *adds = WINDOW(parent, 8, 64,
					     RDMAREG_ACCESS_REMOTE_ATOMIC);
	struct pair *pair = &self->pair;

	EXPECT_TRUE(peer_reads(pair, key_of(reads)));
	EXPECT_TRUE(peer_cannot_write(pair, key_of(reads)));
	EXPECT_TRUE(peer_writes(pair, key_of(writes)));
	EXPECT_TRUE(peer_cannot_read(pair, key_of(writes)));
	EXPECT_TRUE(peer_cannot_add(pair, key_of(writes)));
	EXPECT_TRUE(peer_adds(pair, key_of(adds)));
	EXPECT_TRUE(peer_cannot_write(pair, key_of(adds)));
	EXPECT_TRUE(peer_cannot_write(pair, key_of(parent)));
	EXPECT_EQ(ACCESS_WRITE, rdmareg_region_access(writes));
	EXPECT_EQ(ACCESS_WRITE, info_of(writes).access);
}

TEST_F(lender, the_parent_must_allow_it)
{
	static const unsigned int writing[] = { RDMAREG_ACCESS_LOCAL_WRITE,
						RDMAREG_ACCESS_REMOTE_WRITE,
						RDMAREG_ACCESS_REMOTE_ATOMIC };
	static const unsigned int others[] = { RDMAREG_ACCESS_MW_BIND,
					       RDMAREG_ACCESS_ON_DEMAND,
					       RDMAREG_ACCESS_HUGETLB };
	struct rdmareg_region *parent = LEND(RDMAREG_ACCESS_MW_BIND);
	struct rdmareg_region *window = WINDOW(parent, 0, 8, ACCESS_READ);

	EXPECT_TRUE(peer_reads(&self->pair, key_of(window)));
	for (size_t i = 0; i < ARRAY_SIZE(writing); i++) {
		EXPECT_NOT_MADE(rdmareg_window_create(parent, 0, 8, writing[i]),
				EINVAL, NEEDS_LOCAL_WRITE);
	}
	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		EXPECT_NOT_MADE(rdmareg_window_create(parent, 0, 8, others[i]),
				EOPNOTSUPP, NOT_A_RIGHT);
	}
	EXPECT_NOT_MADE(rdmareg_window_create(parent, 0, 8, 1 << 15),
			EOPNOTSUPP, UNKNOWN_ACCESS);
	EXPECT_NOT_MADE(rdmareg_window_create(LEND(ACCESS_RW), 0, 8,
					      ACCESS_READ),
			EINVAL, NEEDS_MW_BIND);
	EXPECT_NOT_MADE(rdmareg_window_create(window, 0, 8, ACCESS_READ),
			EINVAL, NEEDS_MW_BIND);
}

TEST_F(lender, its_iova_can_be_chosen_or_zero)
{
	struct rdmareg_region *parent = LEND(ACCESS_BIND), *window;
	struct rdmareg_window_attr attr = {
		.size = sizeof(attr),
		.flags = RDMAREG_REGION_CREATE_IOVA,
		.offset = PAGE + 5,
		.length = PAGE,
		.iova = GIB + 5,
		.access = ACCESS_RW,
		.conn = self->pair.owner_conn,
	};

	window = MADE(rdmareg_window_create_attr(parent, &attr));
	EXPECT_EQ(GIB + 5, rdmareg_region_iova(window));
	EXPECT_TRUE(peer_writes(&self->pair, key_of(window)));
	attr.iova++;
	EXPECT_NOT_MADE(rdmareg_window_create_attr(parent, &attr), EINVAL,
			IOVA_OFFSET);
	attr.conn = self->pair.peer_conn;
	EXPECT_NOT_MADE(rdmareg_window_create_attr(parent, &attr), EXDEV,
			OTHER_DOMAIN);

	attr.access |= RDMAREG_ACCESS_ZERO_BASED;
	window = WINDOW(parent, PAGE, 100, attr.access);
	EXPECT_EQ(0, rdmareg_region_iova(window));
	EXPECT_TRUE(peer_writes(&self->pair, key_of(window)));
	EXPECT_NOT_MADE(rdmareg_window_create(parent, 1, 100, attr.access),
			EINVAL, ZERO_BASED);
}

static void are_dead(struct __test_metadata *_metadata, struct pair *pair,
		     struct rdmareg_region *const windows[2], uint32_t ending)
{
	EXPECT_EQ(0, vm_pin());
	for (int i = 0; i < 2; i++) {
		EXPECT_EQ(ending, ending_of(windows[i]));
		EXPECT_TRUE(key_is_dead(pair, key_of(windows[i])));
	}
}

#define TWO_WINDOWS(parent)                                 \
	{                                                   \
		WINDOW(parent, 1, 64, ACCESS_RW),           \
			WINDOW(parent, PAGE, 64, ACCESS_RW) \
	}

TEST_F(lender, revoking_the_parent_kills_its_windows)
{
	struct rdmareg_region *parent = LEND(ACCESS_BIND);
	struct rdmareg_region *windows[] = TWO_WINDOWS(parent);

	ASSERT_OK(rdmareg_region_revoke(parent));
	are_dead(_metadata, &self->pair, windows, RDMAREG_REGION_REVOKED);
	EXPECT_NOT_MADE(rdmareg_window_create(parent, 0, 1, ACCESS_READ),
			EKEYREVOKED, REVOKED);
}

TEST_F(lender, the_parents_deadline_kills_its_windows)
{
	struct rdmareg_region *parent = LEND(ACCESS_BIND);
	struct rdmareg_region *windows[] = TWO_WINDOWS(parent);

	ASSERT_OK(rdmareg_region_set_deadline(windows[0], HOUR_MS));
	ASSERT_TRUE(expire_now(parent));
	are_dead(_metadata, &self->pair, windows, ENDED);
	EXPECT_NOT_MADE(rdmareg_window_create(parent, 0, 1, ACCESS_READ),
			EKEYEXPIRED, EXPIRED);
}

TEST_F(lender, revoking_the_domain_kills_its_windows)
{
	struct rdmareg_region *parent = LEND(ACCESS_BIND);
	struct rdmareg_region *windows[] = TWO_WINDOWS(parent);

	ASSERT_OK(rdmareg_domain_revoke(self->pair.owner));
	are_dead(_metadata, &self->pair, windows, RDMAREG_REGION_REVOKED);
}

static void note_pins(void *pinned)
{
	*(long *)pinned = vm_pin();
}

TEST_F(lender, the_parent_is_released_after_its_last_window)
{
	long pinned_at_release = -1;
	struct rdmareg_region_attr attr = {
		.size = sizeof(attr),
		.addr = self->memory,
		.length = SIZE,
		.access = ACCESS_BIND,
		.release = note_pins,
		.context = &pinned_at_release,
	};
	struct rdmareg_region *parent =
		MADE(rdmareg_region_create_attr(self->pair.owner, &attr));
	struct rdmareg_region *windows[] = TWO_WINDOWS(parent);
	struct key first = key_of(windows[0]), last = key_of(windows[1]);

	EXPECT_EQ(3, info_of(parent).holders);
	EXPECT_OK(rdmareg_region_put(parent));
	EXPECT_OK(rdmareg_region_put(windows[0]));
	EXPECT_TRUE(key_is_dead(&self->pair, first));
	EXPECT_TRUE(peer_writes(&self->pair, last));
	EXPECT_EQ(-1, pinned_at_release);
	EXPECT_OK(rdmareg_region_put(windows[1]));
	EXPECT_EQ(0, pinned_at_release);
	EXPECT_TRUE(key_is_dead(&self->pair, last));
}

TEST_F(lender, it_outlives_its_parents_handle)
{
	struct call parent, window;
	int fd = raw_open();

	call_init(&parent, RDMAREG_IOC_REGION_CREATE, raw_domain(fd));
	parent.region.addr = (uintptr_t)self->memory;
	parent.region.length = SIZE;
	parent.region.access = ACCESS_BIND;
	call_init(&window, RDMAREG_IOC_WINDOW_CREATE, call_must(fd, &parent));
	window.region.length = 1;
	window.region.access = ACCESS_READ;
	call_must(fd, &window);

	call_init(&parent, RDMAREG_IOC_DESTROY, window.hdr.handle);
	call_must(fd, &parent);
	EXPECT_EQ(SIZE, vm_pin());
	call_init(&window, RDMAREG_IOC_QUERY_TOKEN, window.region.out_handle);
	EXPECT_TRUE(call_works(fd, &window));
	call_init(&window, RDMAREG_IOC_DESTROY, window.hdr.handle);
	call_must(fd, &window);
	EXPECT_EQ(0, vm_pin());
}

TEST_F(lender, it_needs_no_memlock_and_serves_as_a_local_buffer)
{
	uint8_t *theirs = buffer_new(100, 2);
	struct rdmareg_region *window;
	struct key source;

	become_user(TEST_UID, SIZE + PAGE);
	source = key_of(MADE(rdmareg_region_create(self->pair.peer, theirs, 100,
						   ACCESS_READ)));
	window = WINDOW(LEND(ACCESS_BIND), PAGE - 50, 103,
			RDMAREG_ACCESS_LOCAL_WRITE);
	EXPECT_EQ(0, rdmareg_region_rkey(window));
	EXPECT_OK(rdmareg_conn_read(self->pair.owner_conn, window, 3, 100,
				    source.iova, source.rkey, TIMEOUT_MS));
	EXPECT_TRUE(bytes_match(self->memory + PAGE - 47, theirs, 100));
}

TEST_F(lender, ls_shows_windows_and_deadlines)
{
	struct rdmareg_region *parent = LEND(ACCESS_BIND);
	uint32_t id = listing_region_at(listing_take(), self->memory)->id;

	ASSERT_OK(rdmareg_region_set_deadline(WINDOW(parent, 1, 11,
						     ACCESS_READ),
					      HOUR_MS));
	ASSERT_TRUE(expire_now(WINDOW(parent, 2, 22, ACCESS_READ)));
	EXPECT_TRUE(rig_run(
		"rdmareg ls --json | jq -e '[.domains[].regions[] | [.length, .window, .parent, .expired, .time_left_ms > 3000000]] | sort == [[11,true,%u,false,true],[22,true,%u,true,false],[%zu,false,null,false,false]]' >/dev/null",
		id, id, SIZE));
	EXPECT_TRUE(rig_run(
		"rdmareg ls | grep -cE 'length=11 .* parent=%u time_left_ms=3[0-9]{6} window|length=22 .* window .*revoked expired' | grep -qx 2",
		id));
}

FIXTURE(unplugged) {
};

FIXTURE_SETUP(unplugged)
{
}

FIXTURE_TEARDOWN_PARENT(unplugged)
{
	EXPECT_TRUE(rig_run("tests/runner/guest/reset"));
}

TEST_F_TIMEOUT(unplugged, removal_ends_windows_and_their_deadlines, 120)
{
	struct rdmareg_domain *domain = rdmareg_domain_open(rig_device());
	struct rdmareg_region *parent =
		MADE(rdmareg_region_create(domain, buffer_new(SIZE, 1), SIZE,
					   ACCESS_BIND));
	struct rdmareg_region *windows[] = TWO_WINDOWS(parent);
	struct rdmareg_token token;

	ASSERT_OK(rdmareg_region_set_deadline(parent, HOUR_MS));
	ASSERT_OK(rdmareg_region_set_deadline(windows[0], HOUR_MS));
	ASSERT_TRUE(rig_run("rig-unplug"));
	EXPECT_EQ(0, vm_pin());
	EXPECT_EQ(0, listing_take().count);
	EXPECT_FAILS(rdmareg_region_token(windows[1], &token), ENODEV,
		     DEVICE_REMOVED);
	EXPECT_OK(rdmareg_region_put(parent));
	EXPECT_OK(rdmareg_region_put_batch(windows, 2));
}

TEST_HARNESS_MAIN
