// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "destination.h"

#define ACL_NAME "system.posix_acl_access"

struct fd_path {
	char s[32];
};

static struct fd_path fd_path(int fd)
{
	struct fd_path path;

	snprintf(path.s, sizeof(path.s), "/proc/self/fd/%d", fd);
	return path;
}

/* Creates the file under the temporary name, or links it there if it is open. */
static int make_temporary(struct destination *dst, mode_t mode)
{
	sigset_t all, mask;
	uint64_t random;
	int ret, err;

	if (getrandom(&random, sizeof(random), 0) < 0)
		return errno;
	snprintf(dst->temporary, sizeof(dst->temporary), ".rdmareg-%016" PRIx64,
		 random);

	/* A handler must not find the name made and the flag not set. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &mask);
	if (dst->fd >= 0) {
		ret = linkat(AT_FDCWD, fd_path(dst->fd).s, dst->directory,
			     dst->temporary, AT_SYMLINK_FOLLOW);
	} else {
		dst->fd = openat(dst->directory, dst->temporary,
				 O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
		ret = dst->fd;
	}
	err = ret < 0 ? errno : 0;
	dst->has_temporary = !err;
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	return err;
}

/* A file with no name leaves nothing behind, even after SIGKILL. */
static int create(struct destination *dst, mode_t mode)
{
	dst->fd = openat(dst->directory, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC,
			 mode);
	if (dst->fd >= 0) {
		if (!access(fd_path(dst->fd).s, F_OK))
			return 0;
		close(dst->fd);
		dst->fd = -1;
	}
	return make_temporary(dst, mode);
}

/* The new file is never open to more users than the old one. */
static int inherit(int fd, const char *path, const struct stat *old)
{
	static char acl[XATTR_SIZE_MAX];
	ssize_t size = getxattr(path, ACL_NAME, acl, sizeof(acl));
	mode_t mode = old->st_mode & ACCESSPERMS;
	bool same_group = !fchown(fd, old->st_uid, old->st_gid) ||
			  !fchown(fd, -1, old->st_gid);

	/* The directory's default ACL may have given it one. */
	fremovexattr(fd, ACL_NAME);
	if (!same_group || (size > 0 && fsetxattr(fd, ACL_NAME, acl, size, 0)))
		mode &= ~0070;
	/* Some filesystems have no modes, and say so. */
	if (fchmod(fd, mode) && errno != EPERM && errno != EOPNOTSUPP)
		return errno;
	return 0;
}

static int open_directory(struct destination *dst, const char *path)
{
	const char *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;
	char parent[PATH_MAX];

	if (!*name)
		return ENOENT;
	if (strlen(name) > NAME_MAX || strlen(path) >= sizeof(parent))
		return ENAMETOOLONG;
	snprintf(dst->name, sizeof(dst->name), "%s", name);
	snprintf(parent, sizeof(parent), "%.*s.", (int)(name - path), path);
	dst->directory = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return dst->directory < 0 ? errno : 0;
}

static bool is_symlink(const char *path)
{
	struct stat status;

	return !lstat(path, &status) && S_ISLNK(status.st_mode);
}

static int open_new(struct destination *dst, const char *path)
{
	return open_directory(dst, path) ?: create(dst, DEFFILEMODE);
}

static int open_replacement(struct destination *dst, const char *path,
			    const struct stat *old)
{
	char target[PATH_MAX];
	int err;

	/* A rename would not ask whether the file may be written. */
	if (faccessat(AT_FDCWD, path, W_OK, AT_EACCESS))
		return errno;
	if (is_symlink(path)) {
		if (!realpath(path, target))
			return errno;
		path = target;
	}
	err = open_directory(dst, path) ?: create(dst, 0600);
	return err ?: inherit(dst->fd, path, old);
}

static int open_in_place(struct destination *dst, const char *path,
			 const struct stat *status)
{
	/* O_EXCL refuses a block device that is mounted. */
	dst->fd = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC |
				     (S_ISBLK(status->st_mode) ? O_EXCL : 0));
	return dst->fd < 0 ? errno : 0;
}

/* As /dev/stdout is. Whoever opened that file expects the bytes in it. */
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

	dst->fd = -1;
	dst->directory = -1;
	if (!strcmp(path, "-") || links_to_output(path)) {
		dst->fd = STDOUT_FILENO;
	} else if (stat(path, &status)) {
		if (errno != ENOENT)
			return strerror(errno);
		if (is_symlink(path))
			return "it is a symbolic link to nothing";
		err = open_new(dst, path);
	} else if (S_ISDIR(status.st_mode)) {
		return "it is a directory; give the name of a file";
	} else if (S_ISREG(status.st_mode)) {
		err = open_replacement(dst, path, &status);
	} else {
		err = open_in_place(dst, path, &status);
	}
	if (!err)
		return NULL;
	destination_discard(dst);
	return strerror(err);
}

/* Pipes, terminals and some filesystems have nothing to sync. */
static int sync_file(int fd)
{
	return TEMP_FAILURE_RETRY(fsync(fd)) && errno != EINVAL ? errno : 0;
}

static int sync_directory(const struct destination *dst)
{
	int fd = openat(dst->directory, ".", O_RDONLY | O_CLOEXEC);
	int err;

	/* A directory can be writable and not readable. */
	if (fd < 0)
		return 0;
	err = sync_file(fd);
	close(fd);
	return err;
}

int destination_commit(struct destination *dst)
{
	int err = sync_file(dst->fd);

	if (err || dst->directory < 0)
		return err;
	if (!dst->has_temporary)
		err = make_temporary(dst, 0);
	if (err)
		return err;
	if (renameat(dst->directory, dst->temporary, dst->directory, dst->name))
		return errno;
	dst->has_temporary = false;
	return sync_directory(dst);
}

void destination_discard(struct destination *dst)
{
	if (dst->has_temporary)
		unlinkat(dst->directory, dst->temporary, 0);
	dst->has_temporary = false;
}
