// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * librdmareg-preload.so, which "rdmareg run" puts in LD_PRELOAD. It keeps the
 * registration caches of UCX (ucx.c) and libfabric (fabric.c) from going stale. Until
 * the program calls one of them, it opens and maps nothing. It never starts a thread.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fabric.h"
#include "loader.h"
#include "report.h"
#include "ucx.h"

/* The process that was started, if it is to report at exit. */
static pid_t verbose_pid;

static void after_fork_in_child(void)
{
	loader_after_fork();
	registry_after_fork(&ucx_registry);
	registry_after_fork(&fabric_registry);
}

static __attribute__((constructor)) void preload_init(void)
{
	const char *verbose = getenv("RDMAREG_RUN_VERBOSE");

	/*
	 * Handlers that are registered early run last before a fork, when UCX has
	 * taken its own locks, and first in the child.
	 */
	pthread_atfork(loader_before_fork, loader_after_fork,
		       after_fork_in_child);
	if (verbose && !strcmp(verbose, "1"))
		verbose_pid = getpid();
}

static bool has_watched(struct registry *registry)
{
	return registry->state && registry->state->watched;
}

static void report_all(void)
{
	bool used = ucx_report();

	if (fabric_report() || used)
		return;
	if (loader_has("libucp") || loader_has("libfabric"))
		report("protected nothing: UCX or libfabric is loaded, but was not seen to start");
	else
		report("used neither UCX nor libfabric");
}

static __attribute__((destructor)) void preload_exit(void)
{
	/* A child of fork() reports only if it has something of its own to say. */
	if (verbose_pid &&
	    (verbose_pid == getpid() || has_watched(&ucx_registry) ||
	     has_watched(&fabric_registry)))
		report_all();
	fabric_exit();
}
