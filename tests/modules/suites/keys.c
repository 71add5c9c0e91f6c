// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a region's keys reach: iova, rights, domain, and how they are made. */
#include <rdma/restrack.h>

#include "../peer.h"

static struct rdmareg_region *at_iova(struct rdmareg_domain *domain, void *buf,
				      unsigned int access, u64 iova,
				      struct rdmareg_error *err)
{
	struct rdmareg_region_attr attr = {
		.access = access,
		.flags = RDMAREG_REGION_CREATE_IOVA,
		.iova = iova,
	};

	return rdmareg_region_create(domain, buf, PAGE_SIZE, &attr, err);
}

KTEST(the_default_iova_tells_only_the_page_offset)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct memory *a = memory_kmalloc(t, PAGE_SIZE);
	struct memory *b = memory_vmalloc(t, PAGE_SIZE);
	struct memory *c = memory_pages(t, 1, 0);
	u64 base = rdmareg_region_iova(region_over(t, domain, a, ACCESS_RW));
	struct rdmareg_region *region;

	ASSERT(base < TASK_SIZE_MAX);
	ASSERT_EQ(offset_in_page(base), 0);
	region = KEEP(region, rdmareg_region_create(domain, b->bytes + 0x123, 8,
						    RIGHTS(ACCESS_RW), NULL));
	ASSERT_EQ(rdmareg_region_iova(region), base + 0x123);
	region = KEEP(region,
		      rdmareg_region_create_pages(domain, c->pages, 1, 0x45, 8,
						  RIGHTS(ACCESS_RW), NULL));
	ASSERT_EQ(rdmareg_region_iova(region), base + 0x45);
}

KTEST(a_chosen_iova_must_keep_the_page_offset)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct memory *mem = memory_vmalloc(t, 2 * PAGE_SIZE);
	u8 *buf = mem->bytes + 0x100;
	struct rdmareg_error err = {};
	struct rdmareg_region *region;

	region = KEEP(region,
		      at_iova(domain, buf, ACCESS_RW, 0x7700000100, NULL));
	ASSERT_EQ(rdmareg_region_iova(region), 0x7700000100);
	assert_covers(t, domain, region, mem, 0x100, PAGE_SIZE);

	ASSERT_FAILS(at_iova(domain, buf, ACCESS_RW, 0x7700000000, &err),
		     EINVAL, IOVA_OFFSET);
	ASSERT_EQ(err.value, 0);
	ASSERT_EQ(err.limit, 0x100);
}

KTEST(a_chosen_iova_is_no_kernel_address_and_does_not_wrap)
{
	struct rdmareg_domain *domain = domain_new(t);
	u8 *direct = memory_kmalloc(t, PAGE_SIZE)->bytes;
	u8 *mapped = memory_vmalloc(t, 2 * PAGE_SIZE)->bytes;
	struct rdmareg_error err = {};

	ASSERT_FAILS(at_iova(domain, direct, ACCESS_RW, (uintptr_t)direct,
			     &err),
		     EINVAL, KERNEL_IOVA);
	ASSERT_FAILS(at_iova(domain, mapped, ACCESS_RW, (uintptr_t)mapped,
			     &err),
		     EINVAL, KERNEL_IOVA);
	ASSERT_FAILS(at_iova(domain, mapped + PAGE_SIZE - 1, ACCESS_RW, U64_MAX,
			     &err),
		     EOVERFLOW, WRAPS);
}

KTEST(zero_based_starts_at_zero_and_needs_an_aligned_buffer)
{
	const unsigned int access = ACCESS_RW | RDMAREG_ACCESS_ZERO_BASED;
	struct rdmareg_domain *domain = domain_new(t);
	struct memory *mem = memory_vmalloc(t, 2 * PAGE_SIZE);
	struct rdmareg_region *region = region_over(t, domain, mem, access);
	struct rdmareg_error err = {};

	ASSERT_EQ(rdmareg_region_iova(region), 0);
	assert_covers(t, domain, region, mem, 0, mem->size);
	ASSERT_FAILS(rdmareg_region_create(domain, mem->bytes + 8, 8,
					   RIGHTS(access), &err),
		     EINVAL, ZERO_BASED);
	ASSERT_FAILS(at_iova(domain, mem->bytes, access, PAGE_SIZE, &err),
		     EINVAL, ZERO_BASED);
}

static enum ib_wc_status allowed_by(unsigned int access, unsigned int right)
{
	return access & right ? IB_WC_SUCCESS : IB_WC_REM_ACCESS_ERR;
}

