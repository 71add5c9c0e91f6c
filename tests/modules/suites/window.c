// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Windows: what they cover, what they may do, and the order in which they end. */
#include <linux/bvec.h>
#include <linux/scatterlist.h>

#include "../peer.h"
#include "../state.h"

#define BIND (RDMAREG_ACCESS_MW_BIND | RDMAREG_ACCESS_LOCAL_WRITE)
#define READ_ONLY RIGHTS(RDMAREG_ACCESS_REMOTE_READ)

static struct rdmareg_region *window_on(struct ktest *t,
					struct rdmareg_region *parent,
					u64 offset, u64 length)
{
	return KEEP(region,
		    rdmareg_window_create(parent, offset, length, RW, NULL));
}

/* The parent covers at least three pages of memory, from @start on. */
static void assert_windows(struct ktest *t, struct rdmareg_domain *domain,
			   struct rdmareg_region *parent, struct memory *mem,
			   size_t start)
{
	const size_t parts[][2] = {
		{ start, mem->size - start },
		{ PAGE_SIZE + 513, mem->size - PAGE_SIZE - 600 },
		{ mem->size / 2 - 1, 2 },
		{ 2 * PAGE_SIZE, 1 },
	};
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(parts); i++) {
		size_t offset = parts[i][0] - start, length = parts[i][1];
		struct rdmareg_region *window;

		ktest_note(t, "%zu bytes from %zu", length, offset);
		window = window_on(t, parent, offset, length);
		ASSERT_EQ(rdmareg_region_iova(window),
			  rdmareg_region_iova(parent) + offset);
		assert_covers(t, domain, window, mem, parts[i][0], length);
	}
}

static void assert_windows_over(struct ktest *t, struct memory *mem)
{
	struct rdmareg_domain *domain = domain_new(t);

	assert_windows(t, domain, region_over(t, domain, mem, BIND), mem, 0);
}

KTEST(it_covers_part_of_kmalloc_memory)
{
	assert_windows_over(t, memory_kmalloc(t, 4 * PAGE_SIZE));
}

KTEST(it_covers_part_of_vmalloc_memory)
{
	assert_windows_over(t, memory_vmalloc(t, 4 * PAGE_SIZE));
}

KTEST(it_covers_part_of_user_memory)
{
	assert_windows_over(t, memory_user(t, 4));
}

KTEST(it_covers_part_of_scattered_pages)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct memory *mem = memory_pages(t, 4, 0);
	struct rdmareg_region *parent;

	parent = rdmareg_region_create_pages(domain, mem->pages, 4, 100,
					     mem->size - 100, RIGHTS(BIND),
					     NULL);
	assert_windows(t, domain, KEEP(region, parent), mem, 100);
}

KTEST(it_covers_part_of_a_list_of_large_pieces)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct memory *mem = memory_pages(t, 2, 2);
	const struct bio_vec bvec[] = {
		{ mem->pages[0], 4 * PAGE_SIZE - 100, 100 },
		{ mem->pages[4], 512, 0 },
		{ mem->pages[4], 4 * PAGE_SIZE - 512, 512 },
	};
	struct scatterlist sgl[ARRAY_SIZE(bvec)];
	struct rdmareg_region *parent;
	unsigned int i;

	sg_init_table(sgl, ARRAY_SIZE(sgl));
	for (i = 0; i < ARRAY_SIZE(sgl); i++)
		sg_set_page(&sgl[i], bvec[i].bv_page, bvec[i].bv_len,
			    bvec[i].bv_offset);
	parent = rdmareg_region_create_bvec(domain, bvec, ARRAY_SIZE(bvec),
					    RIGHTS(BIND), NULL);
	assert_windows(t, domain, KEEP(region, parent), mem, 100);
	parent = rdmareg_region_create_sg(domain, sgl, ARRAY_SIZE(sgl),
					  RIGHTS(BIND), NULL);
	assert_windows(t, domain, KEEP(region, parent), mem, 100);
}

