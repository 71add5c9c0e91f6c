/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A place is a directory and a name in it. Each copy opens the name again,
 * because another copy or program may have renamed a new file over it.
 */
#ifndef RDMAREG_CLI_PLACE_H
#define RDMAREG_CLI_PLACE_H

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

struct place {
	int directory;
	char name[NAME_MAX + 1];
	/* The name is a link in /proc to a file that is in no directory. */
	bool nameless;
	dev_t device; /* of a block device; 0 for a regular file */
};

/*
 * Finds the place of @path, which need not exist. Symbolic links are followed
 * here, and not on later opens. Returns 0 or an errno.
 */
int place_find(struct place *place, const char *path);
/*
 * place_stat() returns 0 and place_open() a descriptor, or else a negative
 * errno. They also give -ENOENT if the name now leads to another kind of file
 * or to another device.
 */
int place_stat(const struct place *place, struct stat *status);
int place_open(const struct place *place, int flags);
/* Whether the name still leads to the file that @fd has open. */
bool place_holds(const struct place *place, int fd);

/*
 * Opens the file and locks a range until the descriptor is closed. O_WRONLY
 * takes a write lock, and O_RDONLY a read lock. A @length of LENGTH_UNKNOWN
 * locks to the end. Waits for conflicting locks in any process, and returns
 * -EAGAIN after @timeout_ms or once @cancel is set.
 */
int place_lock(const struct place *place, int flags, uint64_t offset,
	       uint64_t length, int timeout_ms, const atomic_bool *cancel);
/* Whether a writer has a lock on any of that range. */
bool range_is_locked(int fd, uint64_t offset, uint64_t length);

#endif
