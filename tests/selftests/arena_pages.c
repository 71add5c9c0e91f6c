// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Large pages: keys beyond 2 MiB, whose bounds are still exact. */
#include <sys/param.h>

#include "lib/arenas.h"
#include "lib/lender.h"

#define SLOT (2 * MIB)

static uint8_t *huge_memory(size_t length)
{
	uint8_t *memory = memory_reserve(length, false);

	memory_make_huge(memory, length);
	return memory;
}

/* The pages are faulted in out of order, so that few neighbours are contiguous. */
static void scatter(uint8_t *memory, size_t length)
{
	size_t npages = length / PAGE;

	for (size_t i = 0; i < npages; i++)
		memory[i * 7 % npages * PAGE] = 1;
}

static struct rdmareg_region *cut_at(struct rdmareg_arena *arena,
				     struct rdmareg_domain *domain,
				     size_t offset, size_t length,
				     uint64_t iova)
{
	struct rdmareg_window_attr attr = {
		.size = sizeof(attr),
		.flags = iova ? RDMAREG_REGION_CREATE_IOVA : 0,
		.offset = offset,
		.length = length,
		.iova = iova,
		.access = ACCESS_RW,
	};

	return rdmareg_arena_region_attr(arena, domain, &attr);
}

TEST_F(lender, a_region_of_huge_pages_passes_2_mib_and_ends_inside_them)
{
	/* The arena starts and ends inside huge pages too. */
	const size_t head = SLOT - 3 * PAGE - 5;
	uint8_t *memory = huge_memory(5 * SLOT) + SLOT - head;
	struct rdmareg_arena *arena = arena_new(memory, 4 * SLOT, ACCESS_RW);
	const size_t parts[][2] = {
		{ 0, MIB },
		{ head + MIB + 1, 2 * SLOT - 2 },
		{ head + 77, 4 * SLOT - head - 77 },
		{ head + 12345, 1 },
		{ head + 1, 2 * SLOT - 2 },
	};
	struct rdmareg_region *region;

	EXPECT_GE(5, arena_info(arena).extents);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		region = arena_cut(arena, self->pair.owner, parts[i][0],
				   parts[i][1], ACCESS_RW);
		EXPECT_TRUE(key_is_exact(&self->pair, key_of(region)));
	}
	EXPECT_LE(SLOT, info_of(region).page_size);
}

TEST_F(lender, an_iova_that_splits_the_pages_lowers_the_limit)
{
	struct rdmareg_arena *arena = arena_new(huge_memory(2 * SLOT), 2 * SLOT,
						ACCESS_RW);
	struct rdmareg_domain *domain = self->pair.owner;
	struct rdmareg_region *region;

	region = MADE(cut_at(arena, domain, 0, 2 * SLOT, GIB + 64 * KIB));
	EXPECT_EQ(64 * KIB, info_of(region).page_size);
	EXPECT_TRUE(key_is_exact(&self->pair, key_of(region)));

	EXPECT_NOT_MADE(cut_at(arena, domain, 0, SLOT + 1, GIB + PAGE),
			EMSGSIZE, TOO_LARGE);
	EXPECT_NOT_MADE(cut_at(arena, domain, 0, 1, GIB + 1), EINVAL,
			IOVA_OFFSET);
	EXPECT_EQ(1, arena_info(arena).regions);
	EXPECT_TRUE(key_is_exact(&self->pair,
				 key_of(MADE(cut_at(arena, domain, 0, SLOT,
						    GIB + PAGE)))));
}

TEST_F(lender, a_windows_parent_passes_2_mib)
{
	uint8_t *memory = huge_memory(3 * SLOT) + 100;
	struct rdmareg_region *parent =
		MADE(rdmareg_region_create(self->pair.owner, memory,
					   3 * SLOT - 200,
					   ACCESS_BIND | ACCESS_RW));
	struct key small =
		key_of(WINDOW(parent, 2 * SLOT - 999, PAGE, ACCESS_RW));
	struct key large = key_of(WINDOW(parent, MIB, 2 * SLOT, ACCESS_RW));

	EXPECT_TRUE(key_is_exact(&self->pair, key_of(parent)));
	EXPECT_TRUE(key_is_exact(&self->pair, small));
	EXPECT_TRUE(key_is_exact(&self->pair, large));
	EXPECT_EQ(3 * SLOT, vm_pin());
	ASSERT_OK(rdmareg_region_revoke(parent));
	EXPECT_TRUE(key_is_dead(&self->pair, key_slice(large, SLOT, 8)));
	EXPECT_EQ(0, vm_pin());
}