KTEST(it_must_be_inside_and_allowed)
{
	struct rdmareg_region_attr attr = {
		.flags = RDMAREG_REGION_CREATE_IOVA
	};
	struct rdmareg_domain *domain = domain_new(t);
	struct memory *mem = memory_kmalloc(t, 256);
	struct rdmareg_region *parent = region_over(t, domain, mem,
						    RDMAREG_ACCESS_MW_BIND);
	struct rdmareg_region *window;
	struct rdmareg_error err = {};

	ASSERT_FAILS(rdmareg_window_create(parent, 1, 256, READ_ONLY, &err),
		     ERANGE, OUT_OF_BOUNDS);
	ASSERT_FAILS(rdmareg_window_create(parent, 2, U64_MAX, READ_ONLY, &err),
		     ERANGE, OUT_OF_BOUNDS);
	ASSERT_FAILS(rdmareg_window_create(parent, 256, 0, READ_ONLY, &err),
		     EINVAL, ZERO_LENGTH);
	ASSERT_FAILS(rdmareg_window_create(parent, 0, 1, NULL, &err), EINVAL,
		     MISSING_ARGUMENT);
	ASSERT_FAILS(rdmareg_window_create(parent, 0, 1, RW, &err), EINVAL,
		     NEEDS_LOCAL_WRITE);
	attr.iova = (unsigned long)mem->bytes;
	ASSERT_FAILS(rdmareg_window_create(parent, 0, 1, &attr, &err), EINVAL,
		     KERNEL_IOVA);

	window = KEEP(region,
		      rdmareg_window_create(parent, 9, 1, READ_ONLY, NULL));
	ASSERT(rdmareg_region_buffer(window) == mem->bytes + 9);
	ASSERT_FAILS(rdmareg_window_create(window, 0, 1, READ_ONLY, &err),
		     EINVAL, NEEDS_MW_BIND);
}

KTEST(it_is_revoked_alone_or_with_its_parent_or_domain)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct memory *mem = memory_kmalloc(t, 256);
	struct rdmareg_region *parent = region_over(t, domain, mem, BIND);
	struct rdmareg_region *first = window_on(t, parent, 0, 128);
	struct rdmareg_region *sibling = window_on(t, parent, 0, 128);
	struct rdmareg_region *cousin =
		window_on(t, region_over(t, domain, mem, BIND), 0, 128);
	struct rdmareg_error err = {};

	ASSERT_EQ(rdmareg_region_revoke(first, NULL), 0);
	assert_refused(t, remote_of(domain, first), mem);
	assert_readable(t, remote_of(domain, sibling), mem);

	ASSERT_EQ(rdmareg_region_revoke(parent, NULL), 0);
	assert_refused(t, remote_of(domain, sibling), mem);
	assert_readable(t, remote_of(domain, cousin), mem);
	ASSERT_FAILS(rdmareg_window_create(parent, 0, 1, RW, &err), EKEYREVOKED,
		     REVOKED);

	ASSERT_EQ(rdmareg_domain_revoke(domain, NULL), 0);
	assert_refused(t, remote_of(domain, cousin), mem);
}

KTEST(the_parent_stays_pinned_while_a_windows_mr_is_lent)
{
	struct rdmareg_region *parent = region_over(t, domain_new(t),
						    memory_user(t, 2), BIND);
	struct rdmareg_region *window = window_on(t, parent, 0, 128);
	struct ktest_job *revoke;

	ASSERT_PTR(rdmareg_region_get_mr(window));
	revoke = ktest_job_start(t, revoke_job, parent);
	ktest_defer(t, put_mr, window);
	ASSERT(!ktest_job_ends(revoke, KTEST_QUIET_MS));
	ASSERT_EQ(pinned_pages(), 2);
	ktest_undo(t, window);
	ASSERT_EQ(ktest_job_result(t, revoke), 0);
	ASSERT_EQ(pinned_pages(), 0);
}

static void note_window(void *order)
{
	strlcat(order, "window ", 32);
}

static void note_parent(void *order)
{
	strlcat(order, "parent", 32);
}

KTEST(it_is_released_before_its_parent)
{
	char *order = ktest_alloc(t, 32);
	struct rdmareg_region_attr attr = {
		.access = BIND,
		.release = note_parent,
		.context = order,
	};
	struct rdmareg_domain *domain = domain_new(t);
	struct memory *mem = memory_kmalloc(t, 256);
	struct rdmareg_region *parent, *window;
	struct rdmareg_error err = {};
	struct remote_key remote;

	parent = KEEP(region, rdmareg_region_create(domain, mem->bytes, 256,
						    &attr, NULL));
	attr.access = ACCESS_RW;
	attr.release = note_window;
	ASSERT_FAILS(rdmareg_window_create(parent, 0, 0, &attr, &err), EINVAL,
		     ZERO_LENGTH);
	window = KEEP(region,
		      rdmareg_window_create(parent, 0, 128, &attr, NULL));
	remote = remote_of(domain, window);

	ktest_undo(t, parent);
	assert_readable(t, remote, mem);
	ASSERT_TEXT(order, "");
	ktest_undo(t, window);
	ASSERT_TEXT(order, "window parent");
	assert_refused(t, remote, mem);
}
