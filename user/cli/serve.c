// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * rdmareg serve. Each peer has its own thread and its own domain. The main
 * thread accepts peers and frees the finished ones, and only it changes the
 * table of peers. Members that both kinds of thread write are atomic, so there
 * is no lock.
 */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "argument.h"
#include "command.h"
#include "host.h"
#include "served.h"

#define DEFAULT_PEERS 32
#define MAX_PEERS 256
#define BACKLOG 128
#define RETRY_MS 1000

struct peer {
	struct server *server;
	struct rdmareg_domain *domain;
	struct rdmareg_conn *conn; /* NULL while this entry is free */
	pthread_t thread;
	atomic_bool finished;
};

struct server {
	const char *path;
	struct host listen;
	struct host allowed; /* if empty, every peer is allowed */
	bool writable;
	bool once;
	unsigned int max_peers;
	int timeout_ms;
	uint8_t tos;

	struct served served;
	struct rdmareg_listener *listener;
	int signals;
	int finished_fd; /* an eventfd that peer threads signal when done */
	unsigned int nr_peers;
	struct peer peers[MAX_PEERS];

	/* For --once. */
	atomic_bool taken;
	atomic_bool over;
	atomic_bool succeeded;
};

static bool is_allowed(const struct host *allowed,
		       const struct rdmareg_sockaddr *addr)
{
	union ip peer;

	memcpy(&peer, addr, sizeof(peer));
	for (unsigned int i = 0; i < allowed->count; i++) {
		const union ip *ip = &allowed->ips[i];

		if (ip->sa.sa_family != peer.sa.sa_family ||
		    (ip_zone(ip) && ip_zone(ip) != ip_zone(&peer)))
			continue;
		if (ip->sa.sa_family == AF_INET ?
			    ip->in.sin_addr.s_addr == peer.in.sin_addr.s_addr :
			    IN6_ARE_ADDR_EQUAL(&ip->in6.sin6_addr,
					       &peer.in6.sin6_addr))
			return true;
	}
	return !allowed->count;
}

/* Only a well-formed request of an allowed peer uses up --once. */
static bool take_request(struct server *server, struct channel *channel,
			 const struct rdmareg_sockaddr *addr,
			 struct message *request)
{
	if (!is_allowed(&server->allowed, addr))
		return channel_fail(channel, FAULT_NOT_ALLOWED, 0);
	if (!channel_receive(channel, request))
		return false;
	if (request->type != MESSAGE_GET && request->type != MESSAGE_PUT &&
	    request->type != MESSAGE_REPLACE)
		return channel_fail(channel, FAULT_MALFORMED, 0);
	if (server->once && atomic_exchange(&server->taken, true))
		return channel_fail(channel, FAULT_TAKEN, 0);
	return true;
}

static void *serve_peer(void *context)
{
	struct peer *peer = context;
	struct server *server = peer->server;
	struct rdmareg_endpoint_info info = {};
	struct message request = {};
	struct channel channel;
	bool asked, ok = false;
	uint64_t done = 0;

	rdmareg_conn_query(peer->conn, &info, sizeof(info));
	asked = channel_open(&channel, peer->domain, peer->conn,
			     server->timeout_ms) &&
		take_request(server, &channel, &info.peer, &request);
	if (asked)
		ok = served_copy(&server->served, &channel, &request, &done);
	else
		channel_close(&channel);

	if (ok)
		fprintf(stderr,
			"%s %s %" PRIu64 " bytes at offset %" PRIu64 "\n",
			sockaddr_text(&info.peer).s,
			request.type == MESSAGE_GET ? "read" : "wrote", done,
			request.offset);
	else if (done)
		fprintf(stderr,
			"rdmareg: %s: %s; %" PRIu64 " bytes at offset %" PRIu64
			" were overwritten\n",
			sockaddr_text(&info.peer).s, channel.why, done,
			request.offset);
	else
		fprintf(stderr, "rdmareg: %s: %s\n",
			sockaddr_text(&info.peer).s, channel.why);
	if (asked && server->once) {
		server->succeeded = ok;
		server->over = true;
	}
	peer->finished = true;
	eventfd_write(server->finished_fd, 1);
	return NULL;
}

static void free_peer(struct peer *peer)
{
	rdmareg_conn_close(peer->conn);
	rdmareg_domain_close(peer->domain);
	*peer = (struct peer){};
}

