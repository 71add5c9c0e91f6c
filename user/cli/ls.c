// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* rdmareg ls: takes a listing, once or whenever it changes. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "argument.h"
#include "command.h"
#include "ls-show.h"
#include "text.h"

#define DEFAULT_INTERVAL_MS 1000
#define MIN_INTERVAL_MS 10
#define MAX_INTERVAL_MS (24 * 3600 * 1000)

static volatile sig_atomic_t stopping;

static void drop(struct listing *listing)
{
	free(listing->caches);
	free(listing->arenas);
	free(listing->listeners);
	free(listing->entries);
	free(listing->devices);
}

static bool take_objects(struct listing *listing)
{
	listing->nr_entries = rdmareg_list_objects(&listing->entries,
						   sizeof(*listing->entries));
	if (listing->nr_entries < 0)
		return false;
	listing->nr_listeners =
		rdmareg_list_listeners(&listing->listeners,
				       sizeof(*listing->listeners));
	if (listing->nr_listeners < 0)
		return false;
	listing->nr_arenas = rdmareg_list_arenas(&listing->arenas,
						 sizeof(*listing->arenas));
	/* After an upgrade, the module that is still loaded may have no arenas. */
	if (listing->nr_arenas < 0 &&
	    rdmareg_last_cause() == RDMAREG_CAUSE_UNKNOWN_COMMAND)
		listing->nr_arenas = 0;
	return listing->nr_arenas >= 0;
}

/*
 * Lists only the caches over libibverbs, since a domain's cache shows as that
 * domain's regions. A user who cannot open the watch node has no caches, so
 * that is not an error.
 */
static bool take_caches(struct listing *listing)
{
	int count = rdmareg_list_watch_tables(&listing->caches,
					      sizeof(*listing->caches));

	for (int i = 0; i < count; i++)
		if (listing->caches[i].flags & RDMAREG_WATCH_TABLE_VERBS)
			listing->caches[listing->nr_caches++] =
				listing->caches[i];
	return count >= 0 || rdmareg_last_cause() == RDMAREG_CAUSE_NO_MODULE ||
	       rdmareg_last_cause() == RDMAREG_CAUSE_NO_PERMISSION;
}

/*
 * If /dev/rdmareg cannot be opened, this still succeeds when there is a cache
 * to show or @caches_suffice is set. listing->devices is then NULL, and
 * rdmareg_last_error() gives the reason.
 */
static bool take(struct listing *listing, bool caches_suffice)
{
	int count;

	*listing = (struct listing){};
	if (!take_caches(listing))
		return false;
	count = rdmareg_list_devices(&listing->devices,
				     sizeof(*listing->devices));
	if (count >= 0) {
		listing->nr_devices = count;
		if (take_objects(listing))
			return true;
	} else if ((caches_suffice || listing->nr_caches) &&
		   (rdmareg_last_cause() == RDMAREG_CAUSE_NO_MODULE ||
		    rdmareg_last_cause() == RDMAREG_CAUSE_NO_PERMISSION)) {
		return true;
	}
	drop(listing);
	return false;
}

/* A deadline that merely counts down is not a change. */
static bool same_entry(const struct rdmareg_entry *before,
		       struct rdmareg_entry now)
{
	if (now.type == RDMAREG_TYPE_REGION &&
	    now.info.region.time_left_ms <= before->info.region.time_left_ms)
		now.info.region.time_left_ms = before->info.region.time_left_ms;
	return !memcmp(before, &now, offsetof(struct rdmareg_entry, info)) &&
	       !memcmp(before->info.room, now.info.room, sizeof(now.info.room));
}

static bool same(const struct listing *before, const struct listing *now)
{
	if (before->nr_caches != now->nr_caches)
		return false;
	if (before->caches && now->caches &&
	    memcmp(before->caches, now->caches,
		   now->nr_caches * sizeof(*now->caches)) != 0)
		return false;
	if (!now->devices)
		return !before->devices;
	if (!before->devices || before->nr_devices != now->nr_devices ||
	    before->nr_entries != now->nr_entries ||
	    before->nr_listeners != now->nr_listeners ||
	    before->nr_arenas != now->nr_arenas)
		return false;
	if (now->nr_arenas &&
	    memcmp(before->arenas, now->arenas,
		   now->nr_arenas * sizeof(*now->arenas)) != 0)
		return false;
	for (int i = 0; i < now->nr_entries; i++)
		if (!same_entry(&before->entries[i], now->entries[i]))
			return false;
	return !memcmp(before->devices, now->devices,
		       now->nr_devices * sizeof(*now->devices)) &&
	       !memcmp(before->listeners, now->listeners,
		       now->nr_listeners * sizeof(*now->listeners));
}