TEST_F(lender, a_windows_parent_of_small_pages_passes_2_mib)
{
	uint8_t *memory = memory_reserve(4 * SLOT, false);
	struct rdmareg_region *parent;

	scatter(memory, 4 * SLOT);
	parent = MADE(rdmareg_region_create(self->pair.owner, memory + 100,
					    4 * SLOT - 200, ACCESS_BIND));
	EXPECT_TRUE(key_is_exact(&self->pair,
				 key_of(WINDOW(parent, 3 * SLOT - 999, MIB,
					       ACCESS_RW))));
	EXPECT_EQ(4 * SLOT, vm_pin());
}

TEST_F(lender, its_bookkeeping_grows_with_extents)
{
	const size_t length = 32 * SLOT;
	struct rdmareg_arena *arena = arena_new(huge_memory(length), length,
						ACCESS_RW);
	struct key key = key_of(arena_cut(arena, self->pair.owner, 0, length,
					  ACCESS_RW));

	EXPECT_TRUE(peer_writes(&self->pair, key_slice(key, length - 8, 8)));
	EXPECT_GE(32, arena_info(arena).extents);
	/* An array of its pages would take 128 KiB. */
	EXPECT_GT(8 * KIB, arena_info(arena).kmem);
}

/* The slots of the mixed memory, each of one huge page or of small ones. */
static const char layout[] = "HHHssHHH";

#define MIXED_SIZE ((sizeof(layout) - 1) * SLOT)

static size_t below(size_t limit)
{
	return random() % limit;
}

/* A place in the mixed memory, mostly at or near a boundary of some page. */
static size_t some_place(void)
{
	static const size_t units[] = { SLOT, SLOT, 64 * KIB, PAGE, 1 };
	static const int nudges[] = { 0, 0, 1, -1, 4096, -4096, 777 };
	size_t unit = units[below(ARRAY_SIZE(units))];

	return (below(MIXED_SIZE / unit) * unit + MIXED_SIZE +
		nudges[below(ARRAY_SIZE(nudges))]) %
	       MIXED_SIZE;
}

/* Whether the region must fit: in 512 small pages, or in huge ones. */
static bool must_fit(size_t base, size_t start, size_t length, size_t shift)
{
	size_t first = start / SLOT, last = (start + length - 1) / SLOT;

	if (start % PAGE + length <= 512 * PAGE)
		return true;
	/* An IOMMU does not keep the alignment of an arena's first, partial slot. */
	if (getenv("RDMAREG_TEST_DMA") && first == base / SLOT &&
	    base % SLOT >= PAGE)
		return false;
	return !(shift % SLOT) &&
	       !memchr(layout + first, 's', last - first + 1);
}

static unsigned int number_from(const char *name, unsigned int fallback)
{
	const char *text = getenv(name);

	return text ? (unsigned int)atoi(text) : fallback;
}

TEST_F_TIMEOUT(lender, any_range_and_iova_over_mixed_pages_is_exact, 600)
{
	static const size_t shifts[] = { 0, 0, SLOT, 64 * KIB, 2 * PAGE, PAGE };
	unsigned int rounds = number_from("RDMAREG_TEST_ROUNDS", 40);
	uint8_t *memory = memory_reserve(MIXED_SIZE, false);
	unsigned int large = 0;

	srandom(number_from("RDMAREG_TEST_SEED", 1));
	for (size_t i = 0; layout[i]; i++)
		(layout[i] == 'H' ? memory_make_huge :
				    scatter)(memory + i * SLOT, SLOT);

	for (unsigned int round = 0; round < rounds; round++) {
		size_t start = some_place(), end = some_place(), length, base;
		size_t shift = shifts[below(ARRAY_SIZE(shifts))];
		struct rdmareg_region *region;
		struct rdmareg_arena *arena;

		if (below(2))
			end = start + 1 + below((size_t)8 << below(19));
		else if (end <= start || below(2))
			end = start + SLOT + below(SLOT);
		length = MIN(end, MIXED_SIZE) - start;
		base = some_place();
		base = MIN(base, start);
		arena = arena_new(memory + base, MIXED_SIZE - base, ACCESS_RW);

		region = cut_at(arena, self->pair.owner, start - base, length,
				shift ? GIB + start + shift : 0);
		ASSERT_TRUE(region ? key_is_exact(&self->pair, key_of(region)) :
				     constructor_failed_with(
					     NULL, EMSGSIZE,
					     RDMAREG_CAUSE_TOO_LARGE) &&
					     !must_fit(base, start, length,
						       shift))
		TH_LOG("%#zx bytes at %#zx, arena at %#zx, iova shifted by %#zx",
		       length, start, base, shift);
		large += region && length > SLOT;
		EXPECT_OK(rdmareg_region_put(region));
		EXPECT_OK(rdmareg_arena_put(arena));
	}
	TH_LOG("%u of %u regions were larger than 2 MiB", large, rounds);
}

TEST_HARNESS_MAIN