/*
 * Returns false if a local resource ran out, so the caller should wait to
 * retry.
 */
static bool accept_peer(struct server *server, const char *device)
{
	struct rdmareg_endpoint_attr attr = channel_endpoint_attr();
	struct peer *peer = server->peers;
	int err;

	while (peer->conn)
		peer++;
	peer->server = server;
	peer->domain = rdmareg_domain_open(device);
	if (peer->domain)
		peer->conn = rdmareg_conn_accept(peer->domain, server->listener,
						 &attr, 0);
	if (!peer->conn) {
		bool gave_up = errno == ETIMEDOUT;

		if (!gave_up)
			complain(rdmareg_last_error());
		free_peer(peer);
		return gave_up;
	}

	err = pthread_create(&peer->thread, NULL, serve_peer, peer);
	if (err) {
		fprintf(stderr, "rdmareg: cannot start a thread: %s\n",
			strerror(err));
		free_peer(peer);
		return false;
	}
	server->nr_peers++;
	return true;
}

static void join_peers(struct server *server, bool all)
{
	for (unsigned int i = 0; i < server->max_peers; i++) {
		struct peer *peer = &server->peers[i];

		if (!peer->conn || !(all || peer->finished))
			continue;
		pthread_join(peer->thread, NULL);
		free_peer(peer);
		server->nr_peers--;
	}
}

/* Returns false if the listener is lost. */
static bool serve(struct server *server)
{
	enum {
		SIGNALS,
		FINISHED,
		REQUESTS
	};
	struct pollfd fds[] = {
		[SIGNALS] = { .fd = server->signals, .events = POLLIN },
		[FINISHED] = { .fd = server->finished_fd, .events = POLLIN },
		[REQUESTS] = { .events = POLLIN },
	};
	struct rdmareg_endpoint_info info;
	bool backing_off = false;
	eventfd_t count;

	while (!server->over && !fds[SIGNALS].revents) {
		/* Beyond the limit, requests wait in the listener's backlog. */
		fds[REQUESTS].fd =
			backing_off || server->nr_peers == server->max_peers ?
				-1 :
				rdmareg_listener_fd(server->listener);
		backing_off = poll(fds, REQUESTS + 1,
				   backing_off ? RETRY_MS : -1) < 0;
		if (backing_off)
			continue;
		if (fds[FINISHED].revents) {
			eventfd_read(server->finished_fd, &count);
			join_peers(server, false);
		}
		if (!fds[REQUESTS].revents)
			continue;
		if (rdmareg_listener_query(server->listener, &info,
					   sizeof(info)) ||
		    info.ended) {
			complain("cannot listen any longer: the RDMA device was removed");
			return false;
		}
		if (info.pending)
			backing_off = !accept_peer(server, info.device);
	}
	return true;
}

static void stop(struct server *server)
{
	rdmareg_listener_close(server->listener);
	for (unsigned int i = 0; i < server->max_peers; i++)
		if (server->peers[i].conn)
			rdmareg_conn_shutdown(server->peers[i].conn);
	join_peers(server, true);
}

static bool catch_signals(struct server *server)
{
	struct sigaction hangup;
	sigset_t set;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&set, SIGHUP);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
	server->signals = signalfd(-1, &set, SFD_CLOEXEC);
	server->finished_fd = eventfd(0, EFD_CLOEXEC);
	return server->signals >= 0 && server->finished_fd >= 0;
}

/* Returns NULL, or why it failed. */
static const char *start_listening(struct server *server)
{
	struct rdmareg_listener_attr attr = { .size = sizeof(attr),
					      .backlog = BACKLOG,
					      .tos = server->tos };
	struct rdmareg_endpoint_info info;
	union ip url;

	for (unsigned int i = 0; i < server->listen.count && !server->listener;
	     i++)
		server->listener =
			rdmareg_listener_open(&server->listen.ips[i].sa, &attr);
	if (!server->listener ||
	    rdmareg_listener_query(server->listener, &info, sizeof(info)))
		return rdmareg_last_error();

	url = ip_to_reach(&info.local);
	fputs("serving '", stdout);
	put_escaped(stdout, server->path);
	printf("' %s at rdma://%s\n",
	       server->writable ? "writable" : "read-only", ip_text(&url).s);
	fflush(stdout);
	return NULL;
}

