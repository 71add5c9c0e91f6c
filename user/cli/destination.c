// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Opens and commits the local file of a download. Used by one thread. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "destination.h"
#include "protocol.h"

static bool is_symlink(const char *path)
{
	struct stat status;

	return !lstat(path, &status) && S_ISLNK(status.st_mode);
}

static int open_staged(struct destination *dst, const char *path)
{
	int err = place_find(&dst->place, path);

	err = err ?: replacement_open(&dst->new, &dst->place);
	dst->staged = true;
	dst->fd = dst->new.fd;
	return err;
}

static int open_in_place(struct destination *dst, const char *path,
			 const struct stat *status)
{
	struct flock all = { .l_type = F_WRLCK, .l_whence = SEEK_SET };
	bool is_device = S_ISBLK(status->st_mode);

	/* O_EXCL refuses a block device that is mounted, or has another writer. */
	dst->fd = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC |
				     (is_device ? O_EXCL : 0));
	if (dst->fd < 0)
		return errno;
	/*
	 * The lock tells an 'rdmareg serve' of this device that it is being
	 * written.
	 */
	if (is_device && fcntl(dst->fd, F_OFD_SETLK, &all))
		return errno == EAGAIN ? EBUSY : errno;
	return 0;
}

static int measure_device(struct destination *dst)
{
	struct stat status;
	off_t position, size;

	if (fstat(dst->fd, &status) || !S_ISBLK(status.st_mode))
		return 0;
	position = lseek(dst->fd, 0, SEEK_CUR);
	size = lseek(dst->fd, 0, SEEK_END);
	if (position < 0 || size < 0 || lseek(dst->fd, position, SEEK_SET) < 0)
		return errno;
	dst->is_device = true;
	dst->offset = position;
	dst->room = size - position;
	return 0;
}

/*
 * Whether @path is a link to standard output, like /dev/stdout. Such a file
 * must not be replaced, because whoever opened it expects the bytes in that
 * inode.
 */
static bool links_to_output(const char *path)
{
	struct stat target, output;

	return is_symlink(path) && !stat(path, &target) &&
	       !fstat(STDOUT_FILENO, &output) &&
	       output.st_dev == target.st_dev && output.st_ino == target.st_ino;
}

const char *destination_open(struct destination *dst, const char *path)
{
	struct stat status;
	int err = 0;

	*dst = (struct destination){ .fd = -1 };
	if (!strcmp(path, "-") || links_to_output(path)) {
		dst->fd = STDOUT_FILENO;
	} else if (stat(path, &status)) {
		if (errno != ENOENT)
			return strerror(errno);
		if (is_symlink(path))
			return "it is a symbolic link to nothing";
		err = open_staged(dst, path);
	} else if (S_ISDIR(status.st_mode)) {
		return "it is a directory; give the name of a file";
	} else if (!S_ISREG(status.st_mode)) {
		err = open_in_place(dst, path, &status);
	} else if (faccessat(AT_FDCWD, path, W_OK, AT_EACCESS)) {
		/*
		 * A rename would succeed even though the file is not writable.
		 */
		err = errno;
	} else {
		err = open_staged(dst, path);
	}
	err = err ?: measure_device(dst);
	return err ? strerror(err) : NULL;
}

int destination_commit(struct destination *dst, int timeout_ms,
		       const atomic_bool *cancel)
{
	sigset_t all, mask;
	int err, old;

	if (!dst->staged)
		return sync_file(dst->fd);
	err = replacement_rename(&dst->new);
	if (err != EXDEV)
		return err;

	old = place_lock(&dst->place, O_WRONLY, 0, LENGTH_UNKNOWN, timeout_ms,
			 cancel);
	if (old < 0)
		return old == -EAGAIN ? EBUSY : -old;
	/* A signal must not leave the file half old and half new. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &mask);
	err = replacement_overwrite(&dst->new, old, &dst->overwritten);
	close(old);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	return err;
}

void destination_discard(struct destination *dst)
{
	replacement_discard(&dst->new);
}
