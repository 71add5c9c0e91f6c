/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The next version of a regular file. It is staged in a temporary file, so that
 * a failed copy leaves the old version intact. Calls return 0 or an errno.
 */
#ifndef RDMAREG_CLI_REPLACEMENT_H
#define RDMAREG_CLI_REPLACEMENT_H

#include <signal.h>

#include "place.h"

struct replacement {
	const struct place *place;
	int fd;
	bool beside; /* the temporary file is in the target's directory */
	char temporary[32];
	volatile sig_atomic_t has_temporary; /* that name exists, and is ours */
};

/*
 * Creates an empty file in the target's directory, or in a temporary directory
 * if the target's is not writable. EACCES means that neither is possible.
 */
int replacement_open(struct replacement *new, const struct place *place);
/*
 * Syncs the new file and renames it over the old one. EXDEV means that nothing
 * was changed, because the rename is not allowed or would lose the owner or an
 * attribute. The caller then uses replacement_overwrite().
 */
int replacement_rename(struct replacement *new);
/*
 * Reserves space in @old, a descriptor from place_lock(), copies the new
 * contents into it and syncs it. @overwritten gets the bytes copied, also after
 * a failure.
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
