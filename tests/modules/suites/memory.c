// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The kinds of memory that a region can cover, and those that it cannot. */
#include <linux/bvec.h>
#include <linux/scatterlist.h>
#include <linux/sizes.h>

#include "../peer.h"

#define MAX_PIECES 4

struct extent {
	size_t offset;
	size_t length;
};

/* Within four pages. */
static const struct extent ranges[] = {
	{ 0, 4 * PAGE_SIZE },
	{ 0x100, 2 * PAGE_SIZE },
	{ 7, 1 },
	{ PAGE_SIZE - 1, 2 },
	{ PAGE_SIZE + 513, 3 * PAGE_SIZE - 513 },
};

typedef struct rdmareg_region *(*make_fn)(struct rdmareg_domain *domain,
					  struct memory *mem,
					  struct extent range);

static void assert_each_range(struct ktest *t, struct rdmareg_domain *domain,
			      struct memory *mem, make_fn make)
{
	const struct extent *r;

	for (r = ranges; r < ranges + ARRAY_SIZE(ranges); r++) {
		ktest_note(t, "%zu bytes from %zu", r->length, r->offset);
		assert_covers(t, domain, KEEP(region, make(domain, mem, *r)),
			      mem, r->offset, r->length);
	}
}

static struct rdmareg_region *by_address(struct rdmareg_domain *domain,
					 struct memory *mem, struct extent r)
{
	return rdmareg_region_create(domain, mem->bytes + r.offset, r.length,
				     RW, NULL);
}

static struct rdmareg_region *by_pages(struct rdmareg_domain *domain,
				       struct memory *mem, struct extent r)
{
	return rdmareg_region_create_pages(domain, mem->pages,
					   mem->size / PAGE_SIZE, r.offset,
					   r.length, RW, NULL);
}

static struct rdmareg_region *by_user(struct rdmareg_domain *domain,
				      struct memory *mem, struct extent r)
{
	return rdmareg_region_create_user(domain, mem->user + r.offset,
					  r.length, RW, NULL);
}

/* MW_BIND makes the module pin and fast-register, whatever the driver can do. */
static struct rdmareg_region *by_own_pin(struct rdmareg_domain *domain,
					 struct memory *mem, struct extent r)
{
	return rdmareg_region_create_user(domain, mem->user + r.offset,
					  r.length,
					  RIGHTS(ACCESS_RW |
						 RDMAREG_ACCESS_MW_BIND),
					  NULL);
}

KTEST(kmalloc_memory_moves_bytes)
{
	assert_each_range(t, domain_new(t), memory_kmalloc(t, 4 * PAGE_SIZE),
			  by_address);
}

KTEST(a_small_slab_object_moves_bytes)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct memory *mem = memory_kmalloc(t, 96);

	assert_covers(t, domain, region_over(t, domain, mem, ACCESS_RW), mem, 0,
		      96);
}

KTEST(vmalloc_memory_moves_bytes)
{
	assert_each_range(t, domain_new(t), memory_vmalloc(t, 4 * PAGE_SIZE),
			  by_address);
}

KTEST(scattered_pages_move_bytes)
{
	assert_each_range(t, domain_new(t), memory_pages(t, 4, 0), by_pages);
}

KTEST(user_memory_moves_bytes)
{
	assert_each_range(t, domain_new(t), memory_user(t, 4), by_user);
}

KTEST(user_memory_under_our_own_pin_moves_bytes)
{
	assert_each_range(t, domain_new(t), memory_user(t, 4), by_own_pin);
}

/* Pieces of memory in two runs of four pages. */
struct layout {
	const char *name;
	struct extent pieces[MAX_PIECES];
};

static const struct layout whole_layouts[] = {
	{ "one multi-page piece", { { 100, 3 * PAGE_SIZE } } },
	{ "multi-page pieces that meet at a page boundary",
	  { { 512, 4 * PAGE_SIZE - 512 },
	    { 4 * PAGE_SIZE, 2 * PAGE_SIZE + 9 } } },
	{ "adjoining sub-page pieces",
	  { { 512, 512 }, { 1024, 512 }, { 1536, 1 } } },
	{ "pieces that adjoin in mid-page and cross pages",
	  { { 8, PAGE_SIZE },
	    { PAGE_SIZE + 8, 3 * PAGE_SIZE - 8 },
	    { 4 * PAGE_SIZE, 100 },
	    { 4 * PAGE_SIZE + 100, PAGE_SIZE } } },
	{ "an offset past the first page", { { 2 * PAGE_SIZE + 5, 600 } } },
};

