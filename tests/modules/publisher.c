// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A driver that only publishes the attach point "test", on one device. It does
 * not withdraw that when the device goes, so that tests see the core do it.
 */
#include <linux/module.h>
#include <linux/rdmareg.h>

static struct rdmareg_attach_point *point;

static int publisher_add(struct rdmareg_client *client,
			 struct ib_device *device)
{
	struct rdmareg_span_attr attr = {
		.access = RDMAREG_ACCESS_LOCAL_WRITE |
			  RDMAREG_ACCESS_REMOTE_READ |
			  RDMAREG_ACCESS_REMOTE_WRITE,
	};
	struct rdmareg_attach_point *fresh;
	struct rdmareg_domain *domain;

	domain = rdmareg_domain_create(client, device, NULL, NULL);
	if (IS_ERR(domain))
		return PTR_ERR(domain);
	fresh = rdmareg_publish(domain, "test", &attr, NULL);
	rdmareg_domain_put(domain);
	if (IS_ERR(fresh))
		return PTR_ERR(fresh);
	rdmareg_unpublish(xchg(&point, fresh));
	return 0;
}

static struct rdmareg_client publisher = {
	.name = KBUILD_MODNAME,
	.add = publisher_add,
};

static int __init publisher_init(void)
{
	return rdmareg_client_register(&publisher);
}
module_init(publisher_init);

static void __exit publisher_exit(void)
{
	rdmareg_unpublish(xchg(&point, NULL));
	rdmareg_client_unregister(&publisher);
	rdmareg_unpublish(point);
}
module_exit(publisher_exit);

MODULE_DESCRIPTION("An rdmareg attach point for tests");
MODULE_LICENSE("Dual BSD/GPL");