static void assert_rights(struct ktest *t, struct rdmareg_domain *domain,
			  struct memory *mem, unsigned int access)
{
	struct rdmareg_region *region = region_over(t, domain, mem, access);
	struct remote_key remote = remote_of(domain, region);
	u64 *word = (u64 *)mem->bytes, want = *word;
	u64 *buf = ktest_alloc(t, sizeof(*buf));
	struct ib_sge ours = { remote.iova, 8, rdmareg_region_lkey(region) };

	ktest_note(t, "access %#x", access);
	ASSERT_EQ(!remote.rkey, access <= RDMAREG_ACCESS_LOCAL_WRITE);
	/* A peer can guess the key that it was not told. */
	if (!remote.rkey)
		remote.rkey = ours.lkey;

	ASSERT_EQ(peer_read(t, remote, 0, buf, 8),
		  allowed_by(access, RDMAREG_ACCESS_REMOTE_READ));
	ASSERT_EQ(*buf, access & RDMAREG_ACCESS_REMOTE_READ ? want : 0);

	fill_pattern(buf, 8);
	ASSERT_EQ(peer_write(t, remote, 0, buf, 8),
		  allowed_by(access, RDMAREG_ACCESS_REMOTE_WRITE));
	if (access & RDMAREG_ACCESS_REMOTE_WRITE)
		want = *buf;
	ASSERT_EQ(*word, want);

	ASSERT_EQ(peer_fetch_add(t, remote, 5, buf),
		  allowed_by(access, RDMAREG_ACCESS_REMOTE_ATOMIC));
	if (access & RDMAREG_ACCESS_REMOTE_ATOMIC) {
		ASSERT_EQ(*buf, want);
		want += 5;
	}
	ASSERT_EQ(*word, want);

	fill_pattern(buf, 8);
	ASSERT_EQ(peer_copy(t, domain, &ours, raw_sge(t, domain, buf, 8)) ==
			  IB_WC_SUCCESS,
		  !!(access & RDMAREG_ACCESS_LOCAL_WRITE));
	if (access & RDMAREG_ACCESS_LOCAL_WRITE)
		want = *buf;
	ASSERT_EQ(*word, want);
}

static void assert_all_rights(struct ktest *t, struct memory *mem)
{
	struct rdmareg_domain *domain = domain_new(t);
	unsigned int access;

	for (access = 0; access <= ACCESS_ALL; access++)
		if (access & RDMAREG_ACCESS_LOCAL_WRITE ||
		    !(access & ~RDMAREG_ACCESS_REMOTE_READ))
			assert_rights(t, domain, mem, access);
}

KTEST(kernel_memory_has_exactly_its_rights)
{
	assert_all_rights(t, memory_kmalloc(t, 64));
}

KTEST(user_memory_has_exactly_its_rights)
{
	assert_all_rights(t, memory_user(t, 1));
}

static struct rdmareg_region *with_rights(struct rdmareg_domain *domain,
					  void *buf, unsigned int access,
					  struct rdmareg_error *err)
{
	return rdmareg_region_create(domain, buf, 64, RIGHTS(access), err);
}

KTEST(rights_that_cannot_be_honoured_are_refused)
{
	struct rdmareg_region_attr attr = { .flags = BIT(9) };
	struct rdmareg_domain *domain = domain_new(t);
	void *buf = ktest_alloc(t, 64);
	struct rdmareg_error err = {};

	ASSERT_FAILS(with_rights(domain, buf, ACCESS_RW | BIT(12), &err),
		     EOPNOTSUPP, UNKNOWN_ACCESS);
	ASSERT_EQ(err.value, BIT(12));
	ASSERT_FAILS(with_rights(domain, buf, RDMAREG_ACCESS_REMOTE_WRITE,
				 &err),
		     EINVAL, NEEDS_LOCAL_WRITE);
	ASSERT_FAILS(with_rights(domain, buf, RDMAREG_ACCESS_REMOTE_ATOMIC,
				 &err),
		     EINVAL, NEEDS_LOCAL_WRITE);
	ASSERT_FAILS(with_rights(domain, buf, RDMAREG_ACCESS_HUGETLB, &err),
		     EINVAL, NEEDS_ON_DEMAND);
	ASSERT_FAILS(with_rights(domain, buf, RDMAREG_ACCESS_ON_DEMAND, &err),
		     EOPNOTSUPP, NO_ON_DEMAND);
	ASSERT_FAILS(with_rights(domain, buf,
				 RDMAREG_ACCESS_ON_DEMAND |
					 RDMAREG_ACCESS_MW_BIND,
				 &err),
		     EINVAL, BIND_ON_DEMAND);
	ASSERT_FAILS(rdmareg_region_create(domain, buf, 64, &attr, &err),
		     EOPNOTSUPP, UNKNOWN_FLAG);
}

