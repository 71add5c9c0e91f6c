/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The interface between main.c and the subcommands. */
#ifndef RDMAREG_CLI_COMMAND_H
#define RDMAREG_CLI_COMMAND_H

#include <getopt.h>

#define EXIT_USAGE 2

struct command {
	const char *name;
	const char *arguments;
	const char *summary;
	const char *help; /* what follows the usage line */
	int (*run)(int argc, char **argv); /* returns the exit status */
};

extern const struct command cp_command;
extern const struct command doctor_command;
extern const struct command holders_command;
extern const struct command ls_command;
extern const struct command ping_command;
extern const struct command run_program_command;
extern const struct command serve_command;

/*
 * Every command's option table includes this. Other options use other letters.
 */
#define OPTION_HELP                            \
	{                                      \
		"help", no_argument, NULL, 'h' \
	}

_Noreturn void run_command(const struct command *command, int argc,
			   char **argv);
/* Exits with @status, or with a failure if standard output cannot be flushed. */
_Noreturn void finish(int status);

/* As getopt_long(), but it exits after --help or a usage error. */
int next_option(int argc, char **argv, const struct option *options);
/* The same, but the options end at the first argument that is not one. */
int next_leading_option(int argc, char **argv, const struct option *options);
/* Exits with a usage error if more than @max arguments follow the options. */
void limit_arguments(int argc, char **argv, int max);
_Noreturn void usage_error(const char *what, const char *argument);
/* Prints a line on standard error, and returns EXIT_FAILURE. */
int complain(const char *message);

#endif