/* In each, the gap follows the first piece. */
static const struct layout gapped_layouts[] = {
	{ "two 512-byte pieces of one page", { { 0, 512 }, { 1024, 512 } } },
	{ "two 512-byte pieces of two pages",
	  { { 0, 512 }, { 4 * PAGE_SIZE, 512 } } },
	{ "offsets that follow on in another page",
	  { { 0, 512 }, { 4 * PAGE_SIZE + 512, 512 } } },
	{ "a second piece that starts in mid-page",
	  { { 0, PAGE_SIZE }, { 4 * PAGE_SIZE + 512, 512 } } },
	{ "the same piece twice", { { 0, 512 }, { 0, 512 } } },
};

typedef struct rdmareg_region *(*list_fn)(struct rdmareg_domain *domain,
					  const struct bio_vec *bvec,
					  unsigned int count,
					  struct rdmareg_error *err);

static struct rdmareg_region *by_bvec(struct rdmareg_domain *domain,
				      const struct bio_vec *bvec,
				      unsigned int count,
				      struct rdmareg_error *err)
{
	return rdmareg_region_create_bvec(domain, bvec, count, RW, err);
}

static struct rdmareg_region *by_sg(struct rdmareg_domain *domain,
				    const struct bio_vec *bvec,
				    unsigned int count,
				    struct rdmareg_error *err)
{
	struct scatterlist sgl[MAX_PIECES];
	unsigned int i;

	sg_init_table(sgl, count);
	for (i = 0; i < count; i++)
		sg_set_page(&sgl[i], bvec[i].bv_page, bvec[i].bv_len,
			    bvec[i].bv_offset);
	return rdmareg_region_create_sg(domain, sgl, count, RW, err);
}

/* Each piece is counted from the first page of its run, as in a large folio. */
static unsigned int lay_out(struct ktest *t, const struct layout *layout,
			    struct memory *mem, struct bio_vec *bvec)
{
	const struct extent *piece = layout->pieces;
	unsigned int n;

	ktest_note(t, "%s", layout->name);
	for (n = 0; n < MAX_PIECES && piece->length; n++, piece++) {
		bvec[n].bv_page =
			mem->pages[round_down(piece->offset / PAGE_SIZE, 4)];
		bvec[n].bv_offset = piece->offset % (4 * PAGE_SIZE);
		bvec[n].bv_len = piece->length;
	}
	return n;
}

static void assert_whole_layouts(struct ktest *t, list_fn make)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct memory *mem = memory_pages(t, 2, 2);
	struct bio_vec bvec[MAX_PIECES];
	unsigned int i, n;

	for (i = 0; i < ARRAY_SIZE(whole_layouts); i++) {
		const struct extent *p = whole_layouts[i].pieces;

		n = lay_out(t, &whole_layouts[i], mem, bvec);
		assert_covers(t, domain,
			      KEEP(region, make(domain, bvec, n, NULL)), mem,
			      p->offset,
			      p[n - 1].offset + p[n - 1].length - p->offset);
	}
}

static void assert_gapped_layouts(struct ktest *t, list_fn make)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct memory *mem = memory_pages(t, 2, 2);
	struct bio_vec bvec[MAX_PIECES];
	struct rdmareg_error err = {};
	unsigned int i, n;

	for (i = 0; i < ARRAY_SIZE(gapped_layouts); i++) {
		n = lay_out(t, &gapped_layouts[i], mem, bvec);
		ASSERT_FAILS(make(domain, bvec, n, &err), EINVAL, GAP);
		ASSERT_EQ(err.value, bvec[0].bv_len);
	}
}

KTEST(a_scatterlist_moves_bytes)
{
	assert_whole_layouts(t, by_sg);
}

KTEST(bio_vecs_move_bytes)
{
	assert_whole_layouts(t, by_bvec);
}

KTEST(a_scatterlist_with_a_gap_is_refused)
{
	assert_gapped_layouts(t, by_sg);
}

