// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The doctor's checks that move data, between two domains on one device. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "doctor.h"
#include "text.h"

#define QKEY 0x11111111

static const struct sockaddr *as_sockaddr(const struct rdmareg_sockaddr *addr)
{
	return (const void *)addr;
}

struct acceptor {
	struct side *side;
	struct rdmareg_listener *listener;
	/* a copy, since the library's last error is per thread */
	char error[512];
};

static void *accept_one(void *arg)
{
	struct acceptor *acceptor = arg;
	struct side *side = acceptor->side;

	side->conn = rdmareg_conn_accept(side->domain, acceptor->listener, NULL,
					 TIMEOUT_MS);
	if (!side->conn && rdmareg_last_cause() != RDMAREG_CAUSE_ENDED &&
	    rdmareg_last_cause() != RDMAREG_CAUSE_TIMEOUT)
		snprintf(acceptor->error, sizeof(acceptor->error), "%s",
			 rdmareg_last_error());
	return NULL;
}

static bool connect_through(struct exam *exam,
			    struct rdmareg_listener *listener)
{
	struct acceptor acceptor = { .side = &exam->owner,
				     .listener = listener };
	struct rdmareg_endpoint_attr attr = {
		.size = sizeof(attr),
		.src = as_sockaddr(&exam->ip),
	};
	struct rdmareg_endpoint_info info;
	pthread_t thread;
	int err;

	if (rdmareg_listener_query(listener, &info, sizeof(info)))
		return call_failed(exam);
	err = pthread_create(&thread, NULL, accept_one, &acceptor);
	if (err)
		return print_result(exam, FAILED, "cannot start a thread: %s",
				    strerror(err));

	exam->peer.conn = rdmareg_conn_connect(exam->peer.domain,
					       as_sockaddr(&info.local), &attr,
					       TIMEOUT_MS);
	if (!exam->peer.conn)
		rdmareg_listener_shutdown(listener);
	pthread_join(thread, NULL);

	/* If the accept failed, its error explains the refused connect. */
	if (*acceptor.error)
		return print_result(exam, FAILED, "%s", acceptor.error);
	if (!exam->peer.conn)
		return call_failed(exam);
	if (!exam->owner.conn)
		return print_result(exam, FAILED,
				    "the connection was not accepted");
	return print_result(exam, PASSED, "connected to itself at %s",
			    sockaddr_text(&info.local).s);
}

static bool connect_sides(struct exam *exam)
{
	struct rdmareg_listener *listener;
	bool ok;

	listener = rdmareg_listener_open(as_sockaddr(&exam->ip), NULL);
	if (!listener)
		return call_failed(exam);
	ok = connect_through(exam, listener);
	rdmareg_listener_close(listener);
	return ok;
}

bool check_connect(struct exam *exam)
{
	exam->peer.domain = rdmareg_domain_open(exam->device.name);
	return exam->peer.domain ? connect_sides(exam) : call_failed(exam);
}

/* Only a device with NEEDS_QP (iWARP) registers through a connection. */
static struct rdmareg_conn *conn_to_register(const struct exam *exam,
					     const struct side *side)
{
	return exam->device.flags & RDMAREG_DEVICE_NEEDS_QP ? side->conn : NULL;
}

static bool register_side(struct exam *exam, struct side *side,
			  unsigned int remote_access)
{
	struct rdmareg_region_attr attr = {
		.size = sizeof(attr),
		.length = BUFFER_SIZE,
		.access = RDMAREG_ACCESS_LOCAL_WRITE | remote_access,
		.conn = conn_to_register(exam, side),
	};

	if (posix_memalign(&attr.addr, sysconf(_SC_PAGESIZE), BUFFER_SIZE))
		return print_result(exam, FAILED, "out of memory");
	side->buffer = attr.addr;
	side->region = rdmareg_region_create_attr(side->domain, &attr);
	return side->region || call_failed(exam);
}

