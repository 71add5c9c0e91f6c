// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The nine access flags: their values, their text, and what each allows. */
#include <infiniband/verbs.h>

#include "lib/paths.h"

#define FLAG(name, text)                                       \
	{                                                      \
		RDMAREG_ACCESS_##name, IBV_ACCESS_##name, text \
	}

static const struct {
	unsigned int bit, verbs;
	const char *text;
} flags[] = {
	FLAG(LOCAL_WRITE, "local-write"),
	FLAG(REMOTE_WRITE, "remote-write"),
	FLAG(REMOTE_READ, "remote-read"),
	FLAG(REMOTE_ATOMIC, "remote-atomic"),
	FLAG(MW_BIND, "mw-bind"),
	FLAG(ZERO_BASED, "zero-based"),
	FLAG(ON_DEMAND, "on-demand"),
	FLAG(HUGETLB, "hugetlb"),
	FLAG(RELAXED_ORDERING, "relaxed-ordering"),
};

#define COMBINATIONS (1U << ARRAY_SIZE(flags))
#define HAS(access, name) (!!(RDMAREG_ACCESS_##name & (access)))

static unsigned int combination(unsigned int number)
{
	unsigned int access = 0;

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		if (number & (1U << i))
			access |= flags[i].bit;
	return access;
}

TEST(each_flag_has_the_value_of_verbs_and_its_own_name)
{
	char text[RDMAREG_ACCESS_TEXT_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		EXPECT_EQ(flags[i].verbs, flags[i].bit);
		ASSERT_OK(rdmareg_access_format(flags[i].bit, text,
						sizeof(text)));
		EXPECT_STREQ(flags[i].text, text);
	}
}

TEST(every_combination_goes_to_text_and_back)
{
	char text[RDMAREG_ACCESS_TEXT_MAX];

	for (unsigned int n = 0; n < COMBINATIONS; n++) {
		unsigned int parsed = ~0U;

		ASSERT_OK(rdmareg_access_format(combination(n), text,
						sizeof(text)));
		for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
			ASSERT_EQ(!!(n & (1U << i)),
				  !!strstr(text, flags[i].text));
		ASSERT_OK(rdmareg_access_parse(text, &parsed));
		ASSERT_EQ(combination(n), parsed);
	}
}

TEST_F(path, each_undefined_flag_is_refused)
{
	uint8_t *buf = buffer_new(PAGE, 1);

	for (unsigned int bit = 1; bit; bit <<= 1) {
		if (bit & combination(COMBINATIONS - 1))
			continue;
		EXPECT_NOT_MADE(TRY_REGISTER(buf, PAGE, ACCESS_RW | bit),
				EOPNOTSUPP, UNKNOWN_ACCESS);
		EXPECT_EQ(bit, rdmareg_last_details()->value);
	}
}

TEST_F(path, each_broken_rule_has_its_own_cause)
{
	uint8_t *buf = buffer_new(PAGE, 1);

	EXPECT_NOT_MADE(TRY_REGISTER(buf, PAGE, RDMAREG_ACCESS_REMOTE_WRITE),
			EINVAL, NEEDS_LOCAL_WRITE);
	EXPECT_NOT_MADE(TRY_REGISTER(buf, PAGE, RDMAREG_ACCESS_REMOTE_ATOMIC),
			EINVAL, NEEDS_LOCAL_WRITE);
	EXPECT_NOT_MADE(TRY_REGISTER(buf, PAGE, RDMAREG_ACCESS_HUGETLB), EINVAL,
			NEEDS_ON_DEMAND);
	EXPECT_NOT_MADE(TRY_REGISTER(buf, PAGE, RDMAREG_ACCESS_ON_DEMAND),
			EOPNOTSUPP, NO_ON_DEMAND);
	EXPECT_NOT_MADE(TRY_REGISTER(buf, PAGE,
				     RDMAREG_ACCESS_ON_DEMAND |
					     RDMAREG_ACCESS_HUGETLB),
			EOPNOTSUPP, NO_ON_DEMAND);
	EXPECT_NOT_MADE(TRY_REGISTER(buf, PAGE,
				     RDMAREG_ACCESS_ON_DEMAND |
					     RDMAREG_ACCESS_MW_BIND),
			EINVAL, BIND_ON_DEMAND);
}