KTEST(bio_vecs_with_a_gap_are_refused)
{
	assert_gapped_layouts(t, by_bvec);
}

KTEST(stack_and_static_buffers_are_refused)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct rdmareg_error err = {};
	static u8 in_module[64];
	u8 on_stack[64] = {};

	ASSERT_FAILS(rdmareg_region_create(domain, on_stack, 64, RW, &err),
		     EFAULT, NOT_DMA_MEMORY);
	ASSERT_FAILS(rdmareg_region_create(domain, in_module, 64, RW, &err),
		     EFAULT, NOT_DMA_MEMORY);
	/* A static of the kernel's own image. */
	ASSERT_FAILS(rdmareg_region_create(domain, &init_net, 64, RIGHTS(0),
					   &err),
		     EFAULT, NOT_DMA_MEMORY);
}

KTEST(addresses_without_memory_are_refused)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct memory *mem = memory_vmalloc(t, PAGE_SIZE);
	struct rdmareg_error err = {};

	ASSERT_FAILS(rdmareg_region_create(domain, ZERO_SIZE_PTR, 64, RW, &err),
		     EFAULT, NOT_DMA_MEMORY);
	/* The last byte is in vmalloc's guard page. */
	ASSERT_FAILS(rdmareg_region_create(domain, mem->bytes, PAGE_SIZE + 1,
					   RW, &err),
		     EFAULT, NOT_DMA_MEMORY);
	ASSERT_FAILS(rdmareg_region_create_user(domain,
						(void __user *)PAGE_SIZE, 64,
						RW, &err),
		     EFAULT, NOT_MAPPED);
}

KTEST(empty_and_short_lists_are_refused)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct memory *mem = memory_pages(t, 2, 0);
	struct rdmareg_error err = {};
	struct bio_vec bvec = {};
	struct scatterlist sg;

	sg_init_table(&sg, 1);
	sg_set_page(&sg, mem->pages[0], PAGE_SIZE, 0);
	ASSERT_FAILS(rdmareg_region_create(domain, mem->bytes, 0, RW, &err),
		     EINVAL, ZERO_LENGTH);
	ASSERT_FAILS(rdmareg_region_create_pages(domain, mem->pages, 2, 0, 0,
						 RW, &err),
		     EINVAL, ZERO_LENGTH);
	ASSERT_FAILS(rdmareg_region_create_sg(domain, &sg, 0, RW, &err), EINVAL,
		     ZERO_LENGTH);
	ASSERT_FAILS(rdmareg_region_create_bvec(domain, &bvec, 0, RW, &err),
		     EINVAL, ZERO_LENGTH);
	ASSERT_FAILS(rdmareg_region_create_pages(domain, mem->pages, 2, 1,
						 2 * PAGE_SIZE, RW, &err),
		     ERANGE, OUT_OF_BOUNDS);
	ASSERT_FAILS(rdmareg_region_create_sg(domain, &sg, 2, RW, &err), ERANGE,
		     OUT_OF_BOUNDS);
	ASSERT_FAILS(rdmareg_region_create(domain, mem->bytes, SIZE_MAX, RW,
					   &err),
		     EOVERFLOW, WRAPS);
}

KTEST(one_key_covers_512_pages_and_not_513)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct memory *mem = memory_pages(t, 513, 0);
	struct rdmareg_device_info info;
	struct rdmareg_error err = {};

	rdmareg_device_query(rdmareg_domain_pd(domain)->device, &info);
	ASSERT_EQ(info.max_fast_length, SZ_2M);
	assert_covers(t, domain,
		      KEEP(region,
			   by_pages(domain, mem, (struct extent){ 0, SZ_2M })),
		      mem, 0, SZ_2M);

	ASSERT_FAILS(rdmareg_region_create_pages(domain, mem->pages, 513, 0,
						 mem->size, RW, &err),
		     EMSGSIZE, TOO_LARGE);
	ASSERT_EQ(err.value, mem->size);
	ASSERT_EQ(err.limit, SZ_2M);
	/* As many bytes as fit, but they touch one page more. */
	ASSERT_FAILS(rdmareg_region_create(domain, mem->bytes + 1, SZ_2M, RW,
					   &err),
		     EMSGSIZE, TOO_LARGE);
}
