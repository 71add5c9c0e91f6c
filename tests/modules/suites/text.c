// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Rights as numbers and as words, and failures as words. */
#include "../fixtures.h"

static const struct {
	unsigned int verbs; /* IBV_ACCESS_*, as libibverbs defines it */
	unsigned int ours;
	unsigned int ib;
	const char *name;
} flags[] = {
	{ 1, RDMAREG_ACCESS_LOCAL_WRITE, IB_ACCESS_LOCAL_WRITE, "local-write" },
	{ 2, RDMAREG_ACCESS_REMOTE_WRITE, IB_ACCESS_REMOTE_WRITE,
	  "remote-write" },
	{ 4, RDMAREG_ACCESS_REMOTE_READ, IB_ACCESS_REMOTE_READ, "remote-read" },
	{ 8, RDMAREG_ACCESS_REMOTE_ATOMIC, IB_ACCESS_REMOTE_ATOMIC,
	  "remote-atomic" },
	{ 16, RDMAREG_ACCESS_MW_BIND, IB_ACCESS_MW_BIND, "mw-bind" },
	{ 32, RDMAREG_ACCESS_ZERO_BASED, IB_ZERO_BASED, "zero-based" },
	{ 64, RDMAREG_ACCESS_ON_DEMAND, IB_ACCESS_ON_DEMAND, "on-demand" },
	{ 128, RDMAREG_ACCESS_HUGETLB, IB_ACCESS_HUGETLB, "hugetlb" },
	{ 1048576, RDMAREG_ACCESS_RELAXED_ORDERING, IB_ACCESS_RELAXED_ORDERING,
	  "relaxed-ordering" },
};

static void assert_converts(struct ktest *t, unsigned int ours, unsigned int ib,
			    const char *name)
{
	char text[RDMAREG_ACCESS_TEXT_MAX];
	unsigned int parsed = ~0;

	ktest_note(t, "%s", name);
	ASSERT_EQ(rdmareg_access_to_ib(ours), ib);
	ASSERT_EQ(rdmareg_access_from_ib(ib), ours);
	ASSERT_EQ(rdmareg_access_format(ours, text, sizeof(text)), 0);
	ASSERT_TEXT(text, name);
	ASSERT_EQ(rdmareg_access_parse(name, &parsed, NULL), 0);
	ASSERT_EQ(parsed, ours);
}

KTEST(each_flag_keeps_its_meaning)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(flags); i++) {
		assert_converts(t, flags[i].ours, flags[i].ib, flags[i].name);
		ASSERT_EQ(flags[i].ours, flags[i].verbs);
	}
}

KTEST(all_512_combinations_keep_their_meaning)
{
	unsigned int set, i;

	for (set = 0; set < 512; set++) {
		char name[RDMAREG_ACCESS_TEXT_MAX] = ",local-read";
		unsigned int ours = 0, ib = 0, length = 0;

		for (i = 0; i < ARRAY_SIZE(flags); i++) {
			if (!(set & BIT(i)))
				continue;
			ours |= flags[i].ours;
			ib |= flags[i].ib;
			length += scnprintf(name + length,
					    sizeof(name) - length, ",%s",
					    flags[i].name);
		}
		assert_converts(t, ours, ib, name + 1);
	}
}

KTEST(undefined_bits_are_never_dropped)
{
	char text[RDMAREG_ACCESS_TEXT_MAX];
	unsigned int bit;

	for (bit = 8; bit < 32; bit++) {
		if (bit == 20)
			continue;
		ktest_note(t, "bit %u", bit);
		ASSERT_EQ(rdmareg_access_to_ib(BIT(bit) | 1), -EOPNOTSUPP);
		ASSERT_EQ(rdmareg_access_from_ib(BIT(bit) | 1), -EOPNOTSUPP);
	}
	ASSERT_EQ(rdmareg_access_format(0x1004, text, sizeof(text)), 0);
	ASSERT_TEXT(text, "remote-read,0x1000");
}

KTEST(rights_that_do_not_fit_are_cut_and_reported)
{
	char text[16] = "###############";

	ASSERT_EQ(rdmareg_access_format(1, text, 0), -ENOBUFS);
	ASSERT_EQ(text[0], '#');
	ASSERT_EQ(rdmareg_access_format(1, text, 11), -ENOBUFS);
	ASSERT_BYTES(text, "local-writ\0#", 12);
	ASSERT_EQ(rdmareg_access_format(1, text, 12), 0);
	ASSERT_TEXT(text, "local-write");
}

KTEST(parsing_takes_any_spelling_and_points_at_a_bad_word)
{
	struct rdmareg_error err = {};
	unsigned int access;

	ASSERT_EQ(rdmareg_access_parse(" LOCAL_WRITE|Remote-Read, mw_bind\n",
				       &access, NULL),
		  0);
	ASSERT_EQ(access, 1 | 4 | 16);
	ASSERT_FAILS(rdmareg_access_parse("remote-read,remote", &access, &err),
		     EINVAL, ACCESS_TEXT);
	ASSERT_EQ(err.value, 12);
	ASSERT_FAILS(rdmareg_access_parse("remote-reads", &access, &err),
		     EINVAL, ACCESS_TEXT);
	ASSERT_FAILS(rdmareg_access_parse("", &access, &err), EINVAL,
		     ACCESS_TEXT);
}

KTEST(an_error_text_gives_the_value_and_the_limit)
{
	struct rdmareg_error err = {
		.cause = RDMAREG_CAUSE_MEMLOCK,
		.value = 4096,
		.limit = 65536,
	};
	char text[160];

	ASSERT(rdmareg_error_format(&err, text, sizeof(text)) == text);
	ASSERT_TEXT(text, "RLIMIT_MEMLOCK is 65536 bytes, 4096 are pinned");
	err.cause = RDMAREG_CAUSE_NOT_MAPPED;
	ASSERT_TEXT(rdmareg_error_format(&err, text, sizeof(text)),
		    "nothing is mapped at 0x1000");
	err.cause = 9999;
	ASSERT_TEXT(rdmareg_error_format(&err, text, sizeof(text)),
		    "cause 9999");
}

KTEST(every_error_text_fits_160_bytes_and_is_cut_cleanly)
{
	struct rdmareg_error err = { .value = U64_MAX, .limit = U64_MAX };
	char whole[256], cut[256];
	size_t size;

	for (; err.cause <= RDMAREG_CAUSE_OLD_KERNEL; err.cause++) {
		ktest_note(t, "cause %u", err.cause);
		rdmareg_error_format(&err, whole, sizeof(whole));
		ASSERT(whole[0] && strlen(whole) < 160);
		ASSERT(!str_has_prefix(whole, "cause "));
		for (size = 1; size <= strlen(whole); size++) {
			memset(cut, '#', sizeof(cut));
			rdmareg_error_format(&err, cut, size);
			ASSERT_BYTES(cut, whole, size - 1);
			ASSERT_BYTES(cut + size - 1, "\0#", 2);
		}
	}
}
