// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * rdmareg cp: copies between a local file and the file that rdmareg serve
 * offers.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "argument.h"
#include "command.h"
#include "destination.h"
#include "host.h"
#include "progress.h"
#include "transfer.h"

#define SCHEME "rdma://"

struct copy {
	const char *from;
	const char *to;
	struct message request;
	struct host server;
	union ip source; /* AF_UNSPEC without --source */
	int timeout_ms;
	uint8_t tos;

	struct rdmareg_domain *domain;
	struct rdmareg_conn *conn;
	struct channel channel;
	struct transfer transfer;
	struct version version; /* used if the source is local */
};

/* For the signal handler. */
static struct destination destination;
static const struct copy *current_copy;

static char *put_number(char *at, uint64_t number)
{
	char digits[20];
	size_t count = 0;

	do {
		digits[count++] = (char)('0' + number % 10);
		number /= 10;
	} while (number);
	while (count)
		*at++ = digits[--count];
	return at;
}

/*
 * An upper bound on the destination bytes that the copy has overwritten so far.
 */
static uint64_t overwritten_bytes(const struct copy *copy)
{
	const struct message *error = &copy->channel.peer_error;

	if (copy->request.type == MESSAGE_GET)
		return destination.is_device ? copy->transfer.touched :
					       destination.overwritten;
	if ((error->fault == FAULT_WRITE || error->fault == FAULT_NO_SPACE) &&
	    error->value)
		return error->value;
	return copy->channel.upload_staged ? 0 : copy->transfer.touched;
}

/*
 * The end of an error line, which says what was overwritten. Async-signal-safe.
 */
static struct text overwritten_text(const struct copy *copy)
{
	uint64_t bytes = copy ? overwritten_bytes(copy) : 0;
	struct text text = {};
	char *at = text.s;

	if (bytes) {
		at = put_number(stpcpy(at, "; up to "), bytes);
		at = put_number(stpcpy(at, " bytes at offset "),
				copy->request.type == MESSAGE_GET ?
					destination.offset :
					copy->request.offset);
		at = stpcpy(at, " were overwritten");
	}
	*at = '\n';
	return text;
}

static void on_signal(int number)
{
	char line[64 + sizeof(struct text)];

	destination_discard(&destination);
	progress_erase();
	stpcpy(stpcpy(line, "rdmareg: the copy was interrupted"),
	       overwritten_text(current_copy).s);
	if (write(STDERR_FILENO, line, strlen(line)) < 0)
		errno = 0;
	/* Die of the signal, so that a calling shell stops its script too. */
	signal(number, SIG_DFL);
	raise(number);
}

