// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * rdmareg run: puts librdmareg-preload.so in LD_PRELOAD and becomes the program, which
 * therefore keeps our process ID, signals and descriptors, and gives the exit status.
 */
#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>

#include "../../common/node.h"
#include "command.h"
#include "program.h"
#include "text.h"

#define LIBRARY "librdmareg-preload.so"

/* As env(1) has them, to keep them apart from the program's own. */
#define EXIT_NOT_STARTED 125
#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127

/* Prints one line in one write, so that the lines of several ranks do not mix. */
static void say(const char *before, const char *name, const char *after,
		const char *reason)
{
	fprintf(stderr, "rdmareg run: %s", before);
	put_escaped(stderr, name);
	fprintf(stderr, "%s: %s\n", after, reason);
}

static bool module_is_usable(void)
{
	static const struct rdmareg_node node = RDMAREG_NODE(RDMAREG_WATCH_PATH,
							     "rdmareg_watch");
	int fd = open(node.path, O_RDWR | O_CLOEXEC), err = errno;

	if (fd >= 0) {
		close(fd);
		if (!rdmareg_node_is_stale(&node))
			return true;
		err = ENODEV;
	}
	say("cannot open ", node.path, "",
	    rdmareg_node_advice(&node, err) ?: strerror(err));
	return false;
}

/* It lies beside librdmareg, or in "rdmareg" there, in the build tree as installed. */
static bool find_library(char path[PATH_MAX])
{
	static const char *const places[] = { "", "/rdmareg" };
	void *handle = dlopen("librdmareg.so.1", RTLD_LAZY | RTLD_NOLOAD);
	char directory[PATH_MAX] = "", candidate[PATH_MAX + 64];

	if (handle)
		dlinfo(handle, RTLD_DI_ORIGIN, directory);
	for (size_t i = 0; i < sizeof(places) / sizeof(*places); i++) {
		snprintf(candidate, sizeof(candidate), "%s%s/" LIBRARY,
			 directory, places[i]);
		if (!realpath(candidate, path) || access(path, R_OK))
			continue;
		if (!strpbrk(path, ":;$"))
			return true;
		say("cannot preload ", path, "",
		    "the dynamic loader takes no path with a colon, a semicolon or a dollar sign");
		return false;
	}
	say("cannot find " LIBRARY " in ", directory, "",
	    "install it from the same release as this command");
	return false;
}

/* Puts @item first in a colon-separated variable. */
static bool prepend(const char *variable, const char *item)
{
	const char *old = getenv(variable) ?: "";
	size_t length = strlen(item);
	char *list;
	bool done;

	/* One "rdmareg run" may have started another. */
	if (strcspn(old, ":") == length && !strncmp(old, item, length))
		return true;
	if (asprintf(&list, "%s%s%s", item, *old ? ":" : "", old) < 0)
		return false;
	done = !setenv(variable, list, 1);
	free(list);
	return done;
}

/* The loader splits LD_PRELOAD at spaces, but not LD_LIBRARY_PATH. */
static bool preload(char *path)
{
	if (!strchr(path, ' '))
		return prepend("LD_PRELOAD", path);
	return prepend("LD_LIBRARY_PATH", dirname(path)) &&
	       prepend("LD_PRELOAD", LIBRARY);
}

static int start_program(int argc, char **argv)
{
	static const struct option options[] = {
		{ "verbose", no_argument, NULL, 'v' },
		OPTION_HELP,
		{},
	};
	char library[PATH_MAX];
	const char *obstacle;
	bool verbose = false;
	int err;

	while (next_leading_option(argc, argv, options) == 'v')
		verbose = true;
	if (optind == argc)
		usage_error("no program was given", NULL);
	argv += optind;

	setvbuf(stderr, NULL, _IOLBF, 0);
	if (!find_library(library) || !module_is_usable())
		return EXIT_NOT_STARTED;
	if (!preload(library) ||
	    (verbose && setenv("RDMAREG_RUN_VERBOSE", "1", 1))) {
		say("cannot set the environment of ", argv[0], "",
		    strerror(errno));
		return EXIT_NOT_STARTED;
	}
	obstacle = preload_obstacle(argv[0]);
	if (obstacle)
		say("warning: ", argv[0], " is not protected", obstacle);

	execvp(argv[0], argv);
	err = errno;
	say("cannot run '", argv[0], "'", strerror(err));
	return err == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

const struct command run_program_command = {
	.name = "run",
	.arguments = "[--verbose] [--] PROGRAM [ARGUMENT]...",
	.summary =
		"keep an MPI, UCX or libfabric program from sending stale memory",
	.help = "Run PROGRAM so that the registration caches of UCX and libfabric drop an\n"
		"entry when its pages change. It needs only the rdmareg_watch module. What\n"
		"cannot be protected is named on standard error.\n"
		"\nOptions:\n"
		"  --verbose  at exit, report what was protected and how many stale entries\n"
		"             were caught\n"
		"\nThe exit status is PROGRAM's, or 125 if it could not be protected for lack\n"
		"of the module or the library, 126 if it cannot be executed, and 127 if it\n"
		"was not found.\n"
		"\nExamples:\n"
		"  mpirun -np 2 rdmareg run ./my-program\n"
		"  rdmareg run --verbose fi_pingpong -p verbs\n",
	.run = start_program,
};
