// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * rdmareg ping HOST: gets the listener's QP number and Q_Key over a conn, then
 * sends datagrams. It has one thread.
 */
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "minmax.h"
#include "ping-tally.h"

#define RECEIVE_DEPTH 256
#define MAX_QPN 0xffffff
#define MAX_VLAN 4094

struct ping {
	const struct ping_options *options;
	const union ip *peer;
	uint32_t qpn, qkey;
	struct rdmareg_domain *domain;
	struct rdmareg_dgram *dgram;
	struct rdmareg_address *address; /* NULL while resolution fails */
	struct tally tally;
};

static bool is_hello(const struct ping_hello *hello, int size)
{
	return size == sizeof(*hello) &&
	       ping_header_is(&hello->header, PING_HELLO) &&
	       be32toh(hello->qpn) <= MAX_QPN &&
	       be32toh(hello->qkey) <= PING_QKEY_MASK;
}

/* Tries each address of the host. If all fail, the last error is kept. */
static struct rdmareg_conn *connect_to_host(struct ping *ping)
{
	const struct ping_options *options = ping->options;
	const struct rdmareg_endpoint_attr attr = {
		.size = sizeof(attr),
		.queue = { .depth = 1, .receive_depth = 1, .tos = options->tos },
		.src = options->source.sa.sa_family ? &options->source.sa :
						      NULL,
	};
	struct rdmareg_conn *conn = NULL;

	for (unsigned int i = 0; !conn && i < options->host.count; i++) {
		union ip device;

		ping->peer = &options->host.ips[i];
		device = ip_of_device(&options->source, ping->peer);
		rdmareg_domain_close(ping->domain);
		ping->domain = ip_open_domain(&device.sa);
		if (ping->domain)
			conn = rdmareg_conn_connect(ping->domain,
						    &ping->peer->sa, &attr,
						    PING_HELLO_MS);
	}
	return conn;
}

static int connect_failed(int error)
{
	if (error != ECONNREFUSED && error != ETIMEDOUT &&
	    error != EHOSTUNREACH)
		return ping_fail();
	fprintf(stderr,
		"rdmareg: %s; does 'rdmareg ping --listen' run there?\n",
		rdmareg_last_error());
	return EXIT_FAILURE;
}

/* Returns 0, or the exit status of a failure. */
static int find_listener(struct ping *ping)
{
	struct rdmareg_conn *conn = connect_to_host(ping);
	struct ping_hello hello = {};
	int size;

	if (!conn)
		return connect_failed(errno);
	size = rdmareg_conn_receive(conn, &hello, sizeof(hello), PING_HELLO_MS);
	rdmareg_conn_close(conn);

	if (!is_hello(&hello, size)) {
		fprintf(stderr,
			"rdmareg: %s did not answer as 'rdmareg ping --listen' does\n",
			ip_text(ping->peer).s);
		return EXIT_FAILURE;
	}
	if (ping->options->size > be32toh(hello.max_size)) {
		fprintf(stderr,
			"rdmareg: %s takes datagrams of up to %u bytes, not %u\n",
			ip_text(ping->peer).s, be32toh(hello.max_size),
			ping->options->size);
		return PING_EXIT_ERROR;
	}
	ping->qpn = be32toh(hello.qpn);
	ping->qkey = be32toh(hello.qkey);
	return 0;
}

static int open_dgram(struct ping *ping)
{
	const struct rdmareg_endpoint_attr attr = {
		.size = sizeof(attr),
		.queue = { .depth = 1,
			   .receive_depth = RECEIVE_DEPTH,
			   .max_message = ping->options->size },
		.qkey = ping->qkey,
	};

	rdmareg_dgram_close(ping->dgram);
	ping->dgram = rdmareg_dgram_open(ping->domain, &attr);
	return ping->dgram ? 0 : -errno;
}

static int print_address(const struct ping *ping)
{
	struct rdmareg_device_info device;
	struct rdmareg_address_info info;
	int ret;

	ret = rdmareg_address_query(ping->address, &info, sizeof(info));
	if (!ret)
		ret = rdmareg_domain_query_device(ping->domain, &device,
						  sizeof(device));
	if (ret)
		return ret;
	printf("address: from %s (%s port %u, GID %u, %s) to %s at %s",
	       ping_gid_text(info.sgid).s, device.name, info.attr.port,
	       info.attr.sgid_index, gid_type_name(info.gid_type),
	       ping_gid_text(info.attr.dgid).s, mac_text(info.dmac).s);
	if (info.vlan && info.vlan <= MAX_VLAN)
		printf(", VLAN %u", info.vlan);
	if (info.attr.traffic_class)
		printf(", ToS %u", info.attr.traffic_class);
	printf(", hop limit %u\n", info.attr.hop_limit);
	return 0;
}

static int resolve(struct ping *ping)
{
	struct rdmareg_resolve_attr attr = { .traffic_class =
						     ping->options->tos };

	memcpy(&attr.src, &ping->options->source, sizeof(union ip));
	rdmareg_address_put(ping->address);
	ping->address = rdmareg_address_resolve(ping->domain, &ping->peer->sa,
						&attr, PING_RESOLVE_MS);
	return ping->address ? print_address(ping) : -errno;
}

