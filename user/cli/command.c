// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What all subcommands share: option parsing, error messages and the exit. */
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "text.h"

static const struct command *current;

int complain(const char *message)
{
	fflush(stdout);
	fprintf(stderr, "rdmareg: %s\n", message);
	return EXIT_FAILURE;
}

_Noreturn void finish(int status)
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

static int parse_option(int argc, char **argv, const char *letters,
			const struct option *options)
{
	int before = optind;
	int option = getopt_long(argc, argv, letters, options, NULL);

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

int next_option(int argc, char **argv, const struct option *options)
{
	return parse_option(argc, argv, ":h", options);
}

int next_leading_option(int argc, char **argv, const struct option *options)
{
	return parse_option(argc, argv, "+:h", options);
}

void limit_arguments(int argc, char **argv, int max)
{
	if (argc - optind > max)
		usage_error("unexpected argument", argv[optind + max]);
}

_Noreturn void run_command(const struct command *command, int argc, char **argv)
{
	current = command;
	finish(command->run(argc, argv));
}
