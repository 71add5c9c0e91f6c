// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Many regions in one call, all or none. */
#include <sys/mman.h>

#include "lib/lender.h"
#include "lib/listing.h"
#include "lib/raw.h"

#define COUNT 4
#define UNUSED_HANDLE 9999

/* A page each. */
static void describe(struct rdmareg_region_attr *attrs, uint8_t *memory)
{
	for (int i = 0; i < COUNT; i++)
		attrs[i] = (struct rdmareg_region_attr){
			.size = sizeof(*attrs),
			.addr = memory + i * PAGE,
			.length = PAGE,
			.access = ACCESS_RW,
		};
}

static int regions_alive(void)
{
	struct listing listing = listing_take();
	int count = 0;

	for (int i = 0; i < listing.count; i++)
		count += listing.entries[i].type == RDMAREG_TYPE_REGION;
	return count;
}

static bool nothing_is_left(void)
{
	return (!vm_pin() && !regions_alive()) ||
	       complain("%zu bytes are pinned, and %d regions live", vm_pin(),
			regions_alive());
}

static bool fails_at(struct rdmareg_domain *domain,
		     const struct rdmareg_region_attr *attrs,
		     unsigned int index, int errnum, int cause)
{
	struct rdmareg_region *regions[COUNT], *none[COUNT] = {};

	memset(regions, 0xff, sizeof(regions));
	return call_failed_with(rdmareg_region_create_batch(domain, attrs,
							    COUNT, regions),
				errnum, cause) &&
	       (rdmareg_last_details()->index == index ||
		complain("index %u is blamed, not %u",
			 rdmareg_last_details()->index, index)) &&
	       bytes_match(regions, none, sizeof(none)) && nothing_is_left();
}

