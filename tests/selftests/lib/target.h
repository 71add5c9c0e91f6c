/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_TARGET_H
#define SELFTESTS_TARGET_H

#include <stdbool.h>
#include <stddef.h>

#define TARGET_NQN "nqn.2026-01.invalid.rdmareg:test"
#define TARGET_RAM "/dev/ram0"
#define TARGET_LOOP "/dev/loop7"
#define TARGET_LOOP_DIR "/sys/block/loop7"
/* The file under the loop device, which can be read during a stall. */
#define TARGET_SCRATCH "/tmp/target"
#define TARGET_IMAGE TARGET_SCRATCH "/image"

/* Starts the target, and stops it when the program exits. */
void target_start(void);
/* Zeroes the start of the RAM disk, so that old data cannot pass for new. */
void target_wipe(size_t length);
/* Whether the target listens; closing its port ends every connection. */
void target_listen(bool listen);
/* Makes even small writes need a key. No host may be connected. */
void target_refuse_in_capsule_data(void);

/* Makes TARGET_LOOP, which holds 4 MiB of zeroes, counts flushes and can stall. */
void target_make_loop(void);
/* While it is stalled, the loop device completes no write. */
void target_stall(bool stall);
/* Serves @device as a namespace, with an identity that no other device has. */
void target_serve(unsigned int nsid, const char *device);
void target_withdraw(unsigned int nsid);

/* Brings back rxe0 and the target as they were at first. Disconnect before. */
void target_restore(void);

#endif
