// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The example driver of the manual. On each device it connects to
 * user/examples/borrow.c, which may read a greeting until it disconnects.
 *
 *   insmod rdmareg_example.ko peer=192.0.2.1
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/inet.h>
#include <linux/module.h>
#include <linux/rdmareg.h>
#include <linux/slab.h>
#include <linux/xarray.h>

#define PORT "7471"
#define WAIT_MS 10000

static char *peer;
module_param(peer, charp, 0444);
MODULE_PARM_DESC(peer, "The IP address at which borrow listens (required)");

static struct sockaddr_storage peer_address;

struct greeter {
	struct rdmareg_domain *domain;
	struct work_struct work;
};

/* Indexed by ib_device.index. */
static DEFINE_XARRAY(greeters);

/* Sends the region's token, and returns once the peer has disconnected. */
static int send_token_and_wait(struct rdmareg_conn *conn,
			       struct rdmareg_region *region,
			       struct rdmareg_error *err)
{
	u8 wire[RDMAREG_TOKEN_SIZE];
	struct rdmareg_op op = {
		.opcode = RDMAREG_OP_SEND,
		.data = wire,
		.length = sizeof(wire),
	};
	struct rdmareg_token token;
	int ret;

	ret = rdmareg_region_token(region, &token, err);
	if (!ret)
		ret = rdmareg_token_encode(&token, wire, sizeof(wire), err);
	if (!ret)
		ret = rdmareg_conn_submit(conn, &op, 1, err);
	if (!ret)
		ret = rdmareg_conn_receive(conn, wire, sizeof(wire), -1, err);
	return ret == -ENOTCONN ? 0 : ret;
}

static void free_buffer(void *buf)
{
	kfree(buf);
}

/* Takes @buf over. */
static int lend(struct rdmareg_domain *domain, struct rdmareg_conn *conn,
		void *buf, size_t length, struct rdmareg_error *err)
{
	struct rdmareg_region_attr attr = {
		.access = RDMAREG_ACCESS_REMOTE_READ,
		.release = free_buffer, /* runs once the key is revoked */
		.context = buf,
	};
	struct rdmareg_region *region;
	int ret;

	region = rdmareg_region_create(domain, buf, length, &attr, err);
	if (IS_ERR(region)) {
		kfree(buf);
		return PTR_ERR(region);
	}
	ret = send_token_and_wait(conn, region, err);
	rdmareg_region_put(region); /* the peer is now refused */
	return ret;
}

static void greet(struct work_struct *work)
{
	struct greeter *greeter = container_of(work, struct greeter, work);
	struct rdmareg_error err = { .cause = RDMAREG_CAUSE_NO_MEMORY };
	static const char greeting[] = "hello from a driver";
	struct rdmareg_conn *conn;
	int ret = -ENOMEM;
	char text[160];
	char *buf;

	conn = rdmareg_conn_connect(greeter->domain,
				    (struct sockaddr *)&peer_address, NULL,
				    WAIT_MS, &err);
	if (!IS_ERR(conn)) {
		buf = kstrdup(greeting, GFP_KERNEL);
		if (buf)
			ret = lend(greeter->domain, conn, buf, strlen(buf),
				   &err);
		rdmareg_conn_destroy(conn);
	}
	if (ret < 0)
		pr_info("%s\n", rdmareg_error_format(&err, text, sizeof(text)));
}

static int greet_add(struct rdmareg_client *client, struct ib_device *device)
{
	struct greeter *greeter = kzalloc(sizeof(*greeter), GFP_KERNEL);
	int ret;

	if (!greeter)
		return -ENOMEM;
	greeter->domain = rdmareg_domain_create(client, device, NULL, NULL);
	ret = PTR_ERR_OR_ZERO(greeter->domain);
	if (ret)
		goto free;
	ret = xa_insert(&greeters, device->index, greeter, GFP_KERNEL);
	if (ret)
		goto put_domain;
	INIT_WORK(&greeter->work, greet);
	queue_work(system_long_wq, &greeter->work);
	return 0;

put_domain:
	rdmareg_domain_put(greeter->domain);
free:
	kfree(greeter);
	return ret;
}

static void greet_remove(struct rdmareg_client *client,
			 struct ib_device *device)
{
	struct greeter *greeter = xa_erase(&greeters, device->index);

	/* By now, each wait in the domain ends with -ENODEV. */
	cancel_work_sync(&greeter->work);
	rdmareg_domain_put(greeter->domain);
	kfree(greeter);
}

static struct rdmareg_client greet_client = {
	.name = KBUILD_MODNAME,
	.add = greet_add,
	.remove = greet_remove,
};

static int __init greet_init(void)
{
	if (!peer || !*peer ||
	    inet_pton_with_scope(&init_net, AF_UNSPEC, peer, PORT,
				 &peer_address)) {
		pr_err("give peer=IP\n");
		return -EINVAL;
	}
	return rdmareg_client_register(&greet_client);
}
module_init(greet_init);

static void __exit greet_exit(void)
{
	rdmareg_client_unregister(&greet_client);
}
module_exit(greet_exit);

MODULE_DESCRIPTION("The driver in rdmareg's manual");
MODULE_LICENSE("Dual BSD/GPL");