static void allow(struct host *allowed, const char *text)
{
	union ip ip = parse_host("--source", text, AF_UNSPEC);

	/*
	 * Only a link-local peer's address tells which interface it arrived on.
	 */
	if (ip_zone(&ip) && !IN6_IS_ADDR_LINKLOCAL(&ip.in6.sin6_addr))
		usage_error("only a link-local --source can have a zone, not",
			    text);
	if (allowed->count == MAX_HOST_IPS)
		usage_error("--source is given too often", NULL);
	allowed->ips[allowed->count++] = ip;
}

static void parse(struct server *server, int argc, char **argv)
{
	static const struct option options[] = {
		{ "listen", required_argument, NULL, 'l' },
		{ "writable", no_argument, NULL, 'w' },
		{ "once", no_argument, NULL, 'o' },
		{ "source", required_argument, NULL, 's' },
		{ "peers", required_argument, NULL, 'p' },
		{ "timeout", required_argument, NULL, 't' },
		{ "tos", required_argument, NULL, 'Q' },
		OPTION_HELP,
		{},
	};
	const char *listen = NULL;
	int option;

	server->max_peers = DEFAULT_PEERS;
	server->timeout_ms = DEFAULT_TIMEOUT_MS;
	while ((option = next_option(argc, argv, options)) != -1) {
		if (option == 'l') {
			if (listen)
				usage_error("--listen can be given only once",
					    NULL);
			listen = optarg;
		} else if (option == 'w') {
			server->writable = true;
		} else if (option == 'o') {
			server->once = true;
		} else if (option == 's') {
			allow(&server->allowed, optarg);
		} else if (option == 'Q') {
			server->tos = parse_tos(optarg);
		} else if (option == 'p') {
			server->max_peers = parse_count("--peers", optarg, 1,
							MAX_PEERS);
		} else {
			server->timeout_ms = parse_seconds("--timeout", optarg,
							   MIN_TIMEOUT_MS,
							   MAX_TIMEOUT_MS);
		}
	}
	limit_arguments(argc, argv, 1);
	if (optind == argc)
		usage_error("no file was given", NULL);
	if (!listen)
		usage_error("--listen HOST:PORT must be given", NULL);
	server->path = argv[optind];
	server->listen = parse_host_port("--listen", listen, AF_UNSPEC, -1);
}

static int run(int argc, char **argv)
{
	static struct server server;
	const char *why;
	bool ok;

	parse(&server, argc, argv);
	why = served_open(&server.served, server.path, server.writable,
			  server.max_peers);
	if (!why && !catch_signals(&server))
		why = strerror(errno);
	why = why ?: start_listening(&server);
	if (why) {
		fputs("rdmareg: cannot serve '", stderr);
		put_escaped(stderr, server.path);
		fprintf(stderr, "': %s\n", why);
		return EXIT_FAILURE;
	}

	ok = serve(&server);
	stop(&server);
	if (ok && server.once && !server.taken)
		return complain("stopped before any copy was made");
	return ok && (!server.once || server.succeeded) ? EXIT_SUCCESS :
							  EXIT_FAILURE;
}

const struct command serve_command = {
	.name = "serve",
	.arguments = "FILE --listen HOST:PORT [OPTION]...",
	.summary = "offer a file to 'rdmareg cp'",
	.help = "Offer a file or a block device to 'rdmareg cp', until interrupted. Nothing is\n"
		"authenticated or encrypted: whoever can reach the address can read the file,\n"
		"and with --writable can overwrite it and make it any size.\n"
		"\nOptions:\n"
		"  --listen HOST:PORT  where to listen, also [IPv6]:PORT; port 0 picks one\n"
		"  --writable          let peers write the file too\n"
		"  --once              exit after one copy, with status 0 if it succeeded\n"
		"  --source IP         serve only peers that connect from there; up to 8 times\n"
		"  --peers N           how many to serve at once; more wait (default 32)\n"
		"  --timeout S         drop a peer that is silent so long (default 30)\n"
		"  --tos N             the IP type of service, such as 104 (default: the peer's)\n"
		"\nExamples:\n"
		"  rdmareg serve disk.img --listen 192.0.2.1:7471\n"
		"  touch in.tar; rdmareg serve in.tar --listen storage:7471 --writable --once\n"
		"  rdmareg serve /dev/sdb --listen '[2001:db8::1]:7471' --source 2001:db8::2\n",
	.run = run,
};
