// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A driver that only holds things, for tools to show: a region with two
 * references and a loan of its MR, a pool that has grown, and a dgram.
 */
#include <linux/module.h>
#include <linux/rdmareg.h>
#include <linux/slab.h>

static void *buffer;
static struct ib_device *taken;
static struct rdmareg_region *region;
static struct rdmareg_pool *pool;
static struct rdmareg_dgram *dgram;

static void borrower_remove(struct rdmareg_client *client,
			    struct ib_device *device)
{
	if (!IS_ERR(dgram))
		rdmareg_dgram_destroy(dgram);
	if (!IS_ERR(pool))
		rdmareg_pool_destroy(pool);
	if (!IS_ERR(region)) {
		rdmareg_region_put_mr(region);
		rdmareg_region_put(region);
		rdmareg_region_put(region);
	}
	WRITE_ONCE(taken, NULL);
}

static int borrower_add(struct rdmareg_client *client, struct ib_device *device)
{
	struct rdmareg_region_attr region_attr = {
		.access = RDMAREG_ACCESS_REMOTE_READ,
	};
	struct rdmareg_pool_attr pool_attr = { .mrs = 2 };
	struct rdmareg_domain *domain;
	int ret;

	if (cmpxchg(&taken, NULL, device))
		return -EBUSY;
	domain = rdmareg_domain_create(client, device, NULL, NULL);
	if (IS_ERR(domain)) {
		WRITE_ONCE(taken, NULL);
		return PTR_ERR(domain);
	}
	region = rdmareg_region_create(domain, buffer, PAGE_SIZE, &region_attr,
				       NULL);
	if (!IS_ERR(region))
		WARN_ON(!rdmareg_region_get_mr(rdmareg_region_get(region)));
	pool = rdmareg_pool_create(domain, &pool_attr, NULL);
	dgram = rdmareg_dgram_create(domain, NULL, NULL);
	rdmareg_domain_put(domain);

	if (IS_ERR(region) || IS_ERR(pool) || IS_ERR(dgram))
		ret = -EIO;
	else
		ret = rdmareg_pool_grow(pool, 1, NULL);
	if (ret)
		borrower_remove(client, device);
	return ret;
}

static struct rdmareg_client borrower = {
	.name = KBUILD_MODNAME,
	.add = borrower_add,
	.remove = borrower_remove,
};

static int __init borrower_init(void)
{
	int ret;

	buffer = kzalloc(PAGE_SIZE, GFP_KERNEL);
	if (!buffer)
		return -ENOMEM;
	ret = rdmareg_client_register(&borrower);
	if (ret)
		kfree(buffer);
	return ret;
}
module_init(borrower_init);

static void __exit borrower_exit(void)
{
	rdmareg_client_unregister(&borrower);
	kfree(buffer);
}
module_exit(borrower_exit);

MODULE_DESCRIPTION("rdmareg objects for tests to look at");
MODULE_LICENSE("Dual BSD/GPL");
