// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a peer that uses only libibverbs can do with a key. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "buffer.h"
#include "check.h"
#include "stock.h"

static void must(bool done)
{
	if (!done)
		fatal("cannot go on");
}

static void start(struct stock *stock)
{
	union ip_address ip;

	peer_start(&stock->peer, AF_INET);
	must(peer_does(&stock->peer, "listen"));
	ip = rig_ip(AF_INET, strtoul(stock->peer.unread, NULL, 10));
	peer_tell(&stock->peer, "accept");
	stock->conn = rdmareg_conn_connect(stock->domain, &ip.sa, NULL,
					   TIMEOUT_MS);
	if (!stock->conn || !peer_answers(&stock->peer, "ok"))
		fatal("cannot connect: %s", rdmareg_last_error());
}

void stock_stop(struct stock *stock)
{
	if (!stock->conn)
		return;
	rdmareg_conn_close(stock->conn);
	if (!peer_stop(&stock->peer))
		fatal("the peer failed");
	*stock = (struct stock){ .domain = stock->domain,
				 .arena = stock->arena };
}

/* Gives the peer bytes that all differ from the key's. */
static void store_inverse(struct stock *stock, struct key key)
{
	fputs("store 0 ", stock->peer.commands);
	for (size_t i = 0; i < key.length; i++)
		fprintf(stock->peer.commands, "%02x", key.memory[i] ^ 0xff);
	must(peer_does(&stock->peer, "%s", ""));
}

static bool holds(struct stock *stock, struct key key, uint8_t flipped)
{
	must(peer_does(&stock->peer, "show 0 %zu", key.length));
	for (size_t i = 0; i < key.length; i++) {
		const char *at = stock->peer.line + strlen("ok ") + 2 * i;
		const char digits[] = { at[0], at[1], '\0' };

		if (strtoul(digits, NULL, 16) != (key.memory[i] ^ flipped))
			return complain("the peer's byte %zu is wrong", i);
	}
	return true;
}

static bool tries(struct stock *stock, struct key key, bool write, bool allowed)
{
	struct key arena = stock->arena;
	uint8_t *expected = buffer_reserve(arena.length);
	bool ok;

	memcpy(expected, arena.memory, arena.length);
	for (size_t i = 0; write && allowed && i < key.length; i++)
		expected[key.memory - arena.memory + i] ^= 0xff;

	if (!stock->conn)
		start(stock);
	store_inverse(stock, key);
	peer_tell(&stock->peer, "%s %" PRIu64 " %u 0 %zu",
		  write ? "write" : "read", key.iova, key.rkey, key.length);
	ok = peer_answers(&stock->peer, allowed ? "ok" : REFUSED) &&
	     bytes_match(arena.memory, expected, arena.length) &&
	     holds(stock, key, allowed ? 0 : 0xff);
	buffer_free(expected, arena.length);

	/* A refusal ends the connection, and a peer makes only one. */
	if (!allowed || !ok)
		stock_stop(stock);
	return ok;
}

bool stock_reaches(struct stock *stock, struct key key)
{
	return tries(stock, key, false, true) && tries(stock, key, true, true);
}

bool stock_is_refused(struct stock *stock, struct key key)
{
	return tries(stock, key, true, false) &&
	       tries(stock, key, false, false);
}