static void catch_signals(void)
{
	struct sigaction action = { .sa_handler = on_signal }, hangup;

	sigfillset(&action.sa_mask);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaction(SIGHUP, &action, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

static int fail(const struct copy *copy, const char *why)
{
	progress_erase();
	fputs("rdmareg: cannot copy '", stderr);
	put_escaped(stderr, copy->from);
	fputs("' to '", stderr);
	put_escaped(stderr, copy->to);
	fprintf(stderr, "': %s%s", why, overwritten_text(copy).s);
	return EXIT_FAILURE;
}

static bool is_remote(const char *name)
{
	return !strncasecmp(name, SCHEME, strlen(SCHEME));
}

static struct host parse_server(const char *url, int family)
{
	const char *start = url + strlen(SCHEME);
	const char *slash = strchrnul(start, '/');
	struct host server;

	if (*slash && slash[1])
		usage_error("a server has one file, so no path can follow the port in",
			    url);
	server = parse_host_port("the server", strndupa(start, slash - start),
				 family, -1);
	if (!ip_port(&server.ips[0]))
		usage_error("the port cannot be 0 in", url);
	return server;
}

static void parse(struct copy *copy, int argc, char **argv)
{
	static const struct option options[] = {
		{ "offset", required_argument, NULL, 'o' },
		{ "length", required_argument, NULL, 'l' },
		{ "source", required_argument, NULL, 's' },
		{ "timeout", required_argument, NULL, 't' },
		{ "tos", required_argument, NULL, 'Q' },
		OPTION_HELP,
		{},
	};
	struct message *request = &copy->request;
	int option;

	request->type = MESSAGE_REPLACE;
	request->length = LENGTH_UNKNOWN;
	copy->timeout_ms = DEFAULT_TIMEOUT_MS;
	while ((option = next_option(argc, argv, options)) != -1) {
		if (option == 'o')
			request->offset = parse_size("--offset", optarg, 0,
						     POSITION_MAX);
		else if (option == 'l')
			request->length = parse_size("--length", optarg, 0,
						     POSITION_MAX);
		else if (option == 'Q')
			copy->tos = parse_tos(optarg);
		else if (option == 's')
			copy->source = parse_host("--source", optarg,
						  AF_UNSPEC);
		else
			copy->timeout_ms = parse_seconds("--timeout", optarg,
							 MIN_TIMEOUT_MS,
							 MAX_TIMEOUT_MS);
		if (option == 'o' || option == 'l')
			request->type = MESSAGE_PUT;
	}
	limit_arguments(argc, argv, 2);
	if (argc - optind < 2)
		usage_error("a source and a destination must be given", NULL);
	copy->from = argv[optind];
	copy->to = argv[optind + 1];
	if (is_remote(copy->from) == is_remote(copy->to))
		usage_error("exactly one side must be " SCHEME "HOST:PORT",
			    NULL);
	if (is_remote(copy->from))
		request->type = MESSAGE_GET;
	copy->server = parse_server(is_remote(copy->from) ? copy->from :
							    copy->to,
				    copy->source.sa.sa_family);
}

/* The bytes left to read, or LENGTH_UNKNOWN if the size cannot be known. */
static uint64_t bytes_left(int fd, const struct stat *status)
{
	off_t position, size;

	/*
	 * Files in /proc and /sys have no blocks, and their size means nothing.
	 */
	if (S_ISREG(status->st_mode) ?
		    !status->st_blocks &&
			    status->st_size <= sysconf(_SC_PAGESIZE) :
		    !S_ISBLK(status->st_mode))
		return LENGTH_UNKNOWN;
	position = lseek(fd, 0, SEEK_CUR);
	size = lseek(fd, 0, SEEK_END);
	if (position < 0 || size < 0 || lseek(fd, position, SEEK_SET) < 0)
		return LENGTH_UNKNOWN;
	return size > position ? size - position : 0;
}

/*
 * This function and those like it return NULL, or the reason for the failure.
 */
static const char *open_source(struct copy *copy)
{
	struct message *request = &copy->request;
	struct transfer *transfer = &copy->transfer;
	struct stat status;
	uint64_t left;

	transfer->fd = !strcmp(copy->from, "-") ?
			       STDIN_FILENO :
			       open(copy->from,
				    O_RDONLY | O_NOCTTY | O_CLOEXEC);
	if (transfer->fd < 0 || fstat(transfer->fd, &status))
		return strerror(errno);
	if (S_ISDIR(status.st_mode))
		return "the source is a directory";

	left = bytes_left(transfer->fd, &status);
	if (request->length == LENGTH_UNKNOWN)
		request->length = left;
	if (request->length > left)
		return "the source is shorter than --length";
	posix_fadvise(transfer->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
	if (left == LENGTH_UNKNOWN)
		return NULL;

	transfer->version = &copy->version;
	if (version_begin(&copy->version, transfer->fd, &status,
			  lseek(transfer->fd, 0, SEEK_CUR), request->length))
		return "another copy or program is writing the source";
	return NULL;
}

static const char *open_destination(struct copy *copy)
{
	const char *why = destination_open(&destination, copy->to);

	copy->transfer.fd = destination.fd;
	return why;
}

static bool connect_to(struct copy *copy, const union ip *server)
{
	struct rdmareg_endpoint_attr attr = channel_endpoint_attr();
	union ip device = ip_of_device(&copy->source, server);

	attr.queue.tos = copy->tos;
	if (copy->source.sa.sa_family != AF_UNSPEC)
		attr.src = &copy->source.sa;
	copy->domain = ip_open_domain(&device.sa);
	if (!copy->domain)
		return false;
	copy->conn = rdmareg_conn_connect(copy->domain, &server->sa, &attr,
					  copy->timeout_ms);
	if (!copy->conn)
		rdmareg_domain_close(copy->domain);
	return copy->conn;
}

static const char *connect_to_server(struct copy *copy)
{
	static char why[1024];
	bool refused = false;

	/*
	 * Prefer to report a refusal, since it shows that the host was reached.
	 */
	for (unsigned int i = 0; i < copy->server.count; i++) {
		if (connect_to(copy, &copy->server.ips[i]))
			return NULL;
		if (refused)
			continue;
		refused = rdmareg_last_cause() == RDMAREG_CAUSE_REFUSED;
		snprintf(why, sizeof(why), "%s%s", rdmareg_last_error(),
			 refused ? "; is 'rdmareg serve' running there?" : "");
	}
	return why;
}

static bool negotiate(struct copy *copy)
{
	const struct message *request = &copy->request;
	struct message answer;

	if (!channel_send(&copy->channel, request, NULL) ||
	    !channel_expect(&copy->channel, MESSAGE_ACCEPT, &answer))
		return false;
	/*
	 * Only a GET may leave the length open, and the server must then give
	 * it.
	 */
	if (request->type == MESSAGE_GET && request->length == LENGTH_UNKNOWN ?
		    answer.length == LENGTH_UNKNOWN :
		    answer.length != request->length)
		return channel_fail(&copy->channel, FAULT_MALFORMED, 0);
	copy->transfer.length = answer.length;
	return true;
}

static bool download(struct copy *copy)
{
	/*
	 * All bytes have arrived, so losing the server must not cancel the
	 * commit.
	 */
	static const atomic_bool never;
	int err;

	if (destination.is_device && copy->transfer.length > destination.room)
		return channel_fail_text(&copy->channel, FAULT_NO_SPACE,
					 "the device has room for %" PRIu64
					 " of the %" PRIu64
					 " bytes, so nothing was written",
					 destination.room,
					 copy->transfer.length);
	if (!transfer_receive(&copy->transfer))
		return false;
	channel_pause(&copy->channel);
	err = destination_commit(&destination, copy->timeout_ms, &never);
	channel_resume(&copy->channel);
	if (err)
		return channel_fail_file(&copy->channel, FAULT_WRITE, err);
	/* The copy is complete even if the server misses this confirmation. */
	transfer_confirm(&copy->transfer);
	return true;
}

static void show_progress(const struct transfer *transfer)
{
	progress_show(transfer->done, transfer->length);
}

static int run(int argc, char **argv)
{
	static struct copy copy;
	struct transfer *transfer = &copy.transfer;
	const char *why;
	bool downloading, ok;

	copy = (struct copy){};
	parse(&copy, argc, argv);
	current_copy = &copy;
	downloading = copy.request.type == MESSAGE_GET;
	catch_signals();
	why = downloading ? open_destination(&copy) : open_source(&copy);
	if (!why && copy.request.length != LENGTH_UNKNOWN &&
	    copy.request.length > POSITION_MAX - copy.request.offset)
		why = "the range ends past the largest size of a file";
	why = why ?: connect_to_server(&copy);
	if (why) {
		destination_discard(&destination);
		return fail(&copy, why);
	}

	transfer->channel = &copy.channel;
	transfer->memory = lockable_memory();
	if (isatty(STDERR_FILENO) && !isatty(transfer->fd))
		transfer->progress = show_progress;
	progress_start();
	ok = channel_open(&copy.channel, copy.domain, copy.conn,
			  copy.timeout_ms) &&
	     negotiate(&copy) &&
	     (downloading ? download(&copy) : transfer_send(transfer));
	destination_discard(&destination);
	channel_close(&copy.channel);
	rdmareg_conn_close(copy.conn);
	rdmareg_domain_close(copy.domain);

	if (!ok)
		return fail(&copy, copy.channel.why);
	if (transfer->progress)
		progress_finish(transfer->done);
	return EXIT_SUCCESS;
}

const struct command cp_command = {
	.name = "cp",
	.arguments = "SRC DST [OPTION]...",
	.summary = "copy from or to a served file",
	.help = "Copy from or to the file that 'rdmareg serve' offers. One side is\n"
		"rdma://HOST:PORT or rdma://[IPv6]:PORT. The other is a local file, or - for\n"
		"standard input or output. Nothing is authenticated or encrypted.\n"
		"\nA download replaces the local file: with --offset or --length, it then holds\n"
		"only that range. An upload replaces the served file. A file is replaced only\n"
		"when the copy is whole, and keeps its owner, mode and extended attributes.\n"
		"A block device, and an upload with --offset or --length, are written in place;\n"
		"the rest is kept, and an error says what was overwritten.\n"
		"\nOptions:\n"
		"  --offset SIZE  where to start in the served file, such as 4K or 1MiB\n"
		"  --length SIZE  how much to copy (default: up to the end of the source)\n"
		"  --source IP    the local address to connect from\n"
		"  --timeout S    give up on a server that is silent so long (default 30)\n"
		"  --tos N        the IP type of service, such as 104 (default: the port's)\n"
		"\nExamples:\n"
		"  rdmareg cp rdma://192.0.2.1:7471 disk.img\n"
		"  rdmareg cp patch.bin 'rdma://[2001:db8::1]:7471' --offset 1MiB\n"
		"  rdmareg cp rdma://storage:7471 - --length 4K | xxd\n"
		"  tar c src | rdmareg cp - rdma://storage:7471\n",
	.run = run,
};
