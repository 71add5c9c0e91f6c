// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A region's range: which bytes its key reaches, and which ranges are refused. */
#include "lib/paths.h"

static struct rdmareg_region *register_at(struct pair *pair, void *addr,
					  size_t length, uint64_t iova)
{
	struct rdmareg_region_attr attr = {
		.size = sizeof(attr),
		.flags = RDMAREG_REGION_CREATE_IOVA,
		.addr = addr,
		.length = length,
		.iova = iova,
		.access = ACCESS_RW,
	};

	return rdmareg_region_create_attr(pair->owner, &attr);
}

TEST_F(path, a_query_describes_the_region)
{
	uint8_t *buf = buffer_new(2 * PAGE, 1);
	struct rdmareg_region *region = REGISTER(buf + 7, 5000, ACCESS_RW);
	struct rdmareg_region_info info = region_info(region);

	EXPECT_EQ((uintptr_t)buf + 7, info.addr);
	EXPECT_EQ((uintptr_t)buf + 7, info.iova);
	EXPECT_EQ(5000, info.length);
	EXPECT_EQ(ACCESS_RW, info.access);
	EXPECT_EQ(rdmareg_region_lkey(region), info.lkey);
	EXPECT_EQ(rdmareg_region_rkey(region), info.rkey);
	EXPECT_EQ(RDMAREG_REGION_USER |
			  (variant->fast ? RDMAREG_REGION_FAST : 0),
		  info.state);
}

TEST_F(path, a_key_reaches_its_bytes_and_not_one_more)
{
	static const struct {
		size_t offset, length;
	} ranges[] = {
		{ 0, 1 },	{ 0, PAGE },	     { PAGE - 1, 2 },
		{ 0x100, 512 }, { 1, 3 * PAGE - 1 }, { 0x123, 2 * PAGE + 77 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++) {
		size_t start = PAGE + ranges[i].offset,
		       length = ranges[i].length;
		uint8_t *buf = buffer_new(5 * PAGE, i);
		struct key key =
			key_of(REGISTER(buf + start, length, ACCESS_RW));

		EXPECT_TRUE(peer_reads(&self->pair, key));
		EXPECT_TRUE(key_is_dead(&self->pair, key_slice(key, -1, 1)));
		EXPECT_TRUE(key_is_dead(&self->pair,
					key_slice(key, length, 1)));
		EXPECT_TRUE(key_is_dead(&self->pair,
					key_slice(key, length - 1, 2)));

		/* Each write inverts the bytes, so two leave the pattern. */
		EXPECT_TRUE(peer_writes(&self->pair, key));
		EXPECT_TRUE(peer_writes(&self->pair, key));
		EXPECT_TRUE(pattern_matches(buf, 5 * PAGE, i));
	}
}

TEST_F(path, an_empty_range_is_refused)
{
	EXPECT_NOT_MADE(TRY_REGISTER(buffer_new(PAGE, 1), 0, ACCESS_RW), EINVAL,
			ZERO_LENGTH);
}

TEST_F(path, a_range_that_wraps_is_refused)
{
	uint8_t *buf = buffer_new(2 * PAGE, 1);

	EXPECT_NOT_MADE(TRY_REGISTER(buf, SIZE_MAX, ACCESS_RW), EOVERFLOW,
			WRAPS);
	EXPECT_EQ((uintptr_t)buf, rdmareg_last_details()->value);
	EXPECT_NOT_MADE(TRY_REGISTER((void *)-PAGE, 2 * PAGE, ACCESS_RW),
			EOVERFLOW, WRAPS);
	/* This one wraps only when it is rounded up to a page. */
	EXPECT_NOT_MADE(TRY_REGISTER((void *)-PAGE, 100, ACCESS_RW), EOVERFLOW,
			WRAPS);
	EXPECT_NOT_MADE(register_at(&self->pair, buf, 2 * PAGE,
				    -(uint64_t)PAGE),
			EOVERFLOW, WRAPS);
}

TEST_F(path, an_iova_replaces_the_address)
{
	static const uint64_t iovas[] = { 0x100, 0x7100, 0x123400000100 };
	uint8_t *buf = buffer_new(4 * PAGE, 1);

	for (size_t i = 0; i < ARRAY_SIZE(iovas); i++) {
		struct rdmareg_region *region = register_at(&self->pair,
							    buf + 0x100,
							    3 * PAGE, iovas[i]);
		struct key key;

		ASSERT_MADE(region);
		key = key_of(region);
		EXPECT_EQ(iovas[i], key.iova);
		EXPECT_EQ(iovas[i], region_info(region).iova);
		EXPECT_TRUE(peer_reads(&self->pair, key));
		EXPECT_TRUE(peer_writes(&self->pair, key));
		EXPECT_TRUE(key_is_dead(&self->pair, key_slice(key, -1, 1)));
		EXPECT_TRUE(key_is_dead(&self->pair,
					key_slice(key, key.length, 1)));
		key.iova = (uintptr_t)key.memory;
		EXPECT_TRUE(key_is_dead(&self->pair, key));
	}
}

TEST_F(path, an_iova_with_another_page_offset_is_refused)
{
	uint8_t *buf = buffer_new(2 * PAGE, 1);

	EXPECT_NOT_MADE(register_at(&self->pair, buf + 0x100, PAGE, 0), EINVAL,
			IOVA_OFFSET);
	EXPECT_EQ(0, rdmareg_last_details()->value);
	EXPECT_EQ(0x100, rdmareg_last_details()->limit);
	EXPECT_NOT_MADE(register_at(&self->pair, buf, PAGE, 0x7001), EINVAL,
			IOVA_OFFSET);
}

TEST_F(path, zero_based_puts_the_first_byte_at_zero)
{
	unsigned int access = ACCESS_RW | RDMAREG_ACCESS_ZERO_BASED;
	uint8_t *buf = buffer_new(3 * PAGE, 1);
	struct key key = key_of(REGISTER(buf, 2 * PAGE + 9, access));
	struct rdmareg_region_attr elsewhere = {
		.size = sizeof(elsewhere),
		.flags = RDMAREG_REGION_CREATE_IOVA,
		.addr = buf,
		.length = PAGE,
		.iova = PAGE,
		.access = access,
	};

	EXPECT_EQ(0, key.iova);
	EXPECT_TRUE(peer_reads(&self->pair, key));
	EXPECT_TRUE(peer_writes(&self->pair, key));
	EXPECT_TRUE(key_is_dead(&self->pair, key_slice(key, key.length, 1)));

	EXPECT_NOT_MADE(TRY_REGISTER(buf + 8, PAGE, access), EINVAL,
			ZERO_BASED);
	EXPECT_NOT_MADE(rdmareg_region_create_attr(self->pair.owner,
						   &elsewhere),
			EINVAL, ZERO_BASED);
}

/* The first, middle and last bytes can be read and written. */
static bool is_whole(struct pair *pair, struct key key)
{
	size_t places[] = { 0, key.length / 2, key.length - 100 };

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		struct key part = key_slice(key, places[i], 100);

		pattern_fill(part.memory, part.length, i);
		if (!peer_reads(pair, part) || !peer_writes(pair, part))
			return false;
	}
	return true;
}

