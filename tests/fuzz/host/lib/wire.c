// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <errno.h>
#include <string.h>

#include "wire.h"

struct rdmareg_region {
	uint8_t *addr;
	size_t length;
	unsigned int access;
};

struct wire wire;
static struct rdmareg_region the_region;

uint8_t wire_ring_byte(size_t line, size_t offset)
{
	return line * 37 + offset % 251;
}

struct rdmareg_domain *
rdmareg_domain_open_attr(const struct rdmareg_domain_attr *attr)
{
	return (void *)&wire;
}

int rdmareg_domain_query_device(struct rdmareg_domain *domain,
				struct rdmareg_device_info *info, size_t size)
{
	*info = (struct rdmareg_device_info){ .max_user_length =
						      WIRE_REGION_MAX };
	return 0;
}

void rdmareg_domain_close(struct rdmareg_domain *domain)
{
}

struct rdmareg_region *
rdmareg_region_create_attr(struct rdmareg_domain *domain,
			   const struct rdmareg_region_attr *attr)
{
	fuzz_check(!wire.pinned, "a copy made a second region");
	the_region = (struct rdmareg_region){ attr->addr, attr->length,
					      attr->access };
	wire.pinned = attr->length;
	wire.holds_region = true;
	wire.gave_key = attr->access & ~RDMAREG_ACCESS_LOCAL_WRITE;
	return &the_region;
}

void *rdmareg_region_addr(const struct rdmareg_region *region)
{
	return region->addr;
}

size_t rdmareg_region_length(const struct rdmareg_region *region)
{
	return region->length;
}

int rdmareg_region_token(struct rdmareg_region *region,
			 struct rdmareg_token *token)
{
	*token = (struct rdmareg_token){
		.iova = (uintptr_t)region->addr,
		.length = region->length,
		.access = region->access & ~RDMAREG_ACCESS_LOCAL_WRITE,
	};
	return 0;
}

int rdmareg_region_revoke(struct rdmareg_region *region)
{
	region->access = 0;
	return 0;
}

int rdmareg_region_put(struct rdmareg_region *region)
{
	region->access = 0;
	wire.holds_region = false;
	return 0;
}

struct rdmareg_conn *
rdmareg_conn_connect(struct rdmareg_domain *domain, const struct sockaddr *dst,
		     const struct rdmareg_endpoint_attr *attr, int timeout_ms)
{
	return (void *)&wire;
}

int rdmareg_conn_query(struct rdmareg_conn *conn,
		       struct rdmareg_endpoint_info *info, size_t size)
{
	memset(info, 0, size);
	return 0;
}

int rdmareg_conn_shutdown(struct rdmareg_conn *conn)
{
	wire.shut = true;
	return 0;
}

void rdmareg_conn_close(struct rdmareg_conn *conn)
{
}

int rdmareg_conn_receive(struct rdmareg_conn *conn, void *buf, size_t size,
			 int timeout_ms)
{
	const struct line *line = &wire.script.lines[wire.heard];
	struct message message;

	/* Lines go only to a caller that waits, so that timing cannot matter. */
	if (!timeout_ms)
		return -ETIMEDOUT;
	if (wire.heard == wire.script.count)
		return wire.script.hangs_up ? -ENOTCONN : -ETIMEDOUT;

	if (the_region.access & RDMAREG_ACCESS_REMOTE_WRITE)
		for (size_t i = 0; i < the_region.length; i++)
			the_region.addr[i] = wire_ring_byte(wire.heard, i);
	if (!model_decode(line, &message)) {
		wire.frees += message.type == MESSAGE_FREE;
		if (message.type == MESSAGE_RING && !wire.ring.length)
			wire.ring = message.token;
	}
	wire.heard++;
	memcpy(buf, line->bytes, line->size);
	return (int)line->size;
}

static void take_write(const struct rdmareg_op *op)
{
	unsigned int sent = wire.count[MESSAGE_DATA];
	uint64_t slot_size = wire.ring.length / 4;

	fuzz_check(op->rkey == wire.ring.rkey && op->length <= slot_size &&
			   op->remote_addr ==
				   wire.ring.iova + sent % 4 * slot_size,
		   "write %u is not inside its slot", sent);
	fuzz_check(sent < wire.frees + 4, "a slot was written before its FREE");
	fuzz_check(op->offset + op->length <= op->region->length &&
			   wire.written_size + op->length <= WIRE_FILE_MAX,
		   "write %u is too long", sent);
	memcpy(wire.written + wire.written_size, op->region->addr + op->offset,
	       op->length);
	wire.written_size += op->length;
}

static void take_message(const struct rdmareg_op *op)
{
	const struct message *last = &wire.said[MESSAGE_DATA];
	struct line line = { .size = op->length };
	struct message message;

	memcpy(line.bytes, op->data, op->length);
	fuzz_check(!model_decode(&line, &message), "it sent a bad message");
	fuzz_check(message.type != MESSAGE_DATA ||
			   (message.offset == last->offset + last->length &&
			    message.offset + message.length ==
				    wire.written_size),
		   "a DATA does not match its write");
	wire.said[message.type] = message;
	wire.count[message.type]++;
}

int rdmareg_conn_submit(struct rdmareg_conn *conn, const struct rdmareg_op *ops,
			unsigned int count)
{
	if (wire.shut)
		return -ENOTCONN;
	for (unsigned int i = 0; i < count; i++) {
		if (ops[i].opcode == RDMAREG_OP_SEND)
			take_message(&ops[i]);
		else
			take_write(&ops[i]);
	}
	wire.unreaped += count;
	return 0;
}

/* No more than is waited for, so that the queue fills. */
int rdmareg_conn_reap(struct rdmareg_conn *conn,
		      struct rdmareg_completion *completions, unsigned int min,
		      unsigned int max, int timeout_ms)
{
	fuzz_check(min <= wire.unreaped,
		   "it waits for what it never submitted");
	memset(completions, 0, min * sizeof(*completions));
	wire.unreaped -= min;
	return (int)min;
}
