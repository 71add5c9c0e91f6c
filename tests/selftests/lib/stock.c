// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a peer that uses only libibverbs can do with a key. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "buffer.h"
#include "check.h"
#include "process.h"
#include "stock.h"

#define PEER "build/tests/interop/peer"
/* IBV_WC_REM_ACCESS_ERR */
#define REFUSED "failed 10 "

static void end_command(struct stock *stock)
{
	if (fputc('\n', stock->commands) == EOF || fflush(stock->commands))
		fatal("cannot write to the peer");
}

static bool answers(struct stock *stock, const char *start)
{
	if (getline(&stock->line, &stock->line_size, stock->answers) < 0)
		fatal("the peer has gone");
	return !strncmp(stock->line, start, strlen(start)) ||
	       complain("the peer answered '%.*s', not '%s'",
			(int)strcspn(stock->line, "\n"), stock->line, start);
}

static void must_do(struct stock *stock)
{
	end_command(stock);
	if (!answers(stock, "ok"))
		fatal("cannot go on");
}

static void spawn(struct stock *stock)
{
	const char *ip = rig_env("RDMAREG_TEST_IP");
	int in[2], out[2];

	if (pipe2(in, O_CLOEXEC) || pipe2(out, O_CLOEXEC))
		fatal("cannot make a pipe");
	stock->pid = fork_or_die();
	if (!stock->pid) {
		if (dup2(in[0], STDIN_FILENO) >= 0 &&
		    dup2(out[1], STDOUT_FILENO) >= 0)
			execl(PEER, PEER, ip, NULL);
		perror(PEER);
		_exit(EXIT_FAILURE);
	}
	close(in[0]);
	close(out[1]);
	stock->commands = fdopen(in[1], "w");
	stock->answers = fdopen(out[0], "r");
	if (!stock->commands || !stock->answers)
		fatal("cannot open the pipes");
}

static void start(struct stock *stock)
{
	union ip_address ip;

	spawn(stock);
	fputs("listen", stock->commands);
	must_do(stock);
	ip = rig_ip(AF_INET, strtoul(stock->line + strlen("ok"), NULL, 10));
	fputs("accept", stock->commands);
	end_command(stock);
	stock->conn = rdmareg_conn_connect(stock->domain, &ip.sa, NULL,
					   TIMEOUT_MS);
	if (!stock->conn || !answers(stock, "ok"))
		fatal("cannot connect: %s", rdmareg_last_error());
}

void stock_stop(struct stock *stock)
{
	if (!stock->conn)
		return;
	rdmareg_conn_close(stock->conn);
	fclose(stock->commands);
	fclose(stock->answers);
	free(stock->line);
	if (!child_succeeded(stock->pid))
		fatal("the peer failed");
	*stock = (struct stock){ .domain = stock->domain,
				 .arena = stock->arena };
}

/* Gives the peer bytes that all differ from the key's. */
static void store_inverse(struct stock *stock, struct key key)
{
	fputs("store 0 ", stock->commands);
	for (size_t i = 0; i < key.length; i++)
		fprintf(stock->commands, "%02x", key.memory[i] ^ 0xff);
	must_do(stock);
}

static bool holds(struct stock *stock, struct key key, uint8_t flipped)
{
	fprintf(stock->commands, "show 0 %zu", key.length);
	must_do(stock);
	for (size_t i = 0; i < key.length; i++) {
		const char *at = stock->line + strlen("ok ") + 2 * i;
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
	fprintf(stock->commands, "%s %" PRIu64 " %u 0 %zu",
		write ? "write" : "read", key.iova, key.rkey, key.length);
	end_command(stock);
	ok = answers(stock, allowed ? "ok" : REFUSED) &&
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