TEST_F_TIMEOUT(path, a_region_of_exactly_the_cap_reaches_its_last_byte, 120)
{
	uint8_t *buf = buffer_reserve(self->cap + PAGE);
	struct key key;

	EXPECT_EQ(variant->fast ? 2 * MIB : GIB, self->cap);
	key = key_of(REGISTER(buf, self->cap, ACCESS_RW));
	EXPECT_EQ(self->cap, vm_pin());
	EXPECT_TRUE(is_whole(&self->pair, key));
	EXPECT_TRUE(key_is_dead(&self->pair, key_slice(key, key.length, 1)));
}

TEST_F(path, a_range_past_the_cap_is_refused_not_cut_short)
{
	/* A 32-bit process has no room for the last two. */
	size_t lengths[] = {
		GIB + PAGE,
#if SIZE_MAX > UINT32_MAX
		2 * GIB + PAGE,
		4 * GIB + PAGE
#endif
	};
	uint8_t *buf = buffer_reserve(lengths[ARRAY_SIZE(lengths) - 1]);

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		EXPECT_NOT_MADE(TRY_REGISTER(buf, lengths[i], ACCESS_RW),
				EMSGSIZE, TOO_LARGE);
		EXPECT_EQ(lengths[i], rdmareg_last_details()->value);
		EXPECT_EQ(self->cap, rdmareg_last_details()->limit);
	}
	EXPECT_EQ(0, vm_pin());
}

/*
 * The cap counts pages, and this range touches one more. Only a fast registration can
 * then use larger pages, and only if the kernel happens to give contiguous memory.
 */
TEST_F(path, a_page_past_the_cap_takes_larger_pages_or_is_refused)
{
	uint8_t *buf = buffer_reserve(self->cap + PAGE);
	struct rdmareg_region *region = TRY_REGISTER(buf + 1, self->cap,
						     ACCESS_RW);

	if (region) {
		EXPECT_TRUE(variant->fast);
		EXPECT_LT(PAGE, region_info(region).page_size);
		EXPECT_TRUE(peer_writes(&self->pair,
					key_slice(key_of(region),
						  self->cap - PAGE, PAGE)));
		EXPECT_OK(rdmareg_region_put(region));
	} else {
		EXPECT_NOT_MADE(region, EMSGSIZE, TOO_LARGE);
		EXPECT_EQ(self->cap + PAGE, rdmareg_last_details()->value);
		EXPECT_EQ(self->cap, rdmareg_last_details()->limit);
	}
	EXPECT_EQ(0, vm_pin());
}

TEST_F(path, memory_can_be_registered_through_a_conn_of_its_domain)
{
	struct rdmareg_region_attr attr = {
		.size = sizeof(attr),
		.addr = buffer_new(3 * PAGE, 1),
		.length = 3 * PAGE,
		.access = ACCESS_RW,
		.conn = self->pair.owner_conn,
	};
	struct rdmareg_region *region =
		rdmareg_region_create_attr(self->pair.owner, &attr);
	struct rdmareg_completion done;

	ASSERT_MADE(region);
	EXPECT_TRUE(peer_reads(&self->pair, key_of(region)));
	EXPECT_FAILS(rdmareg_conn_reap(attr.conn, &done, 1, 1, 0), ETIMEDOUT,
		     TIMEOUT);

	/* The key outlives that conn. */
	ASSERT_TRUE(pair_reconnect(&self->pair));
	EXPECT_TRUE(peer_writes(&self->pair, key_of(region)));

	attr.conn = self->pair.peer_conn;
	EXPECT_NOT_MADE(rdmareg_region_create_attr(self->pair.owner, &attr),
			EXDEV, OTHER_DOMAIN);
}

TEST_F(path, a_conn_that_has_ended_is_refused)
{
	struct rdmareg_region_attr attr = {
		.size = sizeof(attr),
		.addr = buffer_new(PAGE, 1),
		.length = PAGE,
		.access = ACCESS_RW,
		.conn = self->pair.owner_conn,
	};

	ASSERT_OK(rdmareg_conn_shutdown(attr.conn));
	EXPECT_NOT_MADE(rdmareg_region_create_attr(self->pair.owner, &attr),
			ENOTCONN, ENDED);
	EXPECT_EQ(0, vm_pin());
}

TEST_HARNESS_MAIN
