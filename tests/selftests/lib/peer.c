// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Starts tests/interop/peer.c, sends it commands, and checks its answers. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "buffer.h"
#include "check.h"
#include "peer.h"
#include "process.h"
#include "rig.h"

#define PEER "build/tests/interop/peer"

void peer_start(struct peer *peer, int family)
{
	const char *ip = rig_env(family == AF_INET ? "RDMAREG_TEST_IP" :
						     "RDMAREG_TEST_IP6");
	int in[2], out[2];

	if (pipe2(in, O_CLOEXEC) || pipe2(out, O_CLOEXEC))
		fatal("pipe2");
	*peer = (struct peer){ .pid = fork_or_die() };
	if (!peer->pid) {
		if (dup2(in[0], STDIN_FILENO) >= 0 &&
		    dup2(out[1], STDOUT_FILENO) >= 0)
			execl(PEER, PEER, ip, NULL);
		perror(PEER);
		_exit(EXIT_FAILURE);
	}
	close(in[0]);
	close(out[1]);
	peer->commands = fdopen(in[1], "w");
	peer->answers = fdopen(out[0], "r");
	if (!peer->commands || !peer->answers)
		fatal("fdopen");
}

static void close_pipes(struct peer *peer)
{
	fclose(peer->commands);
	fclose(peer->answers);
	free(peer->line);
}

bool peer_stop(struct peer *peer)
{
	close_pipes(peer);
	return child_succeeded(peer->pid);
}

static void peer_vtell(struct peer *peer, const char *format, va_list args)
{
	vfprintf(peer->commands, format, args);
	if (fputc('\n', peer->commands) == EOF || fflush(peer->commands))
		fatal("cannot write to the peer");
}

void peer_tell(struct peer *peer, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	peer_vtell(peer, format, args);
	va_end(args);
}

bool peer_answers(struct peer *peer, const char *start)
{
	if (getline(&peer->line, &peer->line_size, peer->answers) < 0)
		return complain("the peer has gone");
	peer->line[strcspn(peer->line, "\n")] = '\0';
	if (strncmp(peer->line, start, strlen(start)))
		return complain("the peer answered '%.200s', not '%s'",
				peer->line, start);
	peer->unread = peer->line + strlen(start);
	return true;
}

bool peer_does(struct peer *peer, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	peer_vtell(peer, format, args);
	va_end(args);
	return peer_answers(peer, "ok");
}

uint64_t answered_number(struct peer *peer)
{
	char *start = peer->unread;
	uint64_t value = strtoull(start, &peer->unread, 10);

	if (peer->unread == start)
		fatal("no number in the answer '%.200s'", peer->line);
	return value;
}

void answered_bytes(struct peer *peer, uint8_t *buf, size_t length)
{
	char *word = peer->unread + strspn(peer->unread, " ");
	size_t digits = strcspn(word, " ");

	if (digits != 2 * length)
		fatal("the peer has %zu bytes, not %zu", digits / 2, length);
	for (size_t i = 0; i < length; i++) {
		char pair[] = { word[2 * i], word[2 * i + 1], '\0' };

		buf[i] = strtoul(pair, NULL, 16);
	}
	peer->unread = word + digits;
}

bool answer_matches(struct peer *peer, const void *bytes, size_t length)
{
	static uint8_t seen[PEER_MEMORY];

	answered_bytes(peer, seen, length);
	return bytes_match(seen, bytes, length);
}

const char *peer_hex(const uint8_t *bytes, size_t length)
{
	static const char digits[] = "0123456789abcdef";
	static char text[2 * PEER_MEMORY + 1];

	for (size_t i = 0; i < length; i++) {
		text[2 * i] = digits[bytes[i] >> 4];
		text[2 * i + 1] = digits[bytes[i] & 0xf];
	}
	text[2 * length] = '\0';
	return text;
}

bool peer_holds(struct peer *peer, const void *bytes, size_t length)
{
	return peer_does(peer, "show 0 %zu", length) &&
	       answer_matches(peer, bytes, length);
}

struct rdmareg_conn *peer_connect(struct peer *peer,
				  struct rdmareg_domain *domain, int family)
{
	struct rdmareg_conn *conn;
	union ip_address ip;

	if (!peer_does(peer, "listen"))
		return NULL;
	ip = rig_ip(family, answered_number(peer));
	peer_tell(peer, "accept");
	conn = rdmareg_conn_connect(domain, &ip.sa, NULL, TIMEOUT_MS);
	if (call_succeeded(conn ? 0 : -errno) && peer_answers(peer, "ok"))
		return conn;
	rdmareg_conn_close(conn);
	return NULL;
}

static void session_start(struct peer_session *session)
{
	peer_start(&session->peer, AF_INET);
	session->conn = peer_connect(&session->peer, session->domain, AF_INET);
	if (!session->conn)
		fatal("cannot connect to the peer");
}

void session_end(struct peer_session *session)
{
	if (!session->conn)
		return;
	rdmareg_conn_close(session->conn);
	session->conn = NULL;
	if (!peer_stop(&session->peer))
		fatal("the peer failed");
}

/*
 * With no NAK the peer would wait for ever. So the refusal is that our conn ends while
 * the peer has not answered. This ends the session.
 */
static bool session_ends_unanswered(struct peer_session *session)
{
	struct pollfd answer = { fileno(session->peer.answers), POLLIN, 0 };
	char byte;
	bool ok;

	ok = call_failed_with(rdmareg_conn_receive(session->conn, &byte, 1,
						   TIMEOUT_MS),
			      ENOTCONN, RDMAREG_CAUSE_ENDED) &&
	     (!poll(&answer, 1, 0) || complain("the peer's access completed"));
	kill(session->peer.pid, SIGKILL);
	waitpid(session->peer.pid, NULL, 0);
	close_pipes(&session->peer);
	rdmareg_conn_close(session->conn);
	session->conn = NULL;
	return ok;
}

/* Makes one RDMA access, and compares the memory of both sides afterwards. */
static bool session_access(struct peer_session *session, struct key key,
			   bool write, bool allowed)
{
	struct key arena = session->arena;
	struct peer *peer = &session->peer;
	uint8_t *expected = buffer_reserve(arena.length);
	uint8_t *inverse = inverse_of(key);
	bool ok;

	memcpy(expected, arena.memory, arena.length);
	if (write && allowed)
		memcpy(expected + (key.memory - arena.memory), inverse,
		       key.length);

	if (!session->conn)
		session_start(session);
	if (!peer_does(peer, "store 0 %s", peer_hex(inverse, key.length)))
		fatal("cannot fill the peer's memory");
	peer_tell(peer, "%s %" PRIu64 " %u 0 %zu", write ? "write" : "read",
		  key.iova, key.rkey, key.length);
	if (!allowed && rig_refuses_silently())
		ok = session_ends_unanswered(session);
	else
		ok = peer_answers(peer, allowed ? "ok" : REFUSED) &&
		     peer_holds(peer, allowed ? key.memory : inverse,
				key.length);
	ok = ok && bytes_match(arena.memory, expected, arena.length);
	buffer_free(inverse, key.length);
	buffer_free(expected, arena.length);

	/* A refusal ends the connection, and a peer can connect only once. */
	if (!allowed || !ok)
		session_end(session);
	return ok;
}

bool session_reaches(struct peer_session *session, struct key key)
{
	return session_access(session, key, false, true) &&
	       session_access(session, key, true, true);
}

bool session_is_refused(struct peer_session *session, struct key key)
{
	return session_access(session, key, true, false) &&
	       session_access(session, key, false, false);
}
