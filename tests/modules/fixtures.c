// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/delay.h>
#include <linux/inet.h>
#include <linux/mman.h>
#include <linux/module.h>
#include <linux/prandom.h>
#include <linux/vmalloc.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "fixtures.h"

static char *device_name = "";
module_param_named(device, device_name, charp, 0444);
MODULE_PARM_DESC(device, "The RoCE device to test on");
static char *ip = "";
module_param(ip, charp, 0444);
MODULE_PARM_DESC(ip, "Its IPv4 address");
static char *ip6 = "";
module_param(ip6, charp, 0444);
MODULE_PARM_DESC(ip6, "Its IPv6 address");

void assert_failure(struct ktest *t, const char *where, long ret,
		    void (*drop)(void *object), struct rdmareg_error *err,
		    int errnum, u32 cause)
{
	char text[160];

	if (drop && !IS_ERR_VALUE(ret))
		drop((void *)ret);
	ktest_assert(t, IS_ERR_VALUE(ret), where, "the call succeeded");
	ktest_assert(t, ret == -errnum && err->cause == cause, where,
		     "got %pe with cause %u (%s), not %pe with cause %u",
		     ERR_PTR(ret), err->cause,
		     rdmareg_error_format(err, text, sizeof(text)),
		     ERR_PTR(-errnum), cause);
	/* Clear the error, so that the next failure must store its own. */
	err->cause = RDMAREG_CAUSE_NONE;
}

static int client_add(struct rdmareg_client *base, struct ib_device *device)
{
	struct test_client *client = container_of(base, typeof(*client),
						  client);

	if (strcmp(dev_name(&device->dev), device_name))
		return -ENODEV;
	client->device = device;
	client->adds++;
	return client->on_add ? client->on_add(client) : 0;
}

static void client_remove(struct rdmareg_client *base, struct ib_device *device)
{
	struct test_client *client = container_of(base, typeof(*client),
						  client);

	if (client->on_remove)
		client->on_remove(client);
	client->removes++;
	complete(&client->removing);
}

struct test_client *client_new(struct ktest *t)
{
	struct test_client *client = ktest_alloc(t, sizeof(*client));

	client->client.name = KBUILD_MODNAME;
	client->client.add = client_add;
	client->client.remove = client_remove;
	init_completion(&client->removing);
	return client;
}

static void client_unregister(void *arg)
{
	struct test_client *client = arg;

	rdmareg_client_unregister(&client->client);
}

struct test_client *client_register(struct ktest *t, struct test_client *client)
{
	ASSERT_EQ(rdmareg_client_register(&client->client), 0);
	return ktest_defer(t, client_unregister, client);
}

struct rdmareg_domain *domain_of(struct ktest *t, struct test_client *client)
{
	ASSERT_PTR(client->device);
	return KEEP(domain, rdmareg_domain_create(&client->client,
						  client->device, NULL, NULL));
}

struct rdmareg_domain *domain_new(struct ktest *t)
{
	return domain_of(t, client_register(t, client_new(t)));
}

