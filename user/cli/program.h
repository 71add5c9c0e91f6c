/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Whether the dynamic loader would preload a library into a program. */
#ifndef RDMAREG_CLI_PROGRAM_H
#define RDMAREG_CLI_PROGRAM_H

/*
 * Finds @name as execvp() does. Returns why LD_PRELOAD may not reach that program,
 * as a clause, or NULL if it will or if there is no such program.
 */
const char *preload_obstacle(const char *name);

#endif
