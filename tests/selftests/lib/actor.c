// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Who changes memory: its owner, another thread, or another process. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "actor.h"
#include "check.h"
#include "process.h"

const char *const actor_names[ACTORS] = {
	[LIBC] = "through libc",
	[RAW] = "by a raw system call",
	[THREAD] = "from another thread",
	[SIBLING] = "from a process with the same memory map",
	[OUTSIDER] = "from another process",
};

bool can_act(const struct change *change, enum actor actor)
{
	return actor == OUTSIDER ? change->flags & FROM_OUTSIDE :
				   !(change->flags & ONLY_OUTSIDE);
}

static int make(void *arg)
{
	struct act *act = arg;

	act->change->make(&act->site);
	return 0;
}

static void *make_in_thread(void *arg)
{
	make(arg);
	return NULL;
}

static void start_outsider(struct act *act)
{
	char byte;

	if (pipe(act->go))
		fatal("cannot make a pipe");
	act->outsider = fork_or_die();
	if (!act->outsider) {
		close(act->go[1]);
		_exit(read(act->go[0], &byte, 1) ?: make(act));
	}
	close(act->go[0]);
}

void act_prepare(struct act *act, const struct change *change, enum actor actor,
		 size_t length)
{
	*act = (struct act){ .change = change, .actor = actor };
	site_open(&act->site, change->kind, length);
	act->site.skip = act->site.skip ?: change_obstacle(change);
	act->site.arg = change->arg;
	act->site.raw = actor != LIBC;
	if (actor == OUTSIDER && !act->site.skip)
		start_outsider(act);
}

bool act_perform(struct act *act)
{
	static uint8_t stack[64 * KIB] __attribute__((aligned(16)));
	pthread_t thread;

	switch (act->actor) {
	case THREAD:
		return !pthread_create(&thread, NULL, make_in_thread, act) &&
		       !pthread_join(thread, NULL);
	case SIBLING:
		return child_succeeded(clone(make, stack + sizeof(stack),
					     CLONE_VM | CLONE_VFORK | SIGCHLD,
					     act));
	case OUTSIDER:
		close(act->go[1]);
		return child_succeeded(act->outsider);
	default:
		return !make(act);
	}
}
