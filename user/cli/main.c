// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The table of subcommands, and the options that need none. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"

#define VERSION "1.2.0"

static const struct command *const commands[] = {
	&doctor_command, &ls_command,	&holders_command,     &serve_command,
	&cp_command,	 &ping_command, &run_program_command, NULL,
};

static void print_help(void)
{
	puts("Usage: rdmareg COMMAND [ARGUMENT]...\n\nCommands:");
	for (const struct command *const *c = commands; *c; c++)
		printf("  %-8s %s\n", (*c)->name, (*c)->summary);
	puts("\nOptions:\n"
	     "  -h, --help     show this, or after a command, its own help\n"
	     "  -V, --version  show the version\n"
	     "\nExamples:\n"
	     "  rdmareg doctor     check that every RDMA device works\n"
	     "  rdmareg ls         see what is registered, and by whom\n"
	     "  rdmareg serve disk.img --listen 192.0.2.1:7471\n"
	     "  rdmareg cp rdma://192.0.2.1:7471 copy.img\n"
	     "  mpirun -np 2 rdmareg run ./my-program\n"
	     "\nThe exit status is 0 on success, 1 on failure and 2 for bad usage.");
}

static void print_version(void)
{
	puts("rdmareg " VERSION);
}

static _Noreturn void run_option(int argc, char **argv)
{
	void (*print)(void);

	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h"))
		print = print_help;
	else if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V"))
		print = print_version;
	else
		usage_error("unknown option", argv[1]);
	limit_arguments(argc, argv, 1);
	print();
	finish(EXIT_SUCCESS);
}

/*
 * If a standard stream is closed, a served file could get its descriptor number
 * and then receive our messages. So fill the gap with /dev/null, opened in the
 * wrong direction so that using the stream still fails. A program that we execute
 * finds the stream closed again.
 */
static void reserve_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 &&
		    open("/dev/null", (fd ? O_RDONLY : O_WRONLY) | O_CLOEXEC) <
			    0)
			exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
	reserve_standard_streams();
	if (argc < 2)
		usage_error("no command was given", NULL);
	if (argv[1][0] == '-')
		run_option(argc, argv);

	for (const struct command *const *c = commands; *c; c++)
		if (!strcmp(argv[1], (*c)->name))
			run_command(*c, argc - 1, argv + 1);
	usage_error("unknown command", argv[1]);
}
