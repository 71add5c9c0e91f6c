// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* PROGRAM JOB NUMBERS: does the job for each number, in a process of its own. */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../lib/setup.h"
#include "subject.h"

static const struct {
	const char *name;
	void (*run)(size_t number);
} jobs[] = {
	{ "hit", job_hit },
	{ "miss", job_miss },
	{ "evict", job_evict },
	{ "change", job_change },
};

static void run_alone(void (*run)(size_t number), size_t number)
{
	pid_t pid = fork();
	int status;

	if (!pid) {
		run(number);
		/* The cache is still open, so no destructor should run. */
		_exit(fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS);
	}
	if (pid < 0 || waitpid(pid, &status, 0) < 0)
		err(EXIT_FAILURE, "cannot run a child");
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
		dprintf(STDOUT_FILENO, "hang ");
	else if (status)
		errx(EXIT_FAILURE, "the job failed for %zu", number);
}

int main(int argc, char **argv)
{
	for (size_t i = 0; argc == 3 && i < ARRAY_SIZE(jobs); i++) {
		if (strcmp(argv[1], jobs[i].name))
			continue;
		for (char *word; (word = strsep(&argv[2], ","));)
			run_alone(jobs[i].run, strtoul(word, NULL, 10));
		return 0;
	}
	errx(EXIT_FAILURE, "usage: hit|miss|evict|change NUMBER[,NUMBER]...");
}