static void compose(struct ping_datagram *datagram, enum ping_type type,
		    uint64_t sequence, size_t size)
{
	datagram->header = ping_header(type);
	datagram->sequence = htobe64(sequence);
	for (size_t i = 0; i < size - PING_MIN_SIZE; i++)
		datagram->pattern[i] = sequence + i % 251;
}

static int transmit(struct ping *ping, const struct ping_datagram *request)
{
	if (!ping->address)
		return -ESTALE;
	return rdmareg_dgram_send(ping->dgram, ping->address, ping->qpn,
				  ping->qkey, request, ping->options->size,
				  PING_SEND_MS);
}

/* The network may recover, so a failure loses only this request. */
static void send_request(struct ping *ping)
{
	struct ping_datagram request;
	int64_t now;
	int ret;

	compose(&request, PING_REQUEST, ping->tally.sent + 1,
		ping->options->size);
	now = now_ns();
	ret = transmit(ping, &request);
	if (ret == -ESTALE) {
		ret = resolve(ping);
		now = now_ns();
		if (!ret)
			ret = transmit(ping, &request);
	}
	tally_sent(&ping->tally, now);
	if (!ret)
		return;
	tally_error(&ping->tally);
	fprintf(stderr, "rdmareg: seq=%" PRIu64 ": %s\n", ping->tally.sent,
		rdmareg_last_error());
}

/* Returns 1 if it took a datagram, 0 if there was none, or a negative errno. */
static int take_reply(struct ping *ping)
{
	size_t wanted = ping->options->size;
	struct ping_datagram reply, expected;
	struct rdmareg_sender sender;
	char from[sizeof(struct text) + 32];
	int size;

	size = rdmareg_dgram_receive(ping->dgram, &reply, sizeof(reply),
				     &sender, 0);
	/* A link failure can put the QP in error, so open a new dgram. */
	if (size == -ENOTCONN)
		return open_dgram(ping);
	if (size < 0)
		return size == -ETIMEDOUT ? 0 : size;
	if (size < (int)PING_MIN_SIZE || sender.qpn != ping->qpn ||
	    !ping_header_is(&reply.header, PING_REPLY))
		return 1;

	compose(&expected, PING_REPLY, be64toh(reply.sequence), wanted);
	snprintf(from, sizeof(from), "%d bytes from %s", size,
		 ping_gid_text(sender.sgid).s);
	tally_reply(&ping->tally, be64toh(reply.sequence),
		    (size_t)size == wanted &&
			    !memcmp(&reply, &expected, wanted),
		    from);
	return 1;
}

/*
 * Takes all queued replies, since time in the queue would count as round-trip
 * time. The loop is bounded, so that a flood cannot stop the sending.
 */
static int take_replies(struct ping *ping)
{
	int ret = 1;

	for (int i = 0; i < RECEIVE_DEPTH && ret > 0; i++)
		ret = take_reply(ping);
	return min(ret, 0);
}

static int wait_until(struct pollfd fds[2], int64_t when)
{
	const struct timespec timeout = as_timespec(max(when - now_ns(), 0));

	return ppoll(fds, 2, &timeout, NULL);
}

/* Returns 0, or the exit status of a failure. */
static int exchange(struct ping *ping, int signals)
{
	const struct ping_options *options = ping->options;
	struct pollfd fds[] = {
		{ .fd = signals, .events = POLLIN },
		{ .fd = rdmareg_domain_fd(ping->domain), .events = POLLIN },
	};
	int64_t next_send = now_ns();

	while (!ferror(stdout)) {
		int64_t wake_at = min(next_send, tally_expire(&ping->tally));

		if (wake_at == INT64_MAX)
			break;
		if (wait_until(fds, wake_at) < 0) {
			perror("rdmareg: cannot wait");
			return PING_EXIT_ERROR;
		}
		if (fds[1].revents && take_replies(ping))
			return ping_fail();
		if (fds[0].revents)
			break;
		if (now_ns() < next_send)
			continue;
		next_send = now_ns() + options->interval_ms * NSEC_PER_MSEC;
		send_request(ping);
		if (ping->tally.sent == options->count)
			next_send = INT64_MAX;
	}
	return 0;
}

static int run(struct ping *ping)
{
	int signals, status = find_listener(ping);

	if (status)
		return status;
	if (open_dgram(ping))
		return ping_fail();
	signals = ping_catch_signals();
	printf("PING %s (QP %u): %u bytes of data\n", ip_text(ping->peer).s,
	       ping->qpn, ping->options->size);
	status = exchange(ping, signals);
	tally_print(&ping->tally, ip_text(ping->peer).s);
	if (status)
		return status;
	return ping->tally.received ? EXIT_SUCCESS : EXIT_FAILURE;
}

int ping_send(const struct ping_options *options)
{
	static struct ping ping;
	int status;

	ping.options = options;
	ping.tally.timeout = options->timeout_ms * NSEC_PER_MSEC;
	status = run(&ping);
	rdmareg_address_put(ping.address);
	rdmareg_dgram_close(ping.dgram);
	rdmareg_domain_close(ping.domain);
	return status;
}
