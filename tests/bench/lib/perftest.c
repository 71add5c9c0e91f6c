// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Runs both ends of a program of perftest, and reads its report. */
#include <err.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "perftest.h"
#include "setup.h"

#define AUTOGROUP "/proc/sys/kernel/sched_autogroup_enabled"
#define PORT 18515
#define MAX_WORDS 32
#define LIMIT_S 300

/* In a report, after the size and the count. */
#define COLUMN_AVERAGE_BANDWIDTH 1
#define COLUMN_TYPICAL_LATENCY 2

struct end {
	pid_t pid;
	FILE *output;
};

static struct end start(char *command, bool idle)
{
	struct end end = { .output = tmpfile() };
	const struct sched_param param = {};
	char *argv[MAX_WORDS] = {};

	end.pid = end.output ? fork() : -1;
	if (end.pid < 0)
		err(EXIT_FAILURE, "cannot fork for %s", command);
	if (end.pid)
		return end;

	for (size_t i = 0; i < MAX_WORDS - 1; i++)
		argv[i] = strtok(i ? NULL : command, " ");
	alarm(LIMIT_S);
	if (argv[0] && !prctl(PR_SET_PDEATHSIG, SIGKILL) &&
	    dup2(fileno(end.output), STDOUT_FILENO) >= 0 &&
	    dup2(STDOUT_FILENO, STDERR_FILENO) >= 0 &&
	    !(idle && sched_setscheduler(0, SCHED_IDLE, &param)))
		execvp(argv[0], argv);
	warn("cannot run %s", command);
	_exit(EXIT_FAILURE);
}

static _Noreturn void fail(const struct end *end, const char *command,
			   const char *why)
{
	char line[256];

	rewind(end->output);
	while (fgets(line, sizeof(line), end->output))
		fputs(line, stderr);
	errx(EXIT_FAILURE, "%s: %s", command, why);
}

static void finish(const struct end *end, const char *command)
{
	int status;

	if (waitpid(end->pid, &status, 0) < 0 || status)
		fail(end, command, "failed");
	rewind(end->output);
}

/* A trial connection would be taken for the client. */
static bool listening(void)
{
	FILE *table = fopen("/proc/net/tcp", "re");
	char line[256], wanted[32];
	bool found = false;

	if (!table)
		err(EXIT_FAILURE, "/proc/net/tcp");
	snprintf(wanted, sizeof(wanted), ":%04X 00000000:0000 0A", PORT);
	while (!found && fgets(line, sizeof(line), table))
		found = strstr(line, wanted);
	fclose(table);
	return found;
}

static double read_report(FILE *output, size_t size, unsigned int count,
			  unsigned int column)
{
	char line[256], *rest;
	double value = 0;

	while (fgets(line, sizeof(line), output)) {
		if (strtoul(line, &rest, 10) != size ||
		    strtoul(rest, &rest, 10) != count)
			continue;
		for (unsigned int i = 0; i <= column; i++)
			value = strtod(rest, &rest);
	}
	return value;
}

static double run(const char *program, const struct bench_perftest *how,
		  size_t size, unsigned int count, unsigned int column)
{
	/* A long QP timeout, as rdma_cm gives a conn: nothing is sent twice. */
	char *command = bench_text("%s -F -u 19 -d %s -p %d -s %zu -n %u %s",
				   program, bench_env("RDMAREG_TEST_DEV"), PORT,
				   size, count, how->options);
	struct end server = start(command, how->idle), client;
	double value;

	while (!listening()) {
		if (waitpid(server.pid, NULL, WNOHANG))
			fail(&server, command, "did not listen");
		usleep(20000);
	}
	/* In a group of its session's, SCHED_IDLE would yield to no worker. */
	bench_write_file(AUTOGROUP, how->idle ? "0" : "1");
	client = start(bench_text("%s %s", command,
				  bench_env("RDMAREG_TEST_IP")),
		       how->idle);
	finish(&client, command);
	finish(&server, command);
	bench_write_file(AUTOGROUP, "1");

	value = read_report(client.output, size, count, column);
	if (!(value > 0))
		fail(&client, command, "no figure in its report");
	fclose(client.output);
	fclose(server.output);
	return value;
}

/* Its "MB" is a MiB. */
double bench_perftest_bandwidth(const char *program,
				const struct bench_perftest *how, size_t size,
				unsigned int count)
{
	return run(program, how, size, count, COLUMN_AVERAGE_BANDWIDTH) * MIB;
}

double bench_perftest_latency(const char *program,
			      const struct bench_perftest *how, size_t size,
			      unsigned int count)
{
	return run(program, how, size, count, COLUMN_TYPICAL_LATENCY) * 1000;
}
