/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_ACTOR_H
#define SELFTESTS_ACTOR_H

#include "changes.h"

enum actor {
	LIBC,
	RAW,
	THREAD,
	SIBLING,
	OUTSIDER,
	ACTORS
};

/* A change, who makes it, and the site that it is made to. */
struct act {
	const struct change *change;
	enum actor actor;
	struct site site;
	pid_t outsider;
	int go[2];
};

extern const char *const actor_names[ACTORS];

bool can_act(const struct change *change, enum actor actor);
/*
 * Opens the site, which the caller closes. Call it before anything is cached,
 * because it may fork, and a fork is an event of its own.
 */
void act_prepare(struct act *act, const struct change *change, enum actor actor,
		 size_t length);
/* Makes the change. An outsider does so only once. */
bool act_perform(struct act *act);

#endif