#define EXPECT_FAILS_AT(index, errnum, cause)                        \
	EXPECT_TRUE(fails_at(self->pair.owner, attrs, index, errnum, \
			     RDMAREG_CAUSE_##cause))

static void count_call(void *calls)
{
	++*(int *)calls;
}

TEST_F(lender, each_region_has_its_own_key_rights_and_iova)
{
	struct rdmareg_region_attr attrs[COUNT];
	struct rdmareg_region *regions[COUNT];
	struct pair *pair = &self->pair;
	struct key keys[COUNT];

	describe(attrs, self->memory);
	attrs[1].access = ACCESS_READ;
	attrs[2].access |= RDMAREG_ACCESS_MW_BIND;
	attrs[3].flags = RDMAREG_REGION_CREATE_IOVA;
	attrs[3].iova = GIB;
	ASSERT_OK(rdmareg_region_create_batch(pair->owner, attrs, COUNT,
					      regions));
	EXPECT_EQ(SIZE, vm_pin());
	for (int i = 0; i < COUNT; i++) {
		keys[i] = key_of(regions[i]);
		EXPECT_EQ(attrs[i].addr, keys[i].memory);
		EXPECT_TRUE(peer_reads(pair, keys[i]));
		EXPECT_TRUE((i == 1 ? peer_cannot_write :
				      peer_writes)(pair, keys[i]));
	}
	EXPECT_EQ(GIB, keys[3].iova);

	ASSERT_OK(rdmareg_region_put_batch(regions, COUNT));
	EXPECT_TRUE(nothing_is_left());
	for (int i = 0; i < COUNT; i++)
		EXPECT_TRUE(peer_cannot_read(pair, keys[i]));
}

TEST_F(lender, a_bad_request_at_any_index_leaves_nothing)
{
	uint8_t *hole = buffer_reserve(PAGE);
	struct rdmareg_region_attr attrs[COUNT];
	int released = 0;

	ASSERT_EQ(0, mprotect(hole, PAGE, PROT_READ));
	for (int i = 0; i < COUNT; i++) {
		struct rdmareg_region_attr good;

		describe(attrs, self->memory);
		attrs[0].release = count_call;
		attrs[0].context = &released;
		attrs[1].access |= RDMAREG_ACCESS_MW_BIND;
		attrs[2].deadline_ms = HOUR_MS;
		good = attrs[i];

		attrs[i].access = RDMAREG_ACCESS_REMOTE_WRITE;
		EXPECT_FAILS_AT(i, EINVAL, NEEDS_LOCAL_WRITE);
		attrs[i] = good;
		attrs[i].flags = 1U << 31;
		EXPECT_FAILS_AT(i, EOPNOTSUPP, UNKNOWN_FLAG);
		attrs[i] = good;
		attrs[i].length = 0;
		EXPECT_FAILS_AT(i, EINVAL, ZERO_LENGTH);
		attrs[i] = good;
		attrs[i].addr = (void *)PAGE;
		EXPECT_FAILS_AT(i, EFAULT, NOT_MAPPED);
		attrs[i].addr = hole;
		EXPECT_FAILS_AT(i, EFAULT, NOT_WRITABLE);
		attrs[i] = good;
		attrs[i].conn = self->pair.peer_conn;
		EXPECT_FAILS_AT(i, EXDEV, OTHER_DOMAIN);
	}
	EXPECT_EQ(0, released);
}

TEST_F(lender, memlock_at_any_index_leaves_nothing)
{
	struct rdmareg_region_attr attrs[COUNT];
	struct rdmareg_region *regions[COUNT];

	describe(attrs, self->memory);
	attrs[1].access |= RDMAREG_ACCESS_MW_BIND;
	become_user(TEST_UID, SIZE);
	for (int i = 0; i < COUNT; i++) {
		limit_memlock(i * PAGE + 1);
		EXPECT_FAILS_AT(i, ENOMEM, MEMLOCK);
	}
	limit_memlock(SIZE);
	EXPECT_OK(rdmareg_region_create_batch(self->pair.owner, attrs, COUNT,
					      regions));
}

TEST_F_TIMEOUT(lender, it_holds_from_none_up_to_the_limit, 120)
{
	static struct rdmareg_region_attr attrs[RDMAREG_BATCH_MAX + 1];
	static struct rdmareg_region *regions[RDMAREG_BATCH_MAX + 1];
	struct rdmareg_domain *domain = self->pair.owner;
	const unsigned int max = RDMAREG_BATCH_MAX;

	EXPECT_OK(rdmareg_region_create_batch(domain, NULL, 0, NULL));
	EXPECT_OK(rdmareg_region_put_batch(NULL, 0));
	EXPECT_FAILS(rdmareg_region_create_batch(domain, NULL, 1, regions),
		     EINVAL, MISSING_ARGUMENT);
	for (size_t i = 0; i < ARRAY_SIZE(attrs); i++)
		attrs[i] = (struct rdmareg_region_attr){
			.size = sizeof(*attrs),
			.addr = self->memory + i * 8,
			.length = 8,
			.access = ACCESS_RW,
		};
	EXPECT_FAILS(rdmareg_region_create_batch(domain, attrs, max + 1,
						 regions),
		     EINVAL, BATCH_SIZE);
	ASSERT_OK(rdmareg_region_create_batch(domain, attrs, max, regions));
	EXPECT_FAILS(rdmareg_region_put_batch(regions, max + 1), EINVAL,
		     BATCH_SIZE);
	EXPECT_EQ(max * PAGE, vm_pin());
	EXPECT_TRUE(peer_writes(&self->pair, key_of(regions[max - 1])));
	EXPECT_OK(rdmareg_region_put_batch(regions, max));
	EXPECT_TRUE(nothing_is_left());
}

TEST_F(lender, putting_drops_one_reference_each_and_runs_callbacks)
{
	struct rdmareg_region *regions[COUNT + 3] = {}, *held;
	struct rdmareg_region_attr attrs[COUNT];
	int released[COUNT] = {};

	describe(attrs, self->memory);
	for (int i = 1; i < COUNT; i++) {
		attrs[i].release = count_call;
		attrs[i].context = &released[i];
	}
	attrs[1].access |= RDMAREG_ACCESS_MW_BIND;
	ASSERT_OK(rdmareg_region_create_batch(self->pair.owner, attrs, COUNT,
					      regions));
	held = rdmareg_region_get(regions[2]);
	regions[COUNT] = WINDOW(regions[1], 0, 8, ACCESS_READ);
	regions[COUNT + 2] = rdmareg_region_get(regions[0]);

	ASSERT_OK(rdmareg_region_put_batch(regions, ARRAY_SIZE(regions)));
	EXPECT_TRUE(bytes_match(released, (int[]){ 0, 1, 0, 1 },
				sizeof(released)));
	EXPECT_EQ(PAGE, vm_pin());
	EXPECT_TRUE(peer_writes(&self->pair, key_of(held)));
	EXPECT_OK(rdmareg_region_put_batch(&held, 1));
	EXPECT_EQ(1, released[2]);
	EXPECT_TRUE(nothing_is_left());
}

TEST_F(lender, regions_of_two_domains_are_not_put)
{
	struct rdmareg_region *regions[] = {
		LEND(ACCESS_RW),
		MADE(rdmareg_region_create(self->pair.peer, self->memory, 1,
					   0)),
	};

	EXPECT_FAILS(rdmareg_region_put_batch(regions, 2), EXDEV, OTHER_DOMAIN);
	EXPECT_EQ(1, rdmareg_last_details()->index);
	EXPECT_EQ(1, info_of(regions[0]).holders);
	EXPECT_TRUE(peer_writes(&self->pair, key_of(regions[0])));
}

static bool ioctl_fails_at(int fd, struct call *call, unsigned int index,
			   int errnum, int cause)
{
	return call_gave(call, call_make(fd, call), errnum, cause) &&
	       (call->err.index == index ||
		complain("index %u is blamed, not %u", call->err.index, index));
}

#define EXPECT_IOCTL_FAILS_AT(index, errnum, cause)          \
	EXPECT_TRUE(ioctl_fails_at(fd, &call, index, errnum, \
				   RDMAREG_CAUSE_##cause))

TEST_F(lender, an_element_that_the_ioctl_cannot_use_leaves_nothing)
{
	uint8_t *edge = buffer_reserve(2 * PAGE) + PAGE;
	int fd = raw_open();
	struct call call;

	call_init(&call, RDMAREG_IOC_REGION_CREATE_BATCH, raw_domain(fd));
	call.batch.elements.count = COUNT;
	for (int i = 0; i < COUNT; i++) {
		struct rdmareg_ioc_region *items =
			(struct rdmareg_ioc_region *)edge - i;

		ASSERT_EQ(0, mprotect(edge, PAGE, PROT_READ | PROT_WRITE));
		for (int j = 0; j < COUNT; j++)
			items[j] = (struct rdmareg_ioc_region){
				.addr = (uintptr_t)self->memory,
				.length = PAGE,
			};
		call.batch.elements.ptr = (uintptr_t)items;
		items[i].reserved = 1;
		EXPECT_IOCTL_FAILS_AT(i, EOPNOTSUPP, RESERVED);
		items[i].reserved = 0;
		items[i].flags = 1U << 31;
		EXPECT_IOCTL_FAILS_AT(i, EOPNOTSUPP, UNKNOWN_FLAG);
		items[i].flags = 0;
		ASSERT_EQ(0, mprotect(edge, PAGE, PROT_READ));
		EXPECT_IOCTL_FAILS_AT(i, EFAULT, BAD_POINTER);
		ASSERT_EQ(0, mprotect(edge, PAGE, PROT_NONE));
		EXPECT_IOCTL_FAILS_AT(i, EFAULT, BAD_POINTER);
		EXPECT_TRUE(nothing_is_left());
	}
	call.batch.elements.count = RDMAREG_BATCH_MAX + 1;
	EXPECT_IOCTL_FAILS_AT(0, EINVAL, BATCH_SIZE);
	call.batch.elements.count = 0;
	EXPECT_TRUE(call_works(fd, &call));
}

TEST_F(lender, a_bad_handle_at_any_index_destroys_none)
{
	int fd = raw_open();
	uint32_t domain = raw_domain(fd), handles[COUNT];
	struct call call;

	for (int i = 0; i < COUNT; i++)
		handles[i] = raw_region(fd, domain, self->memory, PAGE);
	call_init(&call, RDMAREG_IOC_REGION_DESTROY_BATCH, 0);
	call.batch.elements.ptr = (uintptr_t)handles;
	call.batch.elements.count = COUNT;
	for (int i = 0; i < COUNT; i++) {
		uint32_t good = handles[i];

		handles[i] = UNUSED_HANDLE;
		EXPECT_IOCTL_FAILS_AT(i, ENOENT, STALE_HANDLE);
		handles[i] = domain;
		EXPECT_IOCTL_FAILS_AT(i, EBADF, WRONG_TYPE);
		for (int earlier = 0; earlier < i; earlier++) {
			handles[i] = handles[earlier];
			EXPECT_IOCTL_FAILS_AT(i, EINVAL, REPEATED);
			EXPECT_EQ(handles[i], call.err.value);
		}
		handles[i] = good;
		EXPECT_EQ(SIZE, vm_pin());
	}
	call.batch.elements.count = UINT32_MAX;
	EXPECT_IOCTL_FAILS_AT(0, EINVAL, BATCH_SIZE);
	call.batch.elements.count = 0;
	EXPECT_TRUE(call_works(fd, &call));
	call.batch.elements.count = COUNT;
	EXPECT_TRUE(call_works(fd, &call));
	EXPECT_TRUE(nothing_is_left());
	EXPECT_IOCTL_FAILS_AT(0, ENOENT, STALE_HANDLE);
}

TEST_HARNESS_MAIN
