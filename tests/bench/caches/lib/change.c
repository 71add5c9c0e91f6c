// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A cache is stale if it gives the old key for an address that has a new page. */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "../../lib/changes.h"
#include "../../lib/registrar.h"
#include "subject.h"

#define LIMIT_SECONDS 10
#define FRAME_MASK ((UINT64_C(1) << 55) - 1)

static uint64_t frame_of(const char *addr)
{
	int fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	off_t offset = (uintptr_t)addr / getpagesize() * sizeof(uint64_t);
	uint64_t word;

	if (pread(fd, &word, sizeof(word), offset) != sizeof(word) || close(fd))
		err(EXIT_FAILURE, "cannot read the page map");
	return word & FRAME_MASK;
}

/* A thread that waits for a memory monitor may ignore all signals but SIGKILL. */
static void limit_time(void)
{
	const struct itimerspec limit = { .it_value.tv_sec = LIMIT_SECONDS };
	struct sigevent event = {
		.sigev_notify = SIGEV_SIGNAL,
		.sigev_signo = SIGKILL,
	};
	timer_t timer;

	if (timer_create(CLOCK_MONOTONIC, &event, &timer) ||
	    timer_settime(timer, 0, &limit, NULL))
		err(EXIT_FAILURE, "cannot set a timer");
}

static bool is_stale_after(const struct bench_change *change)
{
	const size_t length = BENCH_CHANGE_LENGTH;
	uint64_t key, frame;
	char *addr;
	void *pd;

	subject_open(16);
	pd = bench_verbs.open();
	limit_time();
	addr = memset(change->map(), 1, length);
	/* Pin the old page, so that the new one cannot be the same frame. */
	bench_verbs.create(pd, addr, length);
	frame = frame_of(addr);

	key = subject_use(addr, length);
	if (subject_use(addr, length) != key)
		errx(EXIT_FAILURE, "%s: no hit before it", change->name);
	change->apply(addr);
	memset(addr, 2, length);
	if (frame_of(addr) == frame)
		errx(EXIT_FAILURE, "%s: the page is the same", change->name);
	return subject_use(addr, length) == key;
}

void job_change(size_t index)
{
	if (index >= bench_change_count)
		errx(EXIT_FAILURE, "there is no change %zu", index);
	printf("%s ",
	       is_stale_after(&bench_changes[index]) ? "stale" : "fresh");
}
