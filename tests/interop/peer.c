// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * peer IP: a plain libibverbs and librdmacm program, on the device that has the
 * local address IP. It talks to that address only.
 *
 * It reads one command a line and answers each with one line: "ok" and the
 * results, "failed" and the completion's status as a number and as text, or
 * "fatal" and a reason, after which it exits. BYTES and HEADER are hexadecimal.
 * OFFSET is in its own 64 KiB of registered memory.
 * "immediate" gives the next write, send or send-to that immediate data.
 *
 *	key						ok ADDR RKEY
 *	store OFFSET BYTES				ok
 *	show OFFSET LENGTH				ok BYTES
 *
 *	listen						ok PORT
 *	accept						ok
 *	connect PORT					ok
 *	read ADDR RKEY OFFSET LENGTH			ok
 *	write ADDR RKEY OFFSET LENGTH			ok
 *	fetch-add ADDR RKEY ADD				ok OLD
 *	compare-swap ADDR RKEY COMPARE SWAP		ok OLD
 *	send BYTES					ok
 *	receive						ok BYTES
 *	immediate VALUE					ok
 *
 *	dgram QKEY					ok QPN
 *	send-to QPN QKEY TRAFFIC-CLASS BYTES		ok
 *	receive-from					ok QPN HEADER BYTES
 */
#include <errno.h>
#include <inttypes.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include <rdma/rdma_cma.h>

#include "lib/queue.h"
#include "lib/text.h"

#define RESOLVE_MS 5000

static struct rdma_event_channel *channel;
/* The ID that is bound to IP. It later listens or connects. */
static struct rdma_cm_id *bound;
static struct ibv_pd *pd;

static uint8_t memory[65536] __attribute__((aligned(4096)));
static struct ibv_mr *memory_mr;
static struct queue conn, dgram;
static bool has_immediate;
static __be32 immediate;

static struct rdma_conn_param conn_param = {
	.responder_resources = 1,
	.initiator_depth = 1,
	.retry_count = 7,
	.rnr_retry_count = 7,
};

/* Starts the answer. */
static bool answer(enum ibv_wc_status status)
{
	if (status == IBV_WC_SUCCESS)
		fputs("ok", stdout);
	else
		printf("failed %d %s", status, ibv_wc_status_str(status));
	return status == IBV_WC_SUCCESS;
}

static uint8_t *next_range(size_t *length)
{
	size_t offset = next_number(sizeof(memory));

	*length = next_number(sizeof(memory) - offset);
	return memory + offset;
}

static void do_key(void)
{
	printf("ok %" PRIuPTR " %" PRIu32, (uintptr_t)memory, memory_mr->rkey);
}

static void do_store(void)
{
	size_t offset = next_number(sizeof(memory));

	next_bytes(memory + offset, sizeof(memory) - offset);
	fputs("ok", stdout);
}

static void do_show(void)
{
	size_t length;
	const uint8_t *start = next_range(&length);

	fputs("ok", stdout);
	print_bytes(start, length);
}

static struct rdma_cm_id *expect_event(enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	must(!rdma_get_cm_event(channel, &event), "rdma_get_cm_event");
	if (event->event != type)
		die("expected %s, got %s with status %d", rdma_event_str(type),
		    rdma_event_str(event->event), event->status);
	id = event->id;
	rdma_ack_cm_event(event);
	return id;
}

static void create_conn(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr init = queue_prepare(&conn, pd, IBV_QPT_RC);

	must(!rdma_create_qp(id, pd, &init), "rdma_create_qp");
	queue_start(&conn, id->qp);
}

static void do_listen(void)
{
	must(!rdma_listen(bound, 1), "rdma_listen");
	printf("ok %u", be16toh(rdma_get_src_port(bound)));
}

static void do_accept(void)
{
	struct rdma_cm_id *id = expect_event(RDMA_CM_EVENT_CONNECT_REQUEST);

	create_conn(id);
	must(!rdma_accept(id, &conn_param), "rdma_accept");
	expect_event(RDMA_CM_EVENT_ESTABLISHED);
	fputs("ok", stdout);
}

