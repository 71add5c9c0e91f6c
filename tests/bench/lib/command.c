// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Other programs: insmod, and the rig's fixtures. */
#include <err.h>
#include <errno.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "setup.h"

/* It may fail in an exit handler, where exit() must not be called again. */
static void fail(const char *const *argv, const char *why)
{
	warnx("%s %s: %s", argv[0], argv[1] ?: "", why);
	fflush(NULL);
	_exit(EXIT_FAILURE);
}

const char *bench_spawn(const char *const *argv)
{
	posix_spawn_file_actions_t actions;
	FILE *output = tmpfile();
	static char line[256];
	int ret, status;
	pid_t pid;

	if (!output)
		fail(argv, strerror(errno));
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, fileno(output),
					 STDOUT_FILENO);
	ret = posix_spawnp(&pid, argv[0], &actions, NULL, (char *const *)argv,
			   environ);
	posix_spawn_file_actions_destroy(&actions);
	if (ret)
		fail(argv, strerror(ret));
	if (waitpid(pid, &status, 0) < 0 || status)
		fail(argv, "failed");

	rewind(output);
	if (!fgets(line, sizeof(line), output))
		line[0] = '\0';
	line[strcspn(line, "\n")] = '\0';
	fclose(output);
	return line;
}

char *bench_text(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		err(EXIT_FAILURE, "vasprintf");
	va_end(args);
	return text;
}

char *bench_module(const char *name)
{
	return bench_text("%s/%s.ko", bench_env("RDMAREG_MODULE_DIR"), name);
}
