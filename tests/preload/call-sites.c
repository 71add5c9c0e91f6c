// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * call-sites FIRST SECOND: tests user/preload/call-site.c, which the preloaded library
 * uses only with an old glibc. It maps the two files, which must differ and hold a
 * page each, in turn at one address, as if they were libraries.
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "../../user/preload/call-site.h"

/* More than the table of sites holds. */
#define MANY_SITES 200
#define UNKNOWN "(unknown)"

static void expect_name(const char *what, const void *code, const char *want)
{
	const char *name = call_site_name(code) ?: UNKNOWN;

	if (strcmp(name, want) != 0)
		errx(1, "%s is named '%s', not '%s'", what, name, want);
}

static char *map_at(void *at, const char *path)
{
	int fd = path ? open(path, O_RDONLY) : -1;
	char *code = mmap(at, getpagesize(), PROT_READ,
			  MAP_PRIVATE | (at ? MAP_FIXED : 0) |
				  (path ? 0 : MAP_ANONYMOUS),
			  fd, 0);

	if (code == MAP_FAILED)
		err(1, "cannot map %s", path ?: "memory");
	if (path)
		close(fd);
	return code;
}

/* With a limit of 0, the maps file cannot be opened. Returns the old limit. */
static rlim_t limit_files(rlim_t count)
{
	struct rlimit limit;
	rlim_t old;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		err(1, "getrlimit");
	old = limit.rlim_cur;
	limit.rlim_cur = count;
	if (setrlimit(RLIMIT_NOFILE, &limit))
		err(1, "setrlimit");
	return old;
}

static pthread_t main_thread;

static void *outlive_main(void *path)
{
	pthread_join(main_thread, NULL);
	/* The join can return just before the kernel takes that thread's memory map. */
	usleep(100000);
	expect_name("a site after the main thread's end", map_at(NULL, path),
		    basename(path));
	exit(0);
}

int main(int argc, char **argv)
{
	pthread_t thread;
	rlim_t files;
	char *code;

	if (argc != 3)
		errx(2, "usage: call-sites FIRST SECOND");
	expect_name("the program", main, "");
	expect_name("generated code", map_at(NULL, NULL), "");
	code = map_at(NULL, argv[1]);
	expect_name("a library", code, basename(argv[1]));

	files = limit_files(0);
	expect_name("a known site", code, basename(argv[1]));
	expect_name("a new site, with no descriptor", code + 1, UNKNOWN);
	limit_files(files);
	expect_name("that site, later", code + 1, basename(argv[1]));

	map_at(code, argv[2]);
	for (int i = 0; i < MANY_SITES; i++)
		expect_name("the next library", code + i, basename(argv[2]));

	main_thread = pthread_self();
	if (pthread_create(&thread, NULL, outlive_main, argv[1]))
		errx(1, "cannot start a thread");
	pthread_exit(NULL);
}
