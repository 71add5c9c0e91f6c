/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A file's name in its directory. Each copy opens the name again, because another
 * copy or program may have renamed a new file over it.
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
	/* The name is a link in /proc to a file that no directory has. */
	bool nameless;
	dev_t device; /* of a block device; 0 for a regular file */
};

/* Follows symbolic links, this once. The file need not exist. 0 or an errno. */
int place_find(struct place *place, const char *path);
/*
 * These return 0 or a descriptor, or else a negative errno. That is -ENOENT also
 * if the name now leads to another kind of file, or to another device.
 */
int place_stat(const struct place *place, struct stat *status);
int place_open(const struct place *place, int flags);
/* Whether the name still leads to the file that @fd has open. */
bool place_holds(const struct place *place, int fd);

/*
 * Opens the file with a lock on a range that lasts until the close. With O_WRONLY
 * the lock is a writer's. With O_RDONLY it only keeps writers out.
 * A @length of LENGTH_UNKNOWN has no end. Waits for other writers of the range,
 * in any process. Returns -EAGAIN after @timeout_ms, or once @cancel is set.
 */
int place_lock(const struct place *place, int flags, uint64_t offset,
	       uint64_t length, int timeout_ms, const atomic_bool *cancel);
/* Whether a writer has a lock on any of that range. */
bool range_is_locked(int fd, uint64_t offset, uint64_t length);

#endif
