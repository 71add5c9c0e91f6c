/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_PROCESS_H
#define SELFTESTS_PROCESS_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define TEST_UID 1000

/* The number after @name on the first line that starts with it. */
long read_counter(const char *path, const char *name);
/* This process's VmPin, in bytes. */
size_t vm_pin(void);
/* Pages pinned in the whole guest. Needs root. */
long pinned_pages(void);
/* Waits until pinned_pages() is @pages again. */
bool pins_return_to(long pages);

/* Sets the soft RLIMIT_MEMLOCK, which root's CAP_IPC_LOCK overrides. */
void limit_memlock(size_t bytes);
/*
 * Gives up root and every capability for good, so clean up what needs them in
 * FIXTURE_TEARDOWN_PARENT. The user can open /dev/rdmareg.
 */
void become_user(uid_t uid, size_t memlock);

pid_t fork_or_die(void);
/* Waits for a child; true if it exited with status 0. */
bool child_succeeded(pid_t pid);

#endif
