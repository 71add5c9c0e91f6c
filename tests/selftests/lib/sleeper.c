// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Calls that wait, and what wakes them. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <rdmareg.h>

#include "check.h"
#include "rig.h"
#include "sleeper.h"

static void *run(void *arg)
{
	struct sleeper *sleeper = arg;

	sleeper->tid = gettid();
	sleeper->result = sleeper->call(sleeper->arg);
	sleeper->cause = rdmareg_last_cause();
	return NULL;
}

static void read_task_file(pid_t tid, const char *name, char *line, int size)
{
	char path[64];
	FILE *file;

	snprintf(path, sizeof(path), "/proc/self/task/%d/%s", tid, name);
	file = fopen(path, "re");
	if (!file || !fgets(line, size, file))
		fatal("the call returned without waiting");
	fclose(file);
}

static bool asleep(pid_t tid)
{
	char line[512];
	long nr;

	read_task_file(tid, "syscall", line, sizeof(line));
	nr = strtol(line, NULL, 10);
	read_task_file(tid, "stat", line, sizeof(line));
	return (nr == SYS_ioctl || nr == SYS_poll || nr == SYS_read) &&
	       strstr(line, ") S ");
}

void sleeper_start(struct sleeper *sleeper, int (*call)(void *arg), void *arg)
{
	*sleeper = (struct sleeper){ .call = call, .arg = arg };
	errno = pthread_create(&sleeper->thread, NULL, run, sleeper);
	if (errno)
		fatal("cannot start a thread");
	if (!eventually(sleeper->tid && asleep(sleeper->tid)))
		fatal("the call does not wait");
}

static void do_nothing(int sig)
{
	(void)sig;
}

void sleeper_interrupt(struct sleeper *sleeper)
{
	struct sigaction action = {
		.sa_handler = do_nothing,
		.sa_flags = SA_RESTART,
	};

	sigaction(SIGUSR1, &action, NULL);
	pthread_kill(sleeper->thread, SIGUSR1);
}

int sleeper_result(struct sleeper *sleeper)
{
	struct timespec until;

	clock_gettime(CLOCK_REALTIME, &until);
	until.tv_sec += TIMEOUT_MS / 1000;
	errno = pthread_timedjoin_np(sleeper->thread, NULL, &until);
	if (errno)
		fatal("the call was not woken");
	return sleeper->result;
}

bool sleeper_failed_with(struct sleeper *sleeper, int errnum, int cause)
{
	if (sleeper_result(sleeper) == -errnum && sleeper->cause == cause)
		return true;
	return complain("expected %s, %s; the call gave %d, %s",
			strerrorname_np(errnum), rdmareg_cause_name(cause),
			sleeper->result, rdmareg_cause_name(sleeper->cause));
}

bool polls_readable(int fd, int timeout_ms)
{
	struct pollfd watch = { .fd = fd, .events = POLLIN };

	return poll(&watch, 1, timeout_ms) == 1 && watch.revents == POLLIN;
}

long monotonic_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
