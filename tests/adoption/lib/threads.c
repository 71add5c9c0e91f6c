// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Threads replace the pages of their own buffers while others are sending. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../selftests/lib/actor.h"
#include "../../selftests/lib/check.h"
#include "transfer.h"
#include "trials.h"

#define DEFAULT_ROUNDS 5
#define CHANGES_PER_ROUND 3
#define TRANSFERS_PER_CHANGE 3

/* These never leave a hole, into which another thread's mmap() could fall. */
static const char *const usable[] = {
	"MAP_FIXED",	     "MADV_DONTNEED",	   "MADV_REMOVE",
	"a hole in a memfd", "truncating a memfd", "SHM_REMAP",
};

struct sender {
	pthread_t thread;
	int lane;
	unsigned int seed;
	long transfers, wrong;
};

static int setting(const char *name, int otherwise)
{
	const char *text = getenv(name);

	return text ? (int)strtol(text, NULL, 10) : otherwise;
}

static const struct change *pick_change(struct sender *s)
{
	const char *name =
		usable[rand_r(&s->seed) % (sizeof(usable) / sizeof(*usable))];

	for (size_t i = 0; i < change_count; i++)
		if (!strcmp(changes[i].name, name))
			return &changes[i];
	fatal("there is no change named %s", name);
}

static void send_some(struct sender *s, const struct act *act)
{
	for (int i = 0; i < TRANSFERS_PER_CHANGE; i++, s->transfers++) {
		const struct route *route =
			&routes[rand_r(&s->seed) % route_count];

		if (!transfer_new(route, s->lane, act->site.addr) &&
		    !s->wrong++)
			complain("%s: wrong bytes after %s %s", route->name,
				 act->change->name, actor_names[act->actor]);
	}
}

/* Each round has a new site, often where another thread's has just been. */
static void *run_sender(void *arg)
{
	int rounds = setting("RDMAREG_TEST_ROUNDS", DEFAULT_ROUNDS);
	struct sender *s = arg;
	struct act act;

	while (rounds-- > 0) {
		act_prepare(&act, pick_change(s), rounds % 4 ? RAW : LIBC,
			    LENGTH);
		send_some(s, &act);
		for (int i = 0; i < CHANGES_PER_ROUND; i++) {
			act_perform(&act);
			send_some(s, &act);
		}
		site_close(&act.site);
	}
	return NULL;
}

void test_threads(void)
{
	long transfers = 0, wrong = 0, misses, pins = pins_made();
	struct sender senders[LANES];

	for (int i = 0; i < LANES; i++) {
		struct sender *s = &senders[i];

		*s = (struct sender){
			.lane = i,
			.seed = setting("RDMAREG_TEST_SEED", 1) * LANES + i,
		};
		if (pthread_create(&s->thread, NULL, run_sender, s))
			fatal("cannot start a thread");
	}
	for (int i = 0; i < LANES; i++) {
		pthread_join(senders[i].thread, NULL);
		transfers += senders[i].transfers;
		wrong += senders[i].wrong;
	}
	misses = (pins_made() - pins) / (long)(LENGTH / PAGE);
	printf("# %ld transfers, at most %ld misses, %ld with wrong bytes\n",
	       transfers, misses, wrong);
	printf("%sok right bytes while threads remap, with the cache hitting\n",
	       wrong || misses >= transfers ? "not " : "");
}