bool check_register(struct exam *exam)
{
	bool iwarp = exam->device.transport == RDMAREG_TRANSPORT_IWARP;

	return register_side(exam, &exam->owner,
			     RDMAREG_ACCESS_REMOTE_READ |
				     RDMAREG_ACCESS_REMOTE_WRITE) &&
	       register_side(exam, &exam->peer,
			     iwarp ? RDMAREG_ACCESS_REMOTE_WRITE : 0) &&
	       print_result(exam, PASSED, "%d bytes, key 0x%x", BUFFER_SIZE,
			    rdmareg_region_rkey(exam->owner.region));
}

/* The period is prime, so that a misplaced page or packet is detected. */
static uint8_t pattern(size_t offset, unsigned int seed)
{
	return (offset + seed) % 251;
}

static void fill(uint8_t *buffer, unsigned int seed)
{
	for (size_t i = 0; i < BUFFER_SIZE; i++)
		buffer[i] = pattern(i, seed);
}

static bool has_pattern(const struct exam *exam, const uint8_t *buffer,
			unsigned int seed)
{
	for (size_t i = 0; i < BUFFER_SIZE; i++)
		if (buffer[i] != pattern(i, seed))
			return print_result(
				exam, FAILED,
				"byte %zu is 0x%02x and should be 0x%02x", i,
				buffer[i], pattern(i, seed));
	return true;
}

static int peer_reads(const struct exam *exam, size_t length)
{
	return rdmareg_conn_read(exam->peer.conn, exam->peer.region, 0, length,
				 rdmareg_region_iova(exam->owner.region),
				 rdmareg_region_rkey(exam->owner.region),
				 TIMEOUT_MS);
}

static int peer_writes(const struct exam *exam)
{
	int ret = rdmareg_conn_write(exam->peer.conn, exam->peer.region, 0,
				     BUFFER_SIZE,
				     rdmareg_region_iova(exam->owner.region),
				     rdmareg_region_rkey(exam->owner.region),
				     TIMEOUT_MS);

	/*
	 * An iWARP write completes before it arrives. A read is ordered after
	 * it.
	 */
	if (!ret && exam->device.transport == RDMAREG_TRANSPORT_IWARP)
		return peer_reads(exam, 1);
	return ret;
}

enum {
	OWNER_SEED = 1,
	PEER_SEED
};

static void fill_both(struct exam *exam)
{
	fill(exam->owner.buffer, OWNER_SEED);
	fill(exam->peer.buffer, PEER_SEED);
}

bool check_write(struct exam *exam)
{
	fill_both(exam);
	if (peer_writes(exam))
		return call_failed(exam);
	return has_pattern(exam, exam->owner.buffer, PEER_SEED) &&
	       print_result(exam, PASSED, "%d bytes through the key, all equal",
			    BUFFER_SIZE);
}

bool check_read(struct exam *exam)
{
	fill_both(exam);
	if (peer_reads(exam, BUFFER_SIZE))
		return call_failed(exam);
	return has_pattern(exam, exam->peer.buffer, OWNER_SEED) &&
	       print_result(exam, PASSED, "%d bytes through the key, all equal",
			    BUFFER_SIZE);
}

bool check_revoke(struct exam *exam)
{
	bool iwarp = exam->device.transport == RDMAREG_TRANSPORT_IWARP;
	int ret;

	fill_both(exam);
	if (rdmareg_region_revoke(exam->owner.region))
		return call_failed(exam);

	ret = peer_writes(exam);
	if (!ret)
		return print_result(exam, FAILED,
				    "a write through the revoked key succeeded");
	/* iWARP refuses by ending the connection. */
	if (ret != -EACCES &&
	    !(iwarp && (ret == -ECANCELED || ret == -ENOTCONN)))
		return call_failed(exam);
	return has_pattern(exam, exam->owner.buffer, OWNER_SEED) &&
	       print_result(exam, PASSED,
			    "the key is refused, and the memory is unchanged");
}

/*
 * Returns a window over the owner's whole buffer, or NULL. The window keeps its
 * parent alive.
 */
static struct rdmareg_region *make_window(const struct exam *exam)
{
	struct rdmareg_region_attr whole = {
		.size = sizeof(whole),
		.addr = exam->owner.buffer,
		.length = BUFFER_SIZE,
		.access = RDMAREG_ACCESS_LOCAL_WRITE | RDMAREG_ACCESS_MW_BIND,
		.conn = conn_to_register(exam, &exam->owner),
	};
	struct rdmareg_window_attr part = {
		.size = sizeof(part),
		.length = BUFFER_SIZE,
		.access = RDMAREG_ACCESS_REMOTE_READ |
			  RDMAREG_ACCESS_REMOTE_WRITE,
		.conn = whole.conn,
	};
	struct rdmareg_region *parent, *window;