KTEST(relaxed_ordering_and_mw_bind_change_no_right)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct memory *mem = memory_kmalloc(t, 256);

	assert_covers(t, domain,
		      region_over(t, domain, mem,
				  ACCESS_RW | RDMAREG_ACCESS_RELAXED_ORDERING |
					  RDMAREG_ACCESS_MW_BIND),
		      mem, 0, 256);
}

KTEST(a_key_fails_on_another_clients_qp)
{
	struct rdmareg_domain *ours = domain_new(t), *theirs = domain_new(t);
	struct memory *mem = memory_kmalloc(t, 256);
	struct rdmareg_region *region = region_over(t, ours, mem, ACCESS_RW);

	assert_refused(t, remote_of(theirs, region), mem);
	assert_readable(t, remote_of(ours, region), mem);
}

KTEST(a_key_fails_in_another_domain_of_its_client)
{
	struct test_client *client = client_register(t, client_new(t));
	struct rdmareg_domain *ours = domain_of(t, client);
	struct memory *mem = memory_kmalloc(t, 256);
	struct rdmareg_region *region = region_over(t, ours, mem, ACCESS_RW);

	assert_refused(t, remote_of(domain_of(t, client), region), mem);
	assert_readable(t, remote_of(ours, region), mem);
}

KTEST(registration_goes_through_the_callers_qp)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct memory *mem = memory_kmalloc(t, 256);
	struct rdmareg_region_attr attr = {
		.access = ACCESS_RW,
		.qp = loop_new(t, domain).initiator->qp,
	};
	struct rdmareg_error err = {};
	struct rdmareg_region *region;

	region = KEEP(region, rdmareg_region_create(domain, mem->bytes, 256,
						    &attr, NULL));
	break_qp(t, attr.qp);
	ASSERT_FAILS(rdmareg_region_create(domain, mem->bytes, 256, &attr,
					   &err),
		     EIO, REGISTRATION_FAILED);
	/* The key outlives the QP that made it. */
	assert_covers(t, domain, region, mem, 0, 256);
}

KTEST(a_qp_of_another_domain_is_refused)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct rdmareg_region_attr attr = {
		.qp = loop_new(t, domain_new(t)).initiator->qp,
	};
	struct rdmareg_error err = {};

	ASSERT_FAILS(rdmareg_region_create(domain, ktest_alloc(t, 64), 64,
					   &attr, &err),
		     EXDEV, OTHER_DOMAIN);
}

/* rxe numbers QPs in sequence, so it is among the few that follow @after. */
static struct ib_qp *private_qp(struct rdmareg_domain *domain, u32 after)
{
	struct ib_pd *pd = rdmareg_domain_pd(domain);
	struct rdma_restrack_entry *res;
	struct ib_qp *qp;
	u32 qpn;

	for (qpn = after + 1; qpn < after + 8; qpn++) {
		res = rdma_restrack_get_byid(pd->device, RDMA_RESTRACK_QP, qpn);
		if (IS_ERR(res))
			continue;
		qp = container_of(res, struct ib_qp, res);
		qp = qp->pd == pd ? qp : NULL;
		rdma_restrack_put(res);
		if (qp)
			return qp;
	}
	return NULL;
}

KTEST(the_private_qp_is_made_on_first_use_and_rebuilt_after_an_error)
{
	struct test_client *client = client_register(t, client_new(t));
	u32 last = raw_ud_new(t, domain_of(t, client))->qp->qp_num;
	struct rdmareg_domain *domain = domain_of(t, client);
	struct memory *mem = memory_kmalloc(t, 256);
	struct rdmareg_region *first;

	ASSERT(!private_qp(domain, last));
	first = region_over(t, domain, mem, ACCESS_RW);
	break_qp(t, ASSERT_PTR(private_qp(domain, last)));
	assert_covers(t, domain, region_over(t, domain, mem, ACCESS_RW), mem, 0,
		      256);
	assert_readable(t, remote_of(domain, first), mem);
}

/* On Linux 6.12, rxe puts every QP in error when its link goes down. */
KTEST(registration_works_after_the_link_was_down)
{
	struct rdmareg_domain *domain = domain_new(t);
	struct memory *mem = memory_kmalloc(t, 256);
	struct rdmareg_region *first = region_over(t, domain, mem, ACCESS_RW);

	ktest_action(t, "link-down");
	ktest_action(t, "replug");
	assert_covers(t, domain, region_over(t, domain, mem, ACCESS_RW), mem, 0,
		      256);
	assert_readable(t, remote_of(domain, first), mem);
}
