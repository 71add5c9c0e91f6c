// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The table of commands, and what they share: options, errors and the exit. */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "ping.h"
#include "text.h"

#define VERSION "1.1.0"

static const struct command *const commands[] = {
	&doctor_command,
	&ls_command,
	&holders_command,
	&serve_command,
	&cp_command,
	&ping_command,
	NULL,
};

static const struct command *current;

int complain(const char *message)
{
	fflush(stdout);
	fprintf(stderr, "rdmareg: %s\n", message);
	return EXIT_FAILURE;
}

static _Noreturn void finish(int status)
{
	bool failed = ferror(stdout);

	errno = 0;
	if (fclose(stdout) || failed) {
		fprintf(stderr, "rdmareg: cannot write the output%s%s\n",
			errno ? ": " : "", errno ? strerror(errno) : "");
		status = EXIT_FAILURE;
	}
	exit(status);
}

_Noreturn void usage_error(const char *what, const char *argument)
{
	fprintf(stderr, "rdmareg: %s", what);
	if (argument) {
		fputs(" '", stderr);
		put_escaped(stderr, argument);
		fputc('\'', stderr);
	}
	fprintf(stderr, "; run 'rdmareg %s%s--help'\n",
		current ? current->name : "", current ? " " : "");
	exit(EXIT_USAGE);
}

int next_option(int argc, char **argv, const struct option *options)
{
	int before = optind;
	int option = getopt_long(argc, argv, ":h", options, NULL);

	if (option == 'h') {
		printf("Usage: rdmareg %s %s\n\n%s", current->name,
		       current->arguments, current->help);
		finish(EXIT_SUCCESS);
	}
	if (option == ':')
		usage_error("a value must follow", argv[optind - 1]);
	if (option == '?') {
		/* optind stays on a group of short options until its last. */
		bool is_long = optind > before &&
			       !strncmp(argv[optind - 1], "--", 2);
		char letter[] = { '-', (char)optopt, '\0' };

		usage_error("unknown option",
			    is_long ? argv[optind - 1] : letter);
	}
	return option;
}

void limit_arguments(int argc, char **argv, int max)
{
	if (argc - optind > max)
		usage_error("unexpected argument", argv[optind + max]);
}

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
 * wrong direction so that using the stream still fails.
 */
static void reserve_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 &&
		    open("/dev/null", fd ? O_RDONLY : O_WRONLY) < 0)
			exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
	reserve_standard_streams();
	if (argc < 2)
		usage_error("no command was given", NULL);
	if (argv[1][0] == '-')
		run_option(argc, argv);

	for (const struct command *const *c = commands; *c; c++) {
		if (strcmp(argv[1], (*c)->name) != 0)
			continue;
		current = *c;
		finish(current->run(argc - 1, argv + 1));
	}
	usage_error("unknown command", argv[1]);
}