	parent = rdmareg_region_create_attr(exam->owner.domain, &whole);
	if (!parent)
		return NULL;
	window = rdmareg_window_create_attr(parent, &part);
	rdmareg_region_put(parent);
	return window;
}

/*
 * A window is registered as a kernel driver's memory is, with our own DMA
 * mapping and a REG_MR request. So it tests that path from user space.
 */
bool check_fast(struct exam *exam)
{
	if (!exam->device.max_fast_length)
		return print_result(exam, SKIPPED,
				    "the device has no fast registration");

	/* The previous check used a revoked key, which ended the connection. */
	rdmareg_conn_close(exam->owner.conn);
	rdmareg_conn_close(exam->peer.conn);
	exam->owner.conn = NULL;
	exam->peer.conn = NULL;
	if (!connect_sides(exam))
		return false;

	rdmareg_region_put(exam->owner.region);
	exam->owner.region = make_window(exam);
	if (!exam->owner.region &&
	    rdmareg_last_cause() == RDMAREG_CAUSE_LATE_ACCESS)
		return print_result(exam, SKIPPED, "%s", rdmareg_last_error());
	if (!exam->owner.region)
		return call_failed(exam);
	return print_result(exam, PASSED, "a window of %d bytes, key 0x%x",
			    BUFFER_SIZE,
			    rdmareg_region_rkey(exam->owner.region)) &&
	       check_write(exam) && check_read(exam) && check_revoke(exam);
}

static bool send_to_self(struct exam *exam, struct rdmareg_dgram *dgram,
			 struct rdmareg_address *address)
{
	static const char message[] = "rdmareg doctor";
	struct rdmareg_endpoint_info info;
	struct rdmareg_sender sender;
	char seen[sizeof(message)];
	int length;

	if (rdmareg_dgram_query(dgram, &info, sizeof(info)) ||
	    rdmareg_dgram_send(dgram, address, info.qpn, QKEY, message,
			       sizeof(message), TIMEOUT_MS))
		return call_failed(exam);
	length = rdmareg_dgram_receive(dgram, seen, sizeof(seen), &sender,
				       TIMEOUT_MS);
	if (length < 0)
		return call_failed(exam);
	if (length != sizeof(message) || memcmp(seen, message, length) != 0)
		return print_result(exam, FAILED,
				    "what arrived differs from what was sent");
	return print_result(exam, PASSED, "%d bytes from %s, hop limit %u",
			    length, gid_text(sender.sgid).s, sender.hop_limit);
}

static bool send_through(struct exam *exam, struct rdmareg_address *address)
{
	struct rdmareg_endpoint_attr attr = { .size = sizeof(attr),
					      .qkey = QKEY };
	struct rdmareg_address_info info;
	struct rdmareg_dgram *dgram;
	bool ok;

	if (rdmareg_address_query(address, &info, sizeof(info)))
		return call_failed(exam);
	attr.port = info.attr.port;
	dgram = rdmareg_dgram_open(exam->owner.domain, &attr);
	if (!dgram)
		return call_failed(exam);
	ok = send_to_self(exam, dgram, address);
	rdmareg_dgram_close(dgram);
	return ok;
}

bool check_datagram(struct exam *exam)
{
	struct rdmareg_resolve_attr attr = { .src = exam->ip };
	struct rdmareg_address *address;
	bool ok;

	if (exam->device.transport != RDMAREG_TRANSPORT_ROCE)
		return print_result(
			exam, SKIPPED,
			"only RoCE makes an address from an IP address");

	address = rdmareg_address_resolve(exam->owner.domain,
					  as_sockaddr(&exam->ip), &attr,
					  TIMEOUT_MS);
	if (!address)
		return call_failed(exam);
	ok = send_through(exam, address);
	rdmareg_address_put(address);
	return ok;
}