static bool breaks_rule(unsigned int access, int cause)
{
	switch (cause) {
	case RDMAREG_CAUSE_NEEDS_LOCAL_WRITE:
		return (HAS(access, REMOTE_WRITE) ||
			HAS(access, REMOTE_ATOMIC)) &&
		       !HAS(access, LOCAL_WRITE);
	case RDMAREG_CAUSE_NEEDS_ON_DEMAND:
		return HAS(access, HUGETLB) && !HAS(access, ON_DEMAND);
	case RDMAREG_CAUSE_BIND_ON_DEMAND:
		return HAS(access, MW_BIND) && HAS(access, ON_DEMAND);
	case RDMAREG_CAUSE_NO_ON_DEMAND:
		return HAS(access, ON_DEMAND);
	default:
		return false;
	}
}

static bool is_allowed(unsigned int access)
{
	return !breaks_rule(access, RDMAREG_CAUSE_NEEDS_LOCAL_WRITE) &&
	       !HAS(access, ON_DEMAND) && !HAS(access, HUGETLB);
}

static bool grants_exactly(struct pair *pair, struct rdmareg_region *region,
			   unsigned int access)
{
	struct key key = key_of(region);

	/* A peer that is given no key can still guess the local one. */
	if (!key.rkey)
		key.rkey = rdmareg_region_lkey(region);
	return (HAS(access, REMOTE_READ) ? peer_reads :
					   peer_cannot_read)(pair, key) &&
	       (HAS(access, REMOTE_WRITE) ? peer_writes :
					    peer_cannot_write)(pair, key) &&
	       (HAS(access, REMOTE_ATOMIC) ? peer_adds : peer_cannot_add)(pair,
									  key);
}

TEST_F_TIMEOUT(path, every_combination_grants_its_rights_or_names_a_broken_rule,
	       120)
{
	uint8_t *buf = buffer_new(PAGE, 1);

	for (unsigned int n = 0; n < COMBINATIONS; n++) {
		unsigned int access = combination(n);
		struct rdmareg_region *region = TRY_REGISTER(buf, 64, access);
		struct rdmareg_region_info info;

		ASSERT_TRUE(is_allowed(access) == !!region ||
			    complain("access %#x", access));
		if (!region) {
			EXPECT_TRUE(breaks_rule(access, rdmareg_last_cause()) ||
				    complain("%s", rdmareg_last_error()));
			continue;
		}
		info = region_info(region);
		EXPECT_EQ(access, info.access);
		EXPECT_EQ(HAS(access, ZERO_BASED) ? 0 : (uintptr_t)buf,
			  info.iova);
		EXPECT_EQ(HAS(access, REMOTE_READ) ||
				  HAS(access, REMOTE_WRITE) ||
				  HAS(access, REMOTE_ATOMIC),
			  !!info.rkey);
		ASSERT_TRUE(grants_exactly(&self->pair, region, access) ||
			    complain("access %#x", access));
		ASSERT_OK(rdmareg_region_put(region));
	}
}

TEST_F(path, a_read_lands_only_in_a_region_with_local_write)
{
	struct key key = key_of(REGISTER(buffer_new(PAGE, 1), PAGE, ACCESS_RW));
	uint8_t *buf = buffer_new(PAGE, 2);
	struct rdmareg_region *local = rdmareg_region_create(self->pair.peer,
							     buf, PAGE, 0);

	ASSERT_MADE(local);
	EXPECT_FAILS(rdmareg_conn_read(self->pair.peer_conn, local, 0, PAGE,
				       key.iova, key.rkey, TIMEOUT_MS),
		     EINVAL, NEEDS_LOCAL_WRITE);
	EXPECT_TRUE(pattern_matches(buf, PAGE, 2));

	EXPECT_OK(rdmareg_conn_write(self->pair.peer_conn, local, 0, PAGE,
				     key.iova, key.rkey, TIMEOUT_MS));
	EXPECT_TRUE(pattern_matches(key.memory, PAGE, 2));
}

TEST_F(path, two_keys_to_the_same_bytes_keep_their_own_rights)
{
	uint8_t *buf = buffer_new(PAGE, 1);
	struct rdmareg_region *writer = REGISTER(buf, PAGE, ACCESS_WRITE);
	struct rdmareg_region *reader = REGISTER(buf, PAGE, ACCESS_READ);

	EXPECT_TRUE(grants_exactly(&self->pair, writer, ACCESS_WRITE));
	EXPECT_TRUE(grants_exactly(&self->pair, reader, ACCESS_READ));
}

TEST_F(path, a_key_of_another_domain_is_refused)
{
	struct key key = key_of(REGISTER(buffer_new(PAGE, 1), PAGE,
					 ACCESS_RW | ACCESS_ATOMIC));
	struct pair other;

	ASSERT_TRUE(pair_open(&other));
	EXPECT_TRUE(key_is_dead(&other, key));
	EXPECT_TRUE(peer_cannot_add(&other, key));
	EXPECT_TRUE(peer_writes(&self->pair, key));
}

TEST_HARNESS_MAIN
