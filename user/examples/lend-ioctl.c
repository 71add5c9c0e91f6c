// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Let borrow.c read a buffer, with ioctls alone and no library. */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>

#include <linux/rdmareg.h>

#define WAIT_MS 10000

static struct rdmareg_error why;
static int fd;

/* Fills in the header that starts every ioctl struct, and makes the call. */
static void call(unsigned long request, struct rdmareg_ioc *hdr, __u32 size,
		 __u32 handle)
{
	hdr->size = size;
	hdr->error = (uintptr_t)&why;
	hdr->handle = handle;
	if (ioctl(fd, request, hdr))
		err(1, "cause %u, value %llu, limit %llu", why.cause, why.value,
		    why.limit);
}

static __u32 register_buffer(__u32 domain, const void *buf, size_t length)
{
	struct rdmareg_ioc_region_create cmd = {
		.addr = (uintptr_t)buf,
		.length = length,
		.access = RDMAREG_ACCESS_REMOTE_READ,
	};

	call(RDMAREG_IOC_REGION_CREATE, &cmd.hdr, sizeof(cmd), domain);
	return cmd.out_handle;
}

static void send_token(__u32 conn, __u32 region)
{
	unsigned char wire[RDMAREG_TOKEN_SIZE];
	struct rdmareg_ioc_query query = {
		.info = { (uintptr_t)wire, 1, sizeof(wire) },
	};
	struct rdmareg_ioc_op op = {
		.opcode = RDMAREG_OP_SEND,
		.data = (uintptr_t)wire,
		.length = sizeof(wire),
	};
	struct rdmareg_ioc_submit submit = {
		.ops = { (uintptr_t)&op, 1, sizeof(op) },
	};

	call(RDMAREG_IOC_QUERY_TOKEN, &query.hdr, sizeof(query), region);
	call(RDMAREG_IOC_SUBMIT, &submit.hdr, sizeof(submit), conn);
}

/* The peer sends nothing, so the receive returns when the peer disconnects. */
static void wait_for_the_end(__u32 conn)
{
	struct rdmareg_ioc_receive cmd = {
		.hdr = { .size = sizeof(cmd),
			 .error = (uintptr_t)&why,
			 .handle = conn },
		.timeout_ms = WAIT_MS,
	};

	if (!ioctl(fd, RDMAREG_IOC_RECEIVE, &cmd) ||
	    why.cause != RDMAREG_CAUSE_ENDED)
		errx(1, "the peer did not leave");
}

int main(int argc, char **argv)
{
	struct rdmareg_ioc_connect conn = { .timeout_ms = WAIT_MS };
	struct sockaddr_in ip = { .sin_family = AF_INET };
	struct rdmareg_ioc_domain_create domain = {};
	static char buf[32] = "hello by ioctl";
	__u32 region;

	if (argc != 2 || inet_pton(AF_INET, argv[1], &ip.sin_addr) != 1)
		errx(2, "give the IPv4 address at which borrow listens");
	ip.sin_port = htons(7471);
	memcpy(&conn.dst, &ip, sizeof(ip));
	fd = open(RDMAREG_DEVICE_PATH, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		err(1, "cannot open %s", RDMAREG_DEVICE_PATH);

	call(RDMAREG_IOC_DOMAIN_CREATE, &domain.hdr, sizeof(domain), 0);
	region = register_buffer(domain.out_handle, buf, strlen(buf));
	call(RDMAREG_IOC_CONNECT, &conn.hdr, sizeof(conn), domain.out_handle);
	send_token(conn.out_handle, region);
	wait_for_the_end(conn.out_handle);
	return 0;
}
