// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* PROGRAM changes|hits|threads|wrong-bytes...: lib/common.sh sets up the guest. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../selftests/lib/check.h"
#include "transfer.h"
#include "trials.h"

/* Connects, and lets the library allocate and register what it needs itself. */
static void warm_up(void)
{
	uint8_t *buf = buffer_new(LENGTH, 1);

	for (int lane = 0; lane < LANES; lane++)
		for (size_t i = 0; i < route_count; i++)
			if (!transfer_new(&routes[i], lane, buf))
				fatal("%s does not work", routes[i].name);
	buffer_free(buf, LENGTH);
}

static void *run(void *arg)
{
	library_open();
	warm_up();
	for (char **name = arg; *name; name++) {
		if (!strcmp(*name, "changes"))
			test_every_change();
		else if (!strcmp(*name, "hits"))
			test_hits();
		else if (!strcmp(*name, "threads"))
			test_threads();
		else if (!strcmp(*name, "wrong-bytes"))
			test_wrong_bytes();
		else
			fatal("there is no test named %s", *name);
	}
	library_close();
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc < 2)
		fatal("usage: %s changes|hits|threads|wrong-bytes...", argv[0]);
	if (!access("/sys/module/rdmareg", F_OK))
		fatal("rdmareg.ko must not be loaded");
	setlinebuf(stdout);
	/* Only the first thread's malloc() moves the break, which one site needs. */
	if (pthread_create(&thread, NULL, run, argv + 1) ||
	    pthread_join(thread, NULL))
		fatal("cannot run a thread");
	return EXIT_SUCCESS;
}
