/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BENCH_COMMAND_H
#define BENCH_COMMAND_H

/*
 * Runs a program, with no shell, and exits unless it succeeds. Returns the first
 * line of its output, which the next call overwrites.
 */
#define bench_command(...) bench_spawn((const char *[]){ __VA_ARGS__, NULL })
const char *bench_spawn(const char *const *argv);

/* Formats into memory that lasts as long as the program. */
__attribute__((format(printf, 1, 2))) char *bench_text(const char *format, ...);

/* The path of one of our modules. */
char *bench_module(const char *name);

#endif