#define DEFINE_KEEP(type, verb)                                           \
	void drop_##type(void *object)                                    \
	{                                                                 \
		rdmareg_##type##_##verb(object);                          \
	}                                                                 \
	struct rdmareg_##type *keep_##type(struct ktest *t, void *object) \
	{                                                                 \
		return ktest_defer(t, drop_##type, object);               \
	}

DEFINE_KEEP(domain, put)
DEFINE_KEEP(region, put)
DEFINE_KEEP(arena, put)
DEFINE_KEEP(address, put)
DEFINE_KEEP(listener, destroy)
DEFINE_KEEP(conn, destroy)
DEFINE_KEEP(dgram, destroy)

void drop_span(void *object)
{
	rdmareg_span_remove(object);
}

void drop_attach_point(void *object)
{
	rdmareg_unpublish(object);
}

void put_mr(void *region)
{
	rdmareg_region_put_mr(region);
}

long revoke_job(void *region)
{
	return rdmareg_region_revoke(region, NULL);
}

void fill_pattern(void *buf, size_t length)
{
	static u64 seed;
	struct rnd_state state;

	prandom_seed_state(&state, ++seed);
	prandom_bytes_state(&state, buf, length);
}

void *copy_of(struct ktest *t, const void *buf, size_t length)
{
	return memcpy(ktest_alloc(t, length), buf, length);
}

static struct memory *memory_of(struct ktest *t, void *bytes, size_t size)
{
	struct memory *mem = ktest_alloc(t, sizeof(*mem));

	mem->bytes = bytes;
	mem->size = size;
	fill_pattern(bytes, size);
	return mem;
}

struct memory *memory_kmalloc(struct ktest *t, size_t size)
{
	return memory_of(t, ktest_alloc(t, size), size);
}

static void free_vmalloc(void *bytes)
{
	vfree(bytes);
}

struct memory *memory_vmalloc(struct ktest *t, size_t size)
{
	void *bytes = ASSERT_PTR(vmalloc(size));

	return memory_of(t, ktest_defer(t, free_vmalloc, bytes), size);
}

static void unmap_pages(void *bytes)
{
	vunmap(bytes);
}

static struct memory *memory_of_pages(struct ktest *t, struct page **pages,
				      unsigned int npages)
{
	void *bytes = ASSERT_PTR(vmap(pages, npages, VM_MAP, PAGE_KERNEL));
	struct memory *mem;

	ktest_defer(t, unmap_pages, bytes);
	mem = memory_of(t, bytes, npages * PAGE_SIZE);
	mem->pages = pages;
	return mem;
}

static void drop_page(void *page)
{
	put_page(page);
}

struct memory *memory_pages(struct ktest *t, unsigned int runs,
			    unsigned int order)
{
	unsigned int i, per_run = 1 << order, npages = runs * per_run;
	struct page **pages = ktest_alloc(t, npages * sizeof(*pages));

	for (i = 0; i < npages; i++) {
		if (i % per_run) {
			pages[i] = pfn_to_page(page_to_pfn(pages[i - 1]) + 1);
			continue;
		}
		/* The unused second half keeps the runs apart. */
		pages[i] = ASSERT_PTR(alloc_pages(GFP_KERNEL | __GFP_COMP,
						  order + 1));
		ktest_defer(t, drop_page, pages[i]);
	}
	return memory_of_pages(t, pages, npages);
}

/* Nothing unmaps this memory: the program runs one case and exits. */
struct memory *memory_user(struct ktest *t, unsigned int npages)
{
	struct page **pages = ktest_alloc(t, npages * sizeof(*pages));
	struct memory *mem;
	unsigned long addr;
	int i, got;

	addr = vm_mmap(NULL, 0, npages * PAGE_SIZE, PROT_READ | PROT_WRITE,
		       MAP_PRIVATE | MAP_ANONYMOUS, 0);
	ASSERT(!IS_ERR_VALUE(addr));
	got = get_user_pages_fast(addr, npages, FOLL_WRITE, pages);
	for (i = 0; i < got; i++)
		ktest_defer(t, drop_page, pages[i]);
	ASSERT_EQ(got, npages);
	mem = memory_of_pages(t, pages, npages);
	mem->user = (void __user *)addr;
	return mem;
}

struct rdmareg_region *region_over(struct ktest *t,
				   struct rdmareg_domain *domain,
				   struct memory *mem, unsigned int access)
{
	if (mem->user)
		return KEEP(region,
			    rdmareg_region_create_user(domain, mem->user,
						       mem->size,
						       RIGHTS(access), NULL));
	return KEEP(region, rdmareg_region_create(domain, mem->bytes, mem->size,
						  RIGHTS(access), NULL));
}

struct sockaddr *local_ip(struct ktest *t, int family)
{
	struct sockaddr_storage *addr = ktest_alloc(t, sizeof(*addr));

	ASSERT_EQ(inet_pton_with_scope(&init_net, family,
				       family == AF_INET ? ip : ip6, NULL,
				       addr),
		  0);
	return (struct sockaddr *)addr;
}

static void drop_gid(void *attr)
{
	rdma_put_gid_attr(attr);
}

const struct ib_gid_attr *local_gid(struct ktest *t, struct ib_device *device,
				    int family)
{
	unsigned long end = jiffies + msecs_to_jiffies(KTEST_PATIENCE_MS);
	const struct ib_gid_attr *attr;
	union ib_gid gid;

	rdma_ip2gid(local_ip(t, family), &gid);
	/* A worker fills the table, some time after the link comes up. */
	for (;;) {
		attr = rdma_find_gid_by_port(device, &gid,
					     IB_GID_TYPE_ROCE_UDP_ENCAP, 1,
					     NULL);
		if (!IS_ERR(attr) || time_after(jiffies, end))
			break;
		msleep(20);
	}
	return ktest_defer(t, drop_gid, ASSERT_PTR((void *)attr));
}

struct rdmareg_listener *listener_new(struct ktest *t,
				      const struct rdmareg_listener_attr *attr)
{
	return KEEP(listener,
		    rdmareg_listener_create(local_ip(t, AF_INET), attr, NULL));
}