static void do_connect(void)
{
	struct sockaddr_storage dst = bound->route.addr.src_storage;
	in_port_t port = htobe16(next_number(UINT16_MAX));

	if (dst.ss_family == AF_INET)
		((struct sockaddr_in *)&dst)->sin_port = port;
	else
		((struct sockaddr_in6 *)&dst)->sin6_port = port;

	must(!rdma_resolve_addr(bound, NULL, (void *)&dst, RESOLVE_MS),
	     "rdma_resolve_addr");
	expect_event(RDMA_CM_EVENT_ADDR_RESOLVED);
	must(!rdma_resolve_route(bound, RESOLVE_MS), "rdma_resolve_route");
	expect_event(RDMA_CM_EVENT_ROUTE_RESOLVED);
	create_conn(bound);
	must(!rdma_connect(bound, &conn_param), "rdma_connect");
	expect_event(RDMA_CM_EVENT_ESTABLISHED);
	fputs("ok", stdout);
}

static void do_immediate(void)
{
	immediate = htobe32(next_number(UINT32_MAX));
	has_immediate = true;
	fputs("ok", stdout);
}

static void add_immediate(struct ibv_send_wr *wr)
{
	if (!has_immediate)
		return;
	wr->opcode = wr->opcode == IBV_WR_SEND ? IBV_WR_SEND_WITH_IMM :
						 IBV_WR_RDMA_WRITE_WITH_IMM;
	wr->imm_data = immediate;
	has_immediate = false;
}

static void transfer(enum ibv_wr_opcode opcode)
{
	struct ibv_send_wr wr = { .opcode = opcode };
	uint8_t *start;
	size_t length;

	wr.wr.rdma.remote_addr = next_number(UINT64_MAX);
	wr.wr.rdma.rkey = next_number(UINT32_MAX);
	start = next_range(&length);
	add_immediate(&wr);
	answer(queue_run(&conn, &wr, memory_mr, start, length));
}

static void do_read(void)
{
	transfer(IBV_WR_RDMA_READ);
}

static void do_write(void)
{
	transfer(IBV_WR_RDMA_WRITE);
}

static void modify(enum ibv_wr_opcode opcode)
{
	struct ibv_send_wr wr = { .opcode = opcode };
	uint64_t old;

	wr.wr.atomic.remote_addr = next_number(UINT64_MAX);
	wr.wr.atomic.rkey = next_number(UINT32_MAX);
	wr.wr.atomic.compare_add = next_number(UINT64_MAX);
	if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP)
		wr.wr.atomic.swap = next_number(UINT64_MAX);
	if (!answer(queue_run(&conn, &wr, conn.mr, conn.slots.out,
			      sizeof(old))))
		return;
	memcpy(&old, conn.slots.out, sizeof(old));
	printf(" %" PRIu64, old);
}

static void do_fetch_add(void)
{
	modify(IBV_WR_ATOMIC_FETCH_AND_ADD);
}

static void do_compare_swap(void)
{
	modify(IBV_WR_ATOMIC_CMP_AND_SWP);
}

static void send_bytes(struct queue *queue, struct ibv_send_wr *wr)
{
	size_t length = next_bytes(queue->slots.out, QUEUE_SLOT_SIZE);

	add_immediate(wr);
	answer(queue_run(queue, wr, queue->mr, queue->slots.out, length));
}

static void do_send(void)
{
	struct ibv_send_wr wr = { .opcode = IBV_WR_SEND };

	send_bytes(&conn, &wr);
}

static void do_receive(void)
{
	uint8_t buf[QUEUE_SLOT_SIZE];
	struct ibv_wc wc;

	if (answer(queue_receive(&conn, &wc, buf)))
		print_bytes(buf, wc.byte_len);
}

static void move_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr,
		    enum ibv_qp_state state, int mask)
{
	attr->qp_state = state;
	errno = ibv_modify_qp(qp, attr, IBV_QP_STATE | mask);
	must(!errno, "ibv_modify_qp");
}

