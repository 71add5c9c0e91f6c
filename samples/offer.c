// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A small consumer that offers one page to one peer at a time, with a new key
 * for each peer. Anyone who can reach the address may read and write that page.
 *
 *   insmod rdmareg_sample.ko device=rxe0 address=192.0.2.1 port=7471
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/inet.h>
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/rdmareg.h>

#include "offer.h"

static char *device_name;
module_param_named(device, device_name, charp, 0444);
MODULE_PARM_DESC(device, "The RDMA device (required)");
static char *address;
module_param(address, charp, 0444);
MODULE_PARM_DESC(address, "The IP address to listen on (required)");
static char *port = "7471";
module_param(port, charp, 0444);
MODULE_PARM_DESC(port, "The port to listen on (default 7471)");

static struct sockaddr_storage local;

/* These exist from offer_add() until offer_remove(). */
static struct rdmareg_domain *domain;
static struct rdmareg_listener *listener;
static struct task_struct *thread;
static struct page *page;

static void report(const char *what, const struct rdmareg_error *err)
{
	char text[160];

	pr_err_ratelimited("cannot %s: %s\n", what,
			   rdmareg_error_format(err, text, sizeof(text)));
}

/*
 * A peer can disconnect, or use a revoked key, before its device has
 * acknowledged the message. So a failure only means that the conn has ended,
 * and is not logged.
 */
static int send_message(struct rdmareg_conn *conn, const void *data, u32 length)
{
	struct rdmareg_op op = {
		.opcode = RDMAREG_OP_SEND,
		.data = data,
		.length = length,
	};
	struct rdmareg_completion done;
	int ret;

	ret = rdmareg_conn_submit(conn, &op, 1, NULL);
	if (!ret)
		ret = rdmareg_conn_reap(conn, &done, 1, 1, 10000, NULL);
	return ret < 0 ? ret : done.error;
}

/* Returns on a disconnect, an invalid message, or the device's removal. */
static void talk(struct rdmareg_conn *conn, struct rdmareg_region *region)
{
	struct offer offer = {
		.iova = cpu_to_be64(rdmareg_region_iova(region)),
		.length = cpu_to_be32(rdmareg_region_length(region)),
		.rkey = cpu_to_be32(rdmareg_region_rkey(region)),
	};
	char request[sizeof(OFFER_REVOKE)];
	int ret = send_message(conn, &offer, sizeof(offer));

	while (!ret) {
		ret = rdmareg_conn_receive(conn, request, sizeof(request), -1,
					   NULL);
		if (ret != sizeof(request) ||
		    memcmp(request, OFFER_REVOKE, ret))
			return;
		ret = rdmareg_region_revoke(region, NULL);
		if (!ret)
			ret = send_message(conn, OFFER_REVOKED,
					   sizeof(OFFER_REVOKED));
	}
}

/* Runs only once the key is revoked, so no peer can write to a freed page. */
static void release_page(void *context)
{
	put_page(context);
}

static void serve(struct rdmareg_conn *conn)
{
	struct rdmareg_region_attr attr = {
		.access = RDMAREG_ACCESS_LOCAL_WRITE |
			  RDMAREG_ACCESS_REMOTE_WRITE |
			  RDMAREG_ACCESS_REMOTE_READ,
		.qp = rdmareg_conn_qp(conn), /* only iWARP needs it */
		.release = release_page,
		.context = page,
	};
	struct rdmareg_region *region;
	struct rdmareg_error err;

	region = rdmareg_region_create(domain, page_address(page), PAGE_SIZE,
				       &attr, &err);
	if (IS_ERR(region)) {
		report("register the page", &err);
		return;
	}
	get_page(page);
	talk(conn, region);
	rdmareg_region_put(region);
}

static int accept_peers(void *unused)
{
	struct rdmareg_conn *conn;

	while (!kthread_should_stop()) {
		conn = rdmareg_conn_accept(domain, listener, NULL, -1, NULL);
		if (IS_ERR(conn)) {
			schedule_timeout_interruptible(HZ / 10);
			continue;
		}
		serve(conn);
		rdmareg_conn_destroy(conn);
	}
	return 0;
}

static int offer_add(struct rdmareg_client *client, struct ib_device *device)
{
	struct rdmareg_error err;
	int ret;

	/* After a rename, a second device can appear under the same name. */
	if (strcmp(dev_name(&device->dev), device_name) || READ_ONCE(page))
		return -ENODEV;

	page = alloc_page(GFP_KERNEL | __GFP_ZERO);
	if (!page)
		return -ENOMEM;
	strscpy(page_address(page), OFFER_GREETING, PAGE_SIZE);

	domain = rdmareg_domain_create(client, device, NULL, &err);
	if (IS_ERR(domain)) {
		report("make a domain", &err);
		ret = PTR_ERR(domain);
		goto put_page;
	}
	listener = rdmareg_listener_create((struct sockaddr *)&local, NULL,
					   &err);
	if (IS_ERR(listener)) {
		report("listen", &err);
		ret = PTR_ERR(listener);
		goto put_domain;
	}
	thread = kthread_run(accept_peers, NULL, KBUILD_MODNAME);
	if (IS_ERR(thread)) {
		ret = PTR_ERR(thread);
		goto destroy_listener;
	}
	return 0;

destroy_listener:
	rdmareg_listener_destroy(listener);
put_domain:
	rdmareg_domain_put(domain);
put_page:
	put_page(page);
	WRITE_ONCE(page, NULL);
	return ret;
}

static void offer_remove(struct rdmareg_client *client,
			 struct ib_device *device)
{
	/* By now, each of the thread's waits ends with -ENODEV. */
	kthread_stop(thread);
	rdmareg_listener_destroy(listener);
	rdmareg_domain_put(domain);
	put_page(page);
	WRITE_ONCE(page, NULL);
}

static struct rdmareg_client offer_client = {
	.name = KBUILD_MODNAME,
	.add = offer_add,
	.remove = offer_remove,
};

static int __init offer_init(void)
{
	if (!device_name || !address || !*address ||
	    inet_pton_with_scope(&init_net, AF_UNSPEC, address, port, &local)) {
		pr_err("give device=NAME address=IP [port=NUMBER]\n");
		return -EINVAL;
	}
	return rdmareg_client_register(&offer_client);
}
module_init(offer_init);

static void __exit offer_exit(void)
{
	rdmareg_client_unregister(&offer_client);
}
module_exit(offer_exit);

MODULE_DESCRIPTION("rdmareg sample: offers a page to a peer");
MODULE_LICENSE("Dual BSD/GPL");
