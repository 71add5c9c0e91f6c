// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The public calls on reliable connections. endpoint.c and queue.c own the
 * state.
 */
#include <inttypes.h>

#include "endpoint.h"

static struct rr_endpoint *ep_of(struct rdmareg_conn *conn)
{
	return conn ? &conn->ep : NULL;
}

static int copy_attr(struct rdmareg_endpoint_attr *copy,
		     const struct rdmareg_endpoint_attr *attr, bool connecting)
{
	int ret = rr_endpoint_attr(copy, attr);

	if (!ret && (copy->port || copy->qkey || (copy->src && !connecting)))
		return rr_fail(RDMAREG_CAUSE_RESERVED, 0, 0);
	return ret;
}

struct rdmareg_conn *
rdmareg_conn_connect(struct rdmareg_domain *domain, const struct sockaddr *dst,
		     const struct rdmareg_endpoint_attr *attr, int timeout_ms)
{
	struct rdmareg_ioc_connect cmd = { .timeout_ms = timeout_ms };
	struct rdmareg_endpoint_attr copy;
	struct rdmareg_conn *conn = NULL;

	if (!dst) {
		rr_missing("dst");
	} else if (!copy_attr(&copy, attr, true) &&
		   !rr_copy_sockaddr(&cmd.dst, dst) &&
		   !rr_copy_sockaddr(&cmd.src, copy.src)) {
		cmd.queue = copy.queue;
		conn = rr_endpoint_create(domain, RDMAREG_IOC_CONNECT, &cmd.hdr,
					  sizeof(cmd), &cmd.out_handle,
					  copy.context);
	}
	if (!conn)
		rr_cannot("connect to %s on %s", rr_sockaddr_text(dst).s,
			  rr_device(domain));
	return conn;
}

struct rdmareg_conn *
rdmareg_conn_accept(struct rdmareg_domain *domain,
		    struct rdmareg_listener *listener,
		    const struct rdmareg_endpoint_attr *attr, int timeout_ms)
{
	struct rdmareg_ioc_accept cmd = { .timeout_ms = timeout_ms };
	struct rdmareg_endpoint_attr copy;
	struct rdmareg_conn *conn = NULL;

	if (!listener) {
		rr_missing("listener");
	} else if (!copy_attr(&copy, attr, false)) {
		cmd.queue = copy.queue;
		cmd.listener_fd = listener->fd;
		cmd.listener = listener->handle;
		conn = rr_endpoint_create(domain, RDMAREG_IOC_ACCEPT, &cmd.hdr,
					  sizeof(cmd), &cmd.out_handle,
					  copy.context);
	}
	if (!conn)
		rr_cannot("accept a connection on %s", rr_device(domain));
	return conn;
}

int rdmareg_conn_shutdown(struct rdmareg_conn *conn)
{
	return rr_endpoint_shutdown(ep_of(conn), "conn");
}

void rdmareg_conn_close(struct rdmareg_conn *conn)
{
	rr_endpoint_close(ep_of(conn));
}

int rdmareg_conn_query(struct rdmareg_conn *conn,
		       struct rdmareg_endpoint_info *info, size_t size)
{
	return rr_endpoint_query(ep_of(conn), "conn", info, size);
}

int rdmareg_conn_submit(struct rdmareg_conn *conn, const struct rdmareg_op *ops,
			unsigned int count)
{
	return rr_endpoint_submit(ep_of(conn), "conn", ops, count);
}

int rdmareg_conn_reap(struct rdmareg_conn *conn,
		      struct rdmareg_completion *completions, unsigned int min,
		      unsigned int max, int timeout_ms)
{
	return rr_endpoint_reap(ep_of(conn), "conn", completions, min, max,
				timeout_ms);
}

/* Runs one RDMA read, write or atomic, and waits for it. */
static int one_sided(struct rdmareg_conn *conn, const char *verb,
		     struct rdmareg_op *op, size_t length, uint64_t *old,
		     int timeout_ms)
{
	if ((!op->region || !rr_op_set_length(op, length)) &&
	    !rr_queue_run(ep_of(conn), op, old, timeout_ms))
		return 0;
	return rr_cannot("%s %zu bytes at the peer's 0x%" PRIx64
			 " with key 0x%x on %s",
			 verb, length, op->remote_addr, op->rkey,
			 rr_device_of(ep_of(conn)));
}

int rdmareg_conn_read(struct rdmareg_conn *conn, struct rdmareg_region *region,
		      size_t offset, size_t length, uint64_t remote_addr,
		      uint32_t rkey, int timeout_ms)
{
	struct rdmareg_op op = {
		.opcode = RDMAREG_OP_READ,
		.region = region,
		.offset = offset,
		.remote_addr = remote_addr,
		.rkey = rkey,
	};

	return one_sided(conn, "read", &op, length, NULL, timeout_ms);
}

int rdmareg_conn_write(struct rdmareg_conn *conn, struct rdmareg_region *region,
		       size_t offset, size_t length, uint64_t remote_addr,
		       uint32_t rkey, int timeout_ms)
{
	struct rdmareg_op op = {
		.opcode = RDMAREG_OP_WRITE,
		.region = region,
		.offset = offset,
		.remote_addr = remote_addr,
		.rkey = rkey,
	};

	return one_sided(conn, "write", &op, length, NULL, timeout_ms);
}

int rdmareg_conn_fetch_add(struct rdmareg_conn *conn, uint64_t remote_addr,
			   uint32_t rkey, uint64_t add, uint64_t *old,
			   int timeout_ms)
{
	struct rdmareg_op op = {
		.opcode = RDMAREG_OP_FETCH_ADD,
		.remote_addr = remote_addr,
		.rkey = rkey,
		.operand = add,
	};

	return one_sided(conn, "add to", &op, sizeof(add), old, timeout_ms);
}

int rdmareg_conn_compare_swap(struct rdmareg_conn *conn, uint64_t remote_addr,
			      uint32_t rkey, uint64_t compare, uint64_t swap,
			      uint64_t *old, int timeout_ms)
{
	struct rdmareg_op op = {
		.opcode = RDMAREG_OP_COMPARE_SWAP,
		.remote_addr = remote_addr,
		.rkey = rkey,
		.operand = compare,
		.swap = swap,
	};

	return one_sided(conn, "compare and swap", &op, sizeof(swap), old,
			 timeout_ms);
}

int rdmareg_conn_send(struct rdmareg_conn *conn, const void *data,
		      size_t length, int timeout_ms)
{
	struct rdmareg_op op = { .opcode = RDMAREG_OP_SEND, .data = data };

	if (rr_op_set_length(&op, length) ||
	    rr_queue_run(ep_of(conn), &op, NULL, timeout_ms))
		return rr_cannot("send %zu bytes through a conn on %s", length,
				 rr_device_of(ep_of(conn)));
	return 0;
}

int rdmareg_conn_receive(struct rdmareg_conn *conn, void *buf, size_t size,
			 int timeout_ms)
{
	return rr_endpoint_receive(ep_of(conn), "conn", buf, size, NULL,
				   timeout_ms);
}

int rdmareg_conn_receive_immediate(struct rdmareg_conn *conn, void *buf,
				   size_t size,
				   struct rdmareg_immediate *immediate,
				   int timeout_ms)
{
	struct rdmareg_sender sender = {};
	int ret = rr_endpoint_receive(ep_of(conn), "conn", buf, size, &sender,
				      timeout_ms);

	if (ret >= 0 && immediate)
		*immediate = sender.immediate;
	return ret;
}
