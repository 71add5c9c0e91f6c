// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Names a caller's library where glibc has no _dl_find_object(), as before 2.35.
 *
 * Every registration asks, and neither of the loader's other calls is safe there.
 * dladdr() waits for any dlopen(), whose constructors may wait for a lock that the
 * registering library holds. dl_iterate_phdr() hangs in a child of fork() if another
 * thread of the parent was inside it. So the name comes from the maps file.
 *
 * Reading that file takes longer than a registration, but a process registers from
 * only a few places. Their names are kept in a table that only grows, and has no lock.
 */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "call-site.h"

#define MAX_SITES 64

struct site {
	const void *_Atomic caller; /* stored last; the site is then constant */
	/* Tells the call from one in a library that is loaded in its place later. */
	uint64_t code;
	char name[NAME_MAX + 1];
};

static struct site sites[MAX_SITES];
static atomic_uint sites_taken;

/* The word is aligned, so it lies in the same page as @caller. */
static uint64_t code_at(const void *caller)
{
	uint64_t code;

	memcpy(&code, (const char *)caller - (uintptr_t)caller % sizeof(code),
	       sizeof(code));
	return code;
}

/* If @line of the maps file covers @address, copies its file's name and returns true. */
static bool line_names(const char *line, uintptr_t address, char *name)
{
	const char *slash = strrchr(line, '/');
	uintmax_t start, end;
	char *dash;

	start = strtoumax(line, &dash, 16);
	end = strtoumax(dash + 1, NULL, 16);
	if (address < start || address >= end)
		return false;
	if (slash)
		snprintf(name, NAME_MAX + 1, "%.*s",
			 (int)strcspn(slash + 1, "\n"), slash + 1);
	return true;
}

/* Returns false if no mapping was found, which may be a passing shortage. */
static bool read_name(const void *caller, char *name)
{
	/*
	 * /proc/self/maps is empty once the main thread has exited. With "c", reading
	 * the stream is no cancellation point.
	 */
	FILE *maps = fopen("/proc/thread-self/maps", "rce");
	bool found = false, found_program = false;
	uintptr_t in_program = getauxval(AT_PHDR);
	char program[NAME_MAX + 1] = "", *line = NULL;
	size_t size = 0;

	*name = '\0';
	if (!maps)
		return false;
	while (!(found && found_program) && getline(&line, &size, maps) > 0) {
		found |= line_names(line, (uintptr_t)caller, name);
		found_program |= line_names(line, in_program, program);
	}
	free(line);
	fclose(maps);
	if (!strcmp(name, program))
		*name = '\0';
	return found;
}

/* Two threads may add the same site, which only wastes a place. */
static void remember(const void *caller, uint64_t code, const char *name)
{
	unsigned int index = sites_taken;

	do {
		if (index == MAX_SITES)
			return;
	} while (!atomic_compare_exchange_weak(&sites_taken, &index,
					       index + 1));
	sites[index].code = code;
	memcpy(sites[index].name, name, strlen(name) + 1);
	sites[index].caller = caller;
}

const char *call_site_name(const void *caller)
{
	static _Thread_local char name[NAME_MAX + 1];
	uint64_t code = code_at(caller);
	bool found;
	int saved;

	for (unsigned int i = 0; i < sites_taken; i++)
		if (sites[i].caller == caller && sites[i].code == code)
			return sites[i].name;
	saved = errno;
	found = read_name(caller, name);
	if (found)
		remember(caller, code, name);
	errno = saved;
	return found ? name : NULL;
}
