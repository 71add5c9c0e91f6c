// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The peer over rdmareg's own conns, and what it can do with a key. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "buffer.h"
#include "check.h"
#include "pair.h"

#define CHUNK (256 * KIB)
#define ADDEND 0x0102030405060708ULL

static bool made(const void *object)
{
	return call_succeeded(object ? 0 : -errno);
}

static void *accept_one(void *arg)
{
	struct pair *pair = arg;

	pair->owner_conn = rdmareg_conn_accept(pair->owner, pair->listener,
					       pair->attr, TIMEOUT_MS);
	made(pair->owner_conn);
	return NULL;
}

bool pair_reconnect(struct pair *pair)
{
	struct rdmareg_endpoint_attr attr = { .size = sizeof(attr) };
	pthread_t thread;

	if (pair->attr)
		attr = *pair->attr;
	if (pair->peer_at.sa.sa_family)
		attr.src = &pair->peer_at.sa;
	rdmareg_conn_close(pair->peer_conn);
	rdmareg_conn_close(pair->owner_conn);

	errno = pthread_create(&thread, NULL, accept_one, pair);
	if (errno)
		fatal("cannot start a thread");
	pair->peer_conn = rdmareg_conn_connect(pair->peer,
					       &pair->listening_at.sa, &attr,
					       TIMEOUT_MS);
	made(pair->peer_conn);
	pthread_join(thread, NULL);
	return pair->peer_conn && pair->owner_conn;
}

/* Gives 0 for a device that has no such counter. */
static long count_duplicates(const struct pair *pair)
{
	FILE *file = fopen(pair->duplicates_path, "re");
	long count;

	if (!file)
		return 0;
	if (fscanf(file, "%ld", &count) != 1)
		count = 0;
	fclose(file);
	return count;
}

bool pair_mend_after_duplicate(struct pair *pair, int ret)
{
	long before = pair->duplicates;

	if (ret != -ECANCELED && ret != -ENOTCONN)
		return false;
	pair->duplicates = count_duplicates(pair);
	if (pair->duplicates <= before)
		return false;
	puts("# a conn ended after rxe had retransmitted a request; reconnecting");
	return pair_reconnect(pair);
}

static bool open_on(struct pair *pair, const char *owner_device,
		    union ip_address any_port, const char *peer_device)
{
	struct rdmareg_endpoint_info info;
	struct rdmareg_device_info device;

	snprintf(pair->duplicates_path, sizeof(pair->duplicates_path),
		 "/sys/class/infiniband/%s/ports/1/hw_counters/duplicate_request",
		 owner_device);
	pair->duplicates = count_duplicates(pair);
	pair->owner = rdmareg_domain_open(owner_device);
	if (!made(pair->owner))
		return false;
	pair->peer = rdmareg_domain_open(peer_device);
	if (!made(pair->peer) ||
	    !call_succeeded(rdmareg_domain_query_device(pair->peer, &device,
							sizeof(device))))
		return false;
	pair->iwarp = device.transport == RDMAREG_TRANSPORT_IWARP;
	pair->listener = rdmareg_listener_open(&any_port.sa, NULL);
	if (!made(pair->listener) ||
	    !call_succeeded(rdmareg_listener_query(pair->listener, &info,
						   sizeof(info))))
		return false;
	memcpy(&pair->listening_at, &info.local, sizeof(pair->listening_at));
	return pair_reconnect(pair);
}

bool pair_open_with(struct pair *pair, int family,
		    const struct rdmareg_endpoint_attr *attr)
{
	*pair = (struct pair){ .attr = attr };
	return open_on(pair, rig_device(), rig_ip(family, 0), rig_device());
}

bool pair_open_between(struct pair *pair, const char *owner_device,
		       const char *owner_ip, const char *peer_device,
		       const char *peer_ip)
{
	*pair = (struct pair){ .peer_at = ip_parse(peer_ip, 0) };
	return open_on(pair, owner_device, ip_parse(owner_ip, 0), peer_device);
}

bool pair_open(struct pair *pair)
{
	return pair_open_with(pair, AF_INET, NULL);
}

void pair_close(struct pair *pair)
{
	rdmareg_conn_close(pair->peer_conn);
	rdmareg_conn_close(pair->owner_conn);
	rdmareg_listener_close(pair->listener);
	rdmareg_domain_close(pair->peer);
	rdmareg_domain_close(pair->owner);
	*pair = (struct pair){};
}

struct key key_of(const struct rdmareg_region *region)
{
	return (struct key){
		.memory = rdmareg_region_addr(region),
		.length = rdmareg_region_length(region),
		.iova = rdmareg_region_iova(region),
		.rkey = rdmareg_region_rkey(region),
	};
}

