// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Opens and locks a file by its directory and name. No shared state. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"
#include "place.h"
#include "protocol.h"

#define LOCK_RETRY_MS 20

static bool same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static int open_directory(struct place *place, const char *path)
{
	const char *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;
	char parent[PATH_MAX];

	if (!*name)
		return ENOENT;
	if (strlen(name) > NAME_MAX || strlen(path) >= sizeof(parent))
		return ENAMETOOLONG;
	snprintf(place->name, sizeof(place->name), "%s", name);
	snprintf(parent, sizeof(parent), "%.*s.", (int)(name - path), path);
	place->directory = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return place->directory < 0 ? errno : 0;
}

int place_find(struct place *place, const char *path)
{
	char target[PATH_MAX];
	struct stat file, link;

	*place = (struct place){ .directory = -1 };
	if (stat(path, &file))
		return errno == ENOENT ? open_directory(place, path) : errno;
	if (S_ISBLK(file.st_mode))
		place->device = file.st_rdev;
	if (!lstat(path, &link) && S_ISLNK(link.st_mode)) {
		place->nameless = !file.st_nlink || !realpath(path, target);
		if (!place->nameless)
			path = target;
	}
	return open_directory(place, path);
}

static bool is_right_kind(const struct place *place, const struct stat *status)
{
	if (!place->device)
		return S_ISREG(status->st_mode);
	return S_ISBLK(status->st_mode) && status->st_rdev == place->device;
}

int place_stat(const struct place *place, struct stat *status)
{
	if (fstatat(place->directory, place->name, status,
		    place->nameless ? 0 : AT_SYMLINK_NOFOLLOW))
		return -errno;
	return is_right_kind(place, status) ? 0 : -ENOENT;
}

int place_open(const struct place *place, int flags)
{
	struct stat status;
	/* Opening a FIFO would block, and opening a tape would move it. */
	int fd = place_stat(place, &status);

	if (fd)
		return fd;
	fd = openat(place->directory, place->name,
		    flags | O_NOCTTY | O_CLOEXEC |
			    (place->nameless ? 0 : O_NOFOLLOW));
	if (fd < 0)
		return -errno;
	if (!fstat(fd, &status) && is_right_kind(place, &status))
		return fd;
	close(fd);
	return -ENOENT;
}

bool place_holds(const struct place *place, int fd)
{
	struct stat named, opened;

	return !place_stat(place, &named) && !fstat(fd, &opened) &&
	       same_file(&named, &opened);
}

static struct flock range_lock(short type, uint64_t offset, uint64_t length)
{
	return (struct flock){
		.l_type = type,
		.l_whence = SEEK_SET,
		.l_start = (off_t)offset,
		.l_len = length == LENGTH_UNKNOWN ? 0 : (off_t)length,
	};
}

int place_lock(const struct place *place, int flags, uint64_t offset,
	       uint64_t length, int timeout_ms, const atomic_bool *cancel)
{
	struct flock lock = range_lock(flags == O_RDONLY ? F_RDLCK : F_WRLCK,
				       offset, length);
	int64_t deadline = now_ns() + timeout_ms * NSEC_PER_MSEC;
	int fd = place_open(place, flags);

	while (fd >= 0 && length) {
		int err = fcntl(fd, F_OFD_SETLK, &lock) ? errno : 0;

		if (!err && place_holds(place, fd))
			break;
		if ((err && err != EAGAIN) || *cancel || now_ns() > deadline) {
			close(fd);
			return -(err ?: EAGAIN);
		}
		if (err) {
			poll(NULL, 0, LOCK_RETRY_MS);
		} else {
			/* The previous lock holder replaced the file. */
			close(fd);
			fd = place_open(place, flags);
		}
	}
	return fd;
}

bool range_is_locked(int fd, uint64_t offset, uint64_t length)
{
	struct flock lock = range_lock(F_RDLCK, offset, length);

	return length && !fcntl(fd, F_OFD_GETLK, &lock) &&
	       lock.l_type != F_UNLCK;
}
