/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The next version of a regular file, built aside so that a copy that fails
 * leaves the old version. Calls return 0 or an errno.
 */
#ifndef RDMAREG_CLI_REPLACEMENT_H
#define RDMAREG_CLI_REPLACEMENT_H

#include <signal.h>

#include "place.h"

struct replacement {
	const struct place *place;
	int fd;
	bool beside; /* it is in the file's own directory */
	char temporary[32];
	volatile sig_atomic_t has_temporary; /* that name exists, and is ours */
};

/*
 * Makes an empty file beside the old one, or in a temporary directory if the
 * file's own cannot be written. EACCES means that there is no such directory.
 */
int replacement_open(struct replacement *new, const struct place *place);
/*
 * Syncs the new file and gives it the name. EXDEV means that nothing was changed
 * because a rename is not allowed, or would lose the owner or an attribute. The
 * caller then uses replacement_overwrite().
 */
int replacement_rename(struct replacement *new);
/*
 * Reserves space in @old, which place_lock() gave, copies the new bytes into it
 * and syncs it. @overwritten gets their number, also after a failure.
 */
int replacement_overwrite(struct replacement *new, int old,
			  atomic_uint_least64_t *overwritten);
/* Removes the temporary name, if there is one. Safe in a signal handler. */
void replacement_discard(struct replacement *new);

/* Removes the temporary files that killed copies left in that directory. */
void replacement_sweep(const struct place *place);

/* As fsync(), but a file that has nothing to sync, such as a pipe, succeeds. */
int sync_file(int fd);

#endif
