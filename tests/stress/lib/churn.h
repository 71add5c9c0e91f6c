/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef STRESS_CHURN_H
#define STRESS_CHURN_H

#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

/*
 * A user program, in a child process. In each lap it makes one of every object,
 * moves and compares bytes through them, and gives them all up. It exits with a
 * failure on wrong bytes, on a wait that times out, and on any error in a lap
 * that nothing disturbed.
 */
enum churn_step {
	CHURN_OPEN,
	CHURN_CONNECT,
	CHURN_REGISTER,
	CHURN_TRANSFER,
	CHURN_DATAGRAM,
	CHURN_CLOSE,
	CHURN_STEPS
};

struct churn {
	pid_t pid;
	atomic_int step;
	atomic_ulong laps; /* that were completed */
	atomic_ulong cut; /* laps that failed after they had a domain */
	atomic_uint epoch; /* odd during a disturbance */
	atomic_int awaited; /* a step at which to post reached, or -1 */
	sem_t reached;
	atomic_bool stop;
};

struct churn *churn_start(unsigned int stream);
/* Returns just as it next begins @step. */
bool churn_reach(struct churn *churn, enum churn_step step);
/* Waits until it has completed one more lap. */
bool churn_laps(struct churn *churn);
/* Begins a disturbance, or ends it. */
void churn_disturb(struct churn *churn, bool disturbed);
/* These free it. The second gives the step that SIGKILL met, or -1. */
bool churn_stop(struct churn *churn);
int churn_kill(struct churn *churn);

#endif
