// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sends a datagram from one endpoint to another, through an address handle. */
#include "lib/demo.h"

#define QKEY 0x1234

int main(int argc, char **argv)
{
	struct rdmareg_endpoint_attr attr = { .size = sizeof(attr),
					      .qkey = QKEY };
	struct rdmareg_resolve_attr route = { .hop_limit = 7 };
	static const char text[] = "hello by datagram";
	struct rdmareg_dgram *sender, *receiver;
	struct rdmareg_endpoint_info info;
	struct rdmareg_address *address;
	struct rdmareg_domain *domain;
	struct rdmareg_sender from;
	char got[sizeof(text)] = "";

	if (argc != 2)
		errx(2, "usage: datagram LOCAL-IP");
	domain = must_make(rdmareg_domain_open(NULL));
	sender = must_make(rdmareg_dgram_open(domain, &attr));
	receiver = must_make(rdmareg_dgram_open(domain, &attr));
	must(rdmareg_dgram_query(receiver, &info, sizeof(info)));

	address = must_make(rdmareg_address_resolve(domain,
						    parse_address(argv[1], "0"),
						    &route, TIMEOUT_MS));
	must(rdmareg_dgram_send(sender, address, info.qpn, QKEY, text,
				sizeof(text), TIMEOUT_MS));
	say("sender", "makes a handle for %s with hop limit %d, and sends",
	    argv[1], route.hop_limit);

	must(rdmareg_dgram_receive(receiver, got, sizeof(got), &from,
				   TIMEOUT_MS));
	if (memcmp(got, text, sizeof(text)) ||
	    from.hop_limit != route.hop_limit)
		errx(1, "the datagram arrived changed");
	say("receiver", "gets \"%s\" with hop limit %d", got, from.hop_limit);

	must(rdmareg_address_put(address));
	rdmareg_dgram_close(sender);
	rdmareg_dgram_close(receiver);
	rdmareg_domain_close(domain);
	return 0;
}
