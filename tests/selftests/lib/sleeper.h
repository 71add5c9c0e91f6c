/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_SLEEPER_H
#define SELFTESTS_SLEEPER_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* A thread in a call that waits. The call gives 0, a count or -errno. */
struct sleeper {
	int (*call)(void *arg);
	void *arg;
	pthread_t thread;
	atomic_int tid;
	int result;
	int cause;
};

/* Returns once the thread sleeps, interruptibly, in ioctl(), poll() or read(). */
void sleeper_start(struct sleeper *sleeper, int (*call)(void *arg), void *arg);
/* Runs a signal handler in the thread, with SA_RESTART. */
void sleeper_interrupt(struct sleeper *sleeper);
/* Both wait for the call to return. */
int sleeper_result(struct sleeper *sleeper);
bool sleeper_failed_with(struct sleeper *sleeper, int errnum, int cause);

#define EXPECT_WAKES_WITH(sleeper, errnum, cause) \
	EXPECT_TRUE(sleeper_failed_with(sleeper, errnum, RDMAREG_CAUSE_##cause))

bool polls_readable(int fd, int timeout_ms);
long monotonic_ms(void);

#endif
