// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Starting tests/interop/peer.c, and talking to it line by line. */
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

bool peer_stop(struct peer *peer)
{
	fclose(peer->commands);
	fclose(peer->answers);
	free(peer->line);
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
