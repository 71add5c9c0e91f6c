// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A module that knows only the installed files. It connects to itself and reads
 * one buffer into another through a key; it loads only if they are then equal.
 */
#undef pr_fmt /* OFED's forced header has defined it */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/inet.h>
#include <linux/module.h>
#include <linux/random.h>
#include <linux/rdmareg.h>

#define LENGTH 4096
#define WAIT_MS 60000

static char *address = "";
module_param(address, charp, 0444);
MODULE_PARM_DESC(address, "The IP address of the first RDMA device");

static struct sockaddr_storage local;
static struct rdmareg_domain *domain;
static struct rdmareg_listener *listener;
static struct rdmareg_conn *accepted;

static void accept_peer(struct work_struct *work)
{
	accepted = rdmareg_conn_accept(domain, listener, NULL, WAIT_MS, NULL);
}

static DECLARE_WORK(accept_work, accept_peer);

static int read_region(struct rdmareg_conn *conn, struct rdmareg_region *to,
		       struct rdmareg_region *from)
{
	struct rdmareg_op op = {
		.opcode = RDMAREG_OP_READ,
		.length = LENGTH,
		.region = to,
		.remote_addr = rdmareg_region_iova(from),
		.rkey = rdmareg_region_rkey(from),
	};
	struct rdmareg_completion done;
	int ret;

	ret = rdmareg_conn_submit(conn, &op, 1, NULL);
	if (!ret)
		ret = rdmareg_conn_reap(conn, &done, 1, 1, WAIT_MS, NULL);
	return ret < 0 ? ret : done.error;
}

static int copy_through_key(struct rdmareg_conn *conn, u8 *dst, u8 *src)
{
	struct rdmareg_region_attr attr = {};
	struct rdmareg_region *from, *to;
	int ret;

	attr.access = RDMAREG_ACCESS_REMOTE_READ;
	from = rdmareg_region_create(domain, src, LENGTH, &attr, NULL);
	if (IS_ERR(from))
		return PTR_ERR(from);
	attr.access = RDMAREG_ACCESS_LOCAL_WRITE;
	to = rdmareg_region_create(domain, dst, LENGTH, &attr, NULL);
	ret = PTR_ERR_OR_ZERO(to);
	if (!ret) {
		ret = read_region(conn, to, from);
		rdmareg_region_put(to);
	}
	rdmareg_region_put(from);
	return ret;
}

static int connect_and_copy(u8 *dst, u8 *src)
{
	struct sockaddr *where = (struct sockaddr *)&local;
	struct rdmareg_conn *conn;
	int ret;

	listener = rdmareg_listener_create(where, NULL, NULL);
	if (IS_ERR(listener))
		return PTR_ERR(listener);
	queue_work(system_long_wq, &accept_work);
	conn = rdmareg_conn_connect(domain, where, NULL, WAIT_MS, NULL);
	flush_work(&accept_work);
	ret = PTR_ERR_OR_ZERO(conn);
	if (!ret) {
		ret = copy_through_key(conn, dst, src);
		rdmareg_conn_destroy(conn);
	}
	if (!IS_ERR(accepted))
		rdmareg_conn_destroy(accepted);
	rdmareg_listener_destroy(listener);
	return ret;
}

static int foreign_add(struct rdmareg_client *client, struct ib_device *device)
{
	if (domain)
		return -EBUSY;
	domain = rdmareg_domain_create(client, device, NULL, NULL);
	return PTR_ERR_OR_ZERO(domain);
}

static void foreign_remove(struct rdmareg_client *client,
			   struct ib_device *device)
{
	rdmareg_domain_put(domain);
}

static struct rdmareg_client foreign_client = {
	.name = KBUILD_MODNAME,
	.add = foreign_add,
	.remove = foreign_remove,
};

static int __init foreign_init(void)
{
	u8 *buf;
	int ret;

	ret = inet_pton_with_scope(&init_net, AF_INET, address, "7472", &local);
	if (ret)
		return ret;
	buf = kzalloc(2 * LENGTH, GFP_KERNEL);
	if (!buf)
		return -ENOMEM;
	get_random_bytes(buf, LENGTH);

	ret = rdmareg_client_register(&foreign_client);
	if (!ret) {
		ret = -ENODEV;
		if (!IS_ERR_OR_NULL(domain))
			ret = connect_and_copy(buf + LENGTH, buf);
		rdmareg_client_unregister(&foreign_client);
	}
	if (!ret && memcmp(buf, buf + LENGTH, LENGTH))
		ret = -EBADMSG;
	if (!ret)
		pr_info("%d bytes read and compared\n", LENGTH);
	kfree(buf);
	return ret;
}
module_init(foreign_init);

static void __exit foreign_exit(void)
{
}
module_exit(foreign_exit);

MODULE_DESCRIPTION("Tests rdmareg's installed header and symbol versions");
MODULE_LICENSE("Dual BSD/GPL");
