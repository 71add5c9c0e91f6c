/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* One line on standard error, which must be a terminal, rewritten in place. */
#ifndef RDMAREG_CLI_PROGRESS_H
#define RDMAREG_CLI_PROGRESS_H

#include <stdint.h>

void progress_start(void);
/* @total may be LENGTH_UNKNOWN. It redraws only a few times a second. */
void progress_show(uint64_t done, uint64_t total);
/* Replaces the line with the total size, time and rate. */
void progress_finish(uint64_t done);
/* Clears the line. Async-signal-safe, and may precede progress_start(). */
void progress_erase(void);

#endif
