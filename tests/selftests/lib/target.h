/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_TARGET_H
#define SELFTESTS_TARGET_H

#include <stdbool.h>
#include <stddef.h>

#define TARGET_NQN "nqn.2026-01.invalid.rdmareg:test"
#define TARGET_RAM "/dev/ram0"
#define TARGET_LOOP "/dev/loop7"
/* The file under the loop device, which can be read during a stall. */
#define TARGET_SCRATCH "/tmp/target"
#define TARGET_IMAGE TARGET_SCRATCH "/image"

/* Starts the target, and stops it when the program exits. */
void target_start(void);
/* Zeroes the start of the RAM disk, so that old data cannot pass for new. */
void target_wipe(size_t length);
/* Serves TARGET_LOOP instead, which counts flushes and can stall. */
void target_use_loop(void);
/* While it is stalled, the loop device completes no write. */
void target_stall(bool stall);
/* Brings back rxe0, the target and its RAM disk. Unload the disk first. */
void target_restore(void);

#endif