struct key key_slice(struct key key, ptrdiff_t offset, size_t length)
{
	key.memory += offset;
	key.iova += offset;
	key.length = length;
	return key;
}

/* Moves the key's range from or to the peer's buffer; 0 or a negative errno. */
static int transfer(struct pair *pair, struct key key, uint8_t *buf, bool write)
{
	int ret = 0;

	for (size_t done = 0; done < key.length && !ret; done += CHUNK) {
		size_t left = key.length - done,
		       length = left < CHUNK ? left : CHUNK;
		struct rdmareg_region_attr attr = {
			.size = sizeof(attr),
			.addr = buf + done,
			.length = length,
			.access = pair->iwarp ? ACCESS_WRITE :
						RDMAREG_ACCESS_LOCAL_WRITE,
			.conn = pair->iwarp ? pair->peer_conn : NULL,
		};
		struct rdmareg_region *local;

		local = rdmareg_region_create_attr(pair->peer, &attr);
		if (!local)
			return -errno;
		ret = (write ? rdmareg_conn_write :
			       rdmareg_conn_read)(pair->peer_conn, local, 0,
						  length, key.iova + done,
						  key.rkey, TIMEOUT_MS);
		/* A read waits until an iWARP write has been placed. */
		if (!ret && write && pair->iwarp)
			ret = rdmareg_conn_read(pair->peer_conn, local, 0, 0,
						key.iova, key.rkey, TIMEOUT_MS);
		rdmareg_region_put(local);
	}
	if (pair_mend_after_duplicate(pair, ret))
		return transfer(pair, key, buf, write);
	return ret;
}

uint8_t *inverse_of(struct key key)
{
	uint8_t *buf = buffer_reserve(key.length);

	for (size_t i = 0; i < key.length; i++)
		buf[i] = ~key.memory[i];
	return buf;
}

static bool bytes_move(struct pair *pair, struct key key, bool write)
{
	uint8_t *buf = inverse_of(key);
	bool ok = call_succeeded(transfer(pair, key, buf, write)) &&
		  bytes_match(buf, key.memory, key.length);

	buffer_free(buf, key.length);
	return ok;
}

bool refused_silently(const struct pair *pair, int ret)
{
	return (pair->iwarp || rig_refuses_silently()) &&
	       (ret == -ECANCELED || ret == -ENOTCONN);
}

static bool refused(const struct pair *pair, int ret)
{
	return refused_silently(pair, ret) ||
	       call_failed_with(ret, EACCES, RDMAREG_CAUSE_REMOTE_ACCESS);
}

static bool no_byte_moves(struct pair *pair, struct key key, bool write)
{
	uint8_t *buf = inverse_of(key);
	bool ok = refused(pair, transfer(pair, key, buf, write));

	for (size_t i = 0; i < key.length && ok; i++)
		if ((buf[i] ^ key.memory[i]) != 0xff)
			ok = complain("a refused access moved byte %zu", i);
	buffer_free(buf, key.length);
	return pair_reconnect(pair) && ok;
}

bool peer_reads(struct pair *pair, struct key key)
{
	return bytes_move(pair, key, false);
}

bool peer_writes(struct pair *pair, struct key key)
{
	return bytes_move(pair, key, true);
}

bool peer_cannot_read(struct pair *pair, struct key key)
{
	return no_byte_moves(pair, key, false);
}

bool peer_cannot_write(struct pair *pair, struct key key)
{
	return no_byte_moves(pair, key, true);
}

bool key_is_dead(struct pair *pair, struct key key)
{
	return peer_cannot_write(pair, key) && peer_cannot_read(pair, key);
}

bool peer_adds(struct pair *pair, struct key key)
{
	uint64_t before, old, sum;

	memcpy(&before, key.memory, sizeof(before));
	sum = before + ADDEND;
	return call_succeeded(rdmareg_conn_fetch_add(pair->peer_conn, key.iova,
						     key.rkey, ADDEND, &old,
						     TIMEOUT_MS)) &&
	       bytes_match(&old, &before, sizeof(old)) &&
	       bytes_match(key.memory, &sum, sizeof(sum));
}

bool peer_cannot_add(struct pair *pair, struct key key)
{
	uint64_t before;
	bool ok;

	memcpy(&before, key.memory, sizeof(before));
	ok = refused(pair,
		     rdmareg_conn_fetch_add(pair->peer_conn, key.iova, key.rkey,
					    ADDEND, NULL, TIMEOUT_MS)) &&
	     bytes_match(key.memory, &before, sizeof(before));
	return pair_reconnect(pair) && ok;
}
