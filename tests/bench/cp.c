// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* rdmareg cp, from its start to its exit, beside perftest's bare transfers. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/command.h"
#include "lib/perftest.h"
#include "lib/report.h"
#include "lib/setup.h"

#define FILE_SIZE (64 * MIB)
#define MESSAGE_SIZE (64 * KIB)
#define MESSAGES 256
#define COPIES 3
#define TARGET 0.9

#define ORIGINAL "/dev/shm/bench-cp-original"
#define SERVED "/dev/shm/bench-cp-served"
#define COPY "/dev/shm/bench-cp-copy"

#define BATCHED "-N --post_list 64 --cq-mod 64"

struct copy {
	const char *from;
	const char *to;
};

static pid_t server;

static void clean_up(void)
{
	if (server > 0 && !kill(server, SIGTERM))
		waitpid(server, NULL, 0);
	unlink(ORIGINAL);
	unlink(SERVED);
	unlink(COPY);
}

static void make_files(void)
{
	uint64_t *block = bench_calloc(1, MIB), next = 0;
	FILE *original = fopen(ORIGINAL, "w"), *served = fopen(SERVED, "w");

	if (!original || !served)
		err(EXIT_FAILURE, "cannot make the files");
	for (size_t done = 0; done < FILE_SIZE; done += MIB) {
		for (size_t i = 0; i < MIB / sizeof(*block); i++)
			block[i] = next++;
		fwrite(block, MIB, 1, original);
	}
	if (ferror(original) || fclose(original) || fclose(served))
		err(EXIT_FAILURE, "cannot write the files");
	free(block);
}

/* Returns the URL that it prints. */
static char *start_server(void)
{
	char *listen = bench_text("%s:0", bench_env("RDMAREG_TEST_IP"));
	char line[256] = "";
	const char *url;
	int fds[2];

	if (pipe2(fds, O_CLOEXEC))
		err(EXIT_FAILURE, "pipe");
	server = fork();
	if (!server) {
		prctl(PR_SET_PDEATHSIG, SIGTERM);
		dup2(fds[1], STDOUT_FILENO);
		dup2(fds[1], STDERR_FILENO);
		execlp("rdmareg", "rdmareg", "serve", SERVED, "--writable",
		       "--listen", listen, NULL);
		_exit(EXIT_FAILURE);
	}
	close(fds[1]);
	if (read(fds[0], line, sizeof(line) - 1) < 0)
		err(EXIT_FAILURE, "read");
	line[strcspn(line, "\n")] = '\0';
	url = strstr(line, "rdma://");
	if (!url)
		errx(EXIT_FAILURE, "rdmareg serve did not start: %s", line);
	return bench_text("%s", url);
}

static void run_copy(void *context)
{
	const struct copy *copy = context;

	bench_command("rdmareg", "cp", copy->from, copy->to);
}

static void copy_one_byte(void *url)
{
	bench_command("rdmareg", "cp", url, "/dev/null", "--length", "1");
}

/*
 * Starting a program waits for the host's files, and meanwhile a clock that counts
 * instructions can jump by seconds. So the best of several copies counts. The file
 * @emptied, if any, is truncated before each.
 */
static double copy_rate(const char *from, const char *to, const char *emptied)
{
	struct copy copy = { from, to };
	double best = 0;

	for (int i = 0; i < COPIES; i++) {
		double rate;

		if (emptied && truncate(emptied, 0) && errno != ENOENT)
			err(EXIT_FAILURE, "cannot truncate %s", emptied);
		rate = (double)FILE_SIZE * 1e9 / bench_once(run_copy, &copy);
		best = MAX(best, rate);
	}
	return best;
}

/* Polling on the one CPU can starve rxe, so the best of several ways counts. */
static double peer_rate(const char *program, size_t count)
{
	static const struct bench_perftest ways[] = {
		{ .options = "-N" },
		{ .options = BATCHED, .idle = true },
		{ .options = BATCHED " --events" }, /* not for writes */
	};
	double best = 0;

	for (size_t i = 0; i < count; i++) {
		double rate = bench_perftest_bandwidth(program, &ways[i],
						       MESSAGE_SIZE, MESSAGES);

		best = MAX(best, rate);
	}
	return best;
}

static void row(const char *label, double ours, double peer, double target)
{
	bench_row_at_least(label, ours / KIB, peer / KIB, target);
}

int main(void)
{
	const char *unit = bench_counts_instructions() ?
				   "KiB per 10^9 instructions" :
				   "KiB/s";
	double peer;
	char *url;

	atexit(clean_up);
	make_files();
	url = start_server();
	/* The first run reads the program from the host. */
	bench_command("rdmareg", "cp", url, "/dev/null");

	peer = peer_rate("ib_write_bw", 2);
	bench_table("cp of 64 MiB to the server", unit, "cp", "ib_write_bw");
	row("into an empty file", copy_rate(ORIGINAL, url, SERVED), peer,
	    TARGET);
	bench_command("cmp", ORIGINAL, SERVED);
	row("over the same file", copy_rate(ORIGINAL, url, NULL), peer, TARGET);

	peer = peer_rate("ib_read_bw", 3);
	bench_table("cp of 64 MiB from the server", unit, "cp", "ib_read_bw");
	row("into an empty file", copy_rate(url, COPY, COPY), peer, TARGET);
	bench_command("cmp", ORIGINAL, COPY);
	row("into /dev/null", copy_rate(url, "/dev/null", NULL), peer,
	    BENCH_NO_TARGET);
	printf("\ncp of one byte: %.0f %s\n", bench_once(copy_one_byte, url),
	       bench_unit());
	return EXIT_SUCCESS;
}