static void stop(int signal)
{
	(void)signal;
	stopping = 1;
}

/* No SA_RESTART, so that a signal also ends a write to a stuck reader. */
static void catch_signals(sigset_t *caught)
{
	static const int signals[] = { SIGINT, SIGTERM, 0 };
	const struct sigaction action = { .sa_handler = stop };

	sigemptyset(caught);
	for (const int *number = signals; *number; number++) {
		sigaddset(caught, *number);
		sigaction(*number, &action, NULL);
	}
	signal(SIGPIPE, SIG_IGN);
}

/* Returns false after a signal, or if the output has no reader any more. */
static bool sleep_interval(int ms, const sigset_t *caught)
{
	struct timespec time = { ms / 1000, ms % 1000 * 1000000L };
	struct pollfd output = { .fd = STDOUT_FILENO };
	sigset_t usual;

	sigprocmask(SIG_BLOCK, caught, &usual);
	if (!stopping)
		ppoll(&output, 1, &time, &usual);
	sigprocmask(SIG_SETMASK, &usual, NULL);
	return !stopping && !output.revents;
}

static int list_repeatedly(bool json, int interval_ms)
{
	struct listing before = {}, now;
	int status = EXIT_SUCCESS;
	sigset_t caught;

	catch_signals(&caught);
	do {
		if (!take(&now, before.caches && !before.devices)) {
			status = complain(rdmareg_last_error());
			break;
		}
		if (!same(&before, &now)) {
			ls_show(&now, json);
			if (!json)
				putchar('\n');
			/*
			 * The reader is gone or we were stopped: drop buffered
			 * output.
			 */
			if ((fflush(stdout) || ferror(stdout)) &&
			    (stopping || errno == EPIPE))
				_exit(EXIT_SUCCESS);
		}
		drop(&before);
		before = now;
	} while (!ferror(stdout) && sleep_interval(interval_ms, &caught));
	drop(&before);
	return status;
}

static int list_once(bool json)
{
	struct listing listing;

	if (!take(&listing, false))
		return complain(rdmareg_last_error());
	ls_show(&listing, json);
	/* The listing itself succeeded, so these are only hints. */
	if (!listing.devices)
		complain(rdmareg_last_error());
	else if (!listing.nr_devices)
		complain(no_device_advice());
	drop(&listing);
	return EXIT_SUCCESS;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "watch", no_argument, NULL, 'w' },
		{ "interval", required_argument, NULL, 'i' },
		OPTION_HELP,
		{},
	};
	bool json = false, watching = false;
	int option, interval_ms = 0;

	while ((option = next_option(argc, argv, options)) != -1) {
		if (option == 'j')
			json = true;
		else if (option == 'w')
			watching = true;
		else
			interval_ms = parse_seconds("--interval", optarg,
						    MIN_INTERVAL_MS,
						    MAX_INTERVAL_MS);
	}
	limit_arguments(argc, argv, 0);
	if (interval_ms && !watching)
		usage_error("--interval needs --watch", NULL);
	return watching ? list_repeatedly(json,
					  interval_ms ?: DEFAULT_INTERVAL_MS) :
			  list_once(json);
}

const struct command ls_command = {
	.name = "ls",
	.arguments = "[--json] [--watch [--interval S]]",
	.summary = "list devices, domains and what is in them",
	.help = "List the RDMA devices, then your domains with their regions, addresses,\n"
		"conns and dgrams, then your listeners and arenas. Root also sees other\n"
		"users' and drivers', without keys, and the drivers' pools, spans and\n"
		"attach points.\n"
		"Last come the registration caches of libibverbs programs.\n"
		"\nOptions:\n"
		"  --json        print one JSON object, on one line\n"
		"  --watch       print the listing again whenever it changes\n"
		"  --interval S  how often to look, in seconds (1)\n"
		"\nExamples:\n"
		"  rdmareg ls\n"
		"  rdmareg ls --watch --interval 0.2\n"
		"  sudo rdmareg ls --json | jq '[.domains[].regions[].length] | add'\n",
	.run = run,
};