static void do_dgram(void)
{
	struct ibv_qp_init_attr init = queue_prepare(&dgram, pd, IBV_QPT_UD);
	struct ibv_qp_attr attr = {
		.port_num = bound->port_num,
		.qkey = next_number(UINT32_MAX),
	};
	struct ibv_qp *qp = ibv_create_qp(pd, &init);

	must(qp, "ibv_create_qp");
	move_qp(qp, &attr, IBV_QPS_INIT,
		IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
	move_qp(qp, &attr, IBV_QPS_RTR, 0);
	move_qp(qp, &attr, IBV_QPS_RTS, IBV_QP_SQ_PSN);
	queue_start(&dgram, qp);
	printf("ok %" PRIu32, qp->qp_num);
}

static uint8_t find_gid(const union ibv_gid *gid)
{
	for (unsigned int index = 0; index <= UINT8_MAX; index++) {
		struct ibv_gid_entry entry;

		if (!ibv_query_gid_ex(pd->context, bound->port_num, index,
				      &entry, 0) &&
		    entry.gid_type == IBV_GID_TYPE_ROCE_V2 &&
		    !memcmp(&entry.gid, gid, sizeof(*gid)))
			return index;
	}
	die("the address has no RoCE v2 GID");
}

static void do_send_to(void)
{
	struct ibv_ah_attr attr = { .is_global = 1,
				    .port_num = bound->port_num };
	struct ibv_send_wr wr = { .opcode = IBV_WR_SEND };

	wr.wr.ud.remote_qpn = next_number(0xffffff);
	wr.wr.ud.remote_qkey = next_number(UINT32_MAX);
	/* The kernel fills in the route's hop limit, whatever is asked for. */
	attr.grh.traffic_class = next_number(UINT8_MAX);
	attr.grh.dgid = bound->route.addr.addr.ibaddr.sgid;
	attr.grh.sgid_index = find_gid(&attr.grh.dgid);
	wr.wr.ud.ah = ibv_create_ah(pd, &attr);
	must(wr.wr.ud.ah, "ibv_create_ah");
	send_bytes(&dgram, &wr);
	ibv_destroy_ah(wr.wr.ud.ah);
}

static void do_receive_from(void)
{
	const size_t header = sizeof(struct ibv_grh);
	uint8_t buf[QUEUE_SLOT_SIZE];
	struct ibv_wc wc;

	if (!answer(queue_receive(&dgram, &wc, buf)))
		return;
	printf(" %" PRIu32, wc.src_qp);
	print_bytes(buf, header);
	print_bytes(buf + header, wc.byte_len - header);
}

static const struct command {
	const char *name;
	void (*run)(void);
} commands[] = {
	{ "key", do_key },
	{ "store", do_store },
	{ "show", do_show },
	{ "listen", do_listen },
	{ "accept", do_accept },
	{ "connect", do_connect },
	{ "read", do_read },
	{ "write", do_write },
	{ "fetch-add", do_fetch_add },
	{ "compare-swap", do_compare_swap },
	{ "send", do_send },
	{ "receive", do_receive },
	{ "immediate", do_immediate },
	{ "dgram", do_dgram },
	{ "send-to", do_send_to },
	{ "receive-from", do_receive_from },
	{},
};

static void open_device(const char *ip)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST }, *local;

	if (getaddrinfo(ip, NULL, &hints, &local))
		die("'%s' is not an IP address", ip);
	channel = rdma_create_event_channel();
	must(channel, "rdma_create_event_channel");
	must(!rdma_create_id(channel, &bound, NULL, RDMA_PS_TCP),
	     "rdma_create_id");
	must(!rdma_bind_addr(bound, local->ai_addr), "rdma_bind_addr");
	freeaddrinfo(local);
	if (!bound->verbs)
		die("no RDMA device has the address %s", ip);

	pd = ibv_alloc_pd(bound->verbs);
	must(pd, "ibv_alloc_pd");
	memory_mr = ibv_reg_mr(pd, memory, sizeof(memory),
			       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ |
				       IBV_ACCESS_REMOTE_WRITE |
				       IBV_ACCESS_REMOTE_ATOMIC);
	must(memory_mr, "ibv_reg_mr");
}

int main(int argc, char **argv)
{
	const char *name;

	if (argc != 2)
		die("usage: peer IP");
	open_device(argv[1]);

	while ((name = next_command())) {
		const struct command *command = commands;

		while (command->name && strcmp(command->name, name))
			command++;
		if (!command->name)
			die("there is no command '%s'", name);
		command->run();
		putchar('\n');
		fflush(stdout);
	}
	return 0;
}
