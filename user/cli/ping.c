// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* rdmareg ping: parses the options, and starts one end. */
#include "argument.h"
#include "ping-shared.h"

#define DEFAULT_PORT 18520
#define MAX_INTERVAL_MS (24 * 60 * 60 * 1000)

static int run_listener(const char *where, uint8_t tos)
{
	union ip ip = parse_host_port("--listen", where, AF_UNSPEC,
				      DEFAULT_PORT)
			      .ips[0];

	if (ip_is_wildcard(&ip))
		usage_error("--listen must be the address of one device, not",
			    where);
	return ping_listen(&ip, tos);
}

static int run(int argc, char **argv)
{
	static const struct option table[] = {
		{ "count", required_argument, NULL, 'c' },
		{ "interval", required_argument, NULL, 'i' },
		{ "listen", required_argument, NULL, 'l' },
		{ "size", required_argument, NULL, 's' },
		{ "source", required_argument, NULL, 'I' },
		{ "timeout", required_argument, NULL, 'W' },
		{ "tos", required_argument, NULL, 'Q' },
		OPTION_HELP,
		{},
	};
	struct ping_options options = {
		.size = 64,
		.interval_ms = 1000,
		.timeout_ms = 2000,
	};
	const char *listen_at = NULL, *source_text = NULL;
	bool sends = false;
	int option;

	while ((option = next_option(argc, argv, table)) != -1) {
		sends |= option != 'l' && option != 'Q';
		if (option == 'l')
			listen_at = optarg;
		else if (option == 'I')
			source_text = optarg;
		else if (option == 'Q')
			options.tos = parse_tos(optarg);
		else if (option == 'c')
			options.count = parse_count("--count", optarg, 1,
						    INT64_MAX);
		else if (option == 's')
			options.size = parse_size("--size", optarg,
						  PING_MIN_SIZE, PING_MAX_SIZE);
		else if (option == 'i')
			options.interval_ms =
				parse_seconds("--interval", optarg,
					      PING_MIN_INTERVAL_MS,
					      MAX_INTERVAL_MS);
		else
			options.timeout_ms = parse_seconds("--timeout", optarg,
							   1,
							   PING_MAX_TIMEOUT_MS);
	}
	limit_arguments(argc, argv, listen_at ? 0 : 1);
	/* Flush each line, also when the output is a pipe. */
	setvbuf(stdout, NULL, _IOLBF, 0);

	if (listen_at && sends)
		usage_error("--listen takes no other option than --tos", NULL);
	if (listen_at)
		return run_listener(listen_at, options.tos);
	if (optind == argc)
		usage_error("no host was given", NULL);
	if (source_text)
		options.source = parse_host("--source", source_text, AF_UNSPEC);
	options.host = parse_host_port("the host", argv[optind],
				       options.source.sa.sa_family,
				       DEFAULT_PORT);
	return ping_send(&options);
}

const struct command ping_command = {
	.name = "ping",
	.arguments = "HOST[:PORT] [OPTION]... | --listen HOST[:PORT]",
	.summary = "time datagram round trips to another host",
	.help = "Sends RDMA datagrams to a host that runs 'rdmareg ping --listen', and\n"
		"prints the address that they take, each round trip and the losses.\n"
		"HOST is a name, an IPv4 address or [IPv6]. The default port is 18520.\n"
		"\nOptions:\n"
		"  --count N           stop after N datagrams; by default, at Ctrl-C\n"
		"  --interval SECONDS  between datagrams; 1 by default\n"
		"  --timeout SECONDS   a later reply counts as lost; 2 by default\n"
		"  --size BYTES        from 16 to the RDMA MTU, such as 1K; 64 by default\n"
		"  --source IP         the local address to send from\n"
		"  --tos N             the IP type of service, such as 104; by default the\n"
		"                      port's, and for a listener each request's\n"
		"  --listen HOST       answer at this local address, until Ctrl-C\n"
		"\nExamples:\n"
		"  rdmareg ping --listen 192.0.2.1\n"
		"  rdmareg ping 192.0.2.1 --count 5\n"
		"  rdmareg ping '[2001:db8::1]:7000' --size 1K --interval 0.2\n"
		"\nThe exit status is 0 if there was a reply, 1 if there was none or the host\n"
		"is unknown, and 2 for any other error.\n",
	.run = run,
};
