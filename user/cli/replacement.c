// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Stages a file's new contents in a temporary file, and commits them.
 *
 * A copy holds a shared flock() on its temporary file for as long as it runs.
 * replacement_sweep() uses that to tell a live file from one that SIGKILL or a
 * crash left behind.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "attributes.h"
#include "minmax.h"
#include "replacement.h"

#define PREFIX ".rdmareg-new-"
#define RANDOM_DIGITS 16
#define COPY_STEP (1 << 30)

struct fd_path {
	char s[32];
};

static struct fd_path fd_path(int fd)
{
	struct fd_path path;

	snprintf(path.s, sizeof(path.s), "/proc/self/fd/%d", fd);
	return path;
}

static bool is_temporary(const char *name)
{
	if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
		return false;
	name += strlen(PREFIX);
	return strspn(name, "0123456789abcdef") == RANDOM_DIGITS &&
	       !name[RANDOM_DIGITS];
}

static void remove_if_abandoned(int directory, const char *name)
{
	struct place file = { .directory = directory };
	int fd;

	snprintf(file.name, sizeof(file.name), "%s", name);
	/*
	 * NFS grants an exclusive lock only on a descriptor open for writing.
	 */
	fd = place_open(&file, O_WRONLY);
	if (fd < 0)
		return;
	if (!flock(fd, LOCK_EX | LOCK_NB))
		unlinkat(directory, name, 0);
	close(fd);
}

void replacement_sweep(const struct place *place)
{
	int fd = openat(place->directory, ".", O_RDONLY | O_CLOEXEC);
	const struct dirent *entry;
	DIR *directory;

	if (fd < 0)
		return;
	directory = fdopendir(fd);
	if (!directory) {
		close(fd);
		return;
	}
	while ((entry = readdir(directory)))
		if (is_temporary(entry->d_name) &&
		    strcmp(entry->d_name, place->name) != 0)
			remove_if_abandoned(place->directory, entry->d_name);
	closedir(directory);
}

/* Creates the file under a temporary name, or links it there if it is open. */
static int make_temporary(struct replacement *new, mode_t mode)
{
	int directory = new->place->directory;
	sigset_t all, mask;
	uint64_t random;
	int ret, err;

	if (getrandom(&random, sizeof(random), 0) < 0)
		return errno;
	snprintf(new->temporary, sizeof(new->temporary), PREFIX "%0*" PRIx64,
		 RANDOM_DIGITS, random);

	/*
	 * A signal handler must not see the name created but the flag not yet
	 * set.
	 */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &mask);
	if (new->fd >= 0) {
		ret = linkat(AT_FDCWD, fd_path(new->fd).s, directory,
			     new->temporary, AT_SYMLINK_FOLLOW);
	} else {
		new->fd = openat(directory, new->temporary,
				 O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
		ret = new->fd;
	}
	err = ret < 0 ? errno : 0;
	new->has_temporary = !err;
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	return err;
}

static int create_beside(struct replacement *new, mode_t mode)
{
	struct stat status;
	int err;

	/*
	 * Prefer O_TMPFILE, which leaves nothing behind after a crash. Linking
	 * such a file later needs /proc.
	 */
	new->fd = openat(new->place->directory, ".",
			 O_RDWR | O_TMPFILE | O_CLOEXEC, mode);
	if (new->fd >= 0 && !access(fd_path(new->fd).s, F_OK)) {
		flock(new->fd, LOCK_SH);
		return 0;
	}
	/* Another copy's sweep can remove the name before we have the lock. */
	do {
		if (new->fd >= 0)
			close(new->fd);
		new->fd = -1;
		err = make_temporary(new, mode);
	} while (!err && !TEMP_FAILURE_RETRY(flock(new->fd, LOCK_SH)) &&
		 !fstat(new->fd, &status) && !status.st_nlink);
	return err;
}

static int create_elsewhere(struct replacement *new)
{
	const char *const directories[] = { getenv("TMPDIR") ?: "", "/var/tmp",
					    "/tmp", NULL };

	for (const char *const *path = directories; *path; path++) {
		new->fd = open(*path, O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);
		if (new->fd >= 0)
			return 0;
	}
	return EACCES;
}

static bool is_forbidden(int err)
{
	return err == EACCES || err == EPERM || err == EROFS;
}

int replacement_open(struct replacement *new, const struct place *place)
{
	struct stat status;
	bool exists = !place_stat(place, &status);
	int err = EACCES;

	*new = (struct replacement){ .place = place, .fd = -1 };
	if (!place->nameless) {
		replacement_sweep(place);
		err = create_beside(new, exists ? 0600 : DEFFILEMODE);
	}
	new->beside = !err;
	return exists && is_forbidden(err) ? create_elsewhere(new) : err;
}

int sync_file(int fd)
{
	return TEMP_FAILURE_RETRY(fsync(fd)) && errno != EINVAL ? errno : 0;
}

static int sync_directory(const struct replacement *new)
{
	int fd = openat(new->place->directory, ".", O_RDONLY | O_CLOEXEC);
	int err;

	/* A directory can be writable and not readable. */
	if (fd < 0)
		return syncfs(new->fd) ? errno : 0;
	err = sync_file(fd);
	close(fd);
	return err;
}

static bool copy_old_attributes(const struct replacement *new)
{
	int old = place_open(new->place, O_RDONLY);
	bool ok;

	if (old < 0)
		return old == -ENOENT;
	ok = attributes_copy(new->fd, old);
	close(old);
	return ok;
}

int replacement_rename(struct replacement *new)
{
	const struct place *place = new->place;
	int err;

	if (!new->beside || !copy_old_attributes(new))
		return EXDEV;
	err = sync_file(new->fd);
	if (err)
		return err;
	if (!new->has_temporary)
		err = make_temporary(new, 0);
	if (!err && renameat(place->directory, new->temporary, place->directory,
			     place->name))
		err = errno;
	/* EBUSY means a mount point, such as a file bound into a container. */
	if (err)
		return err == EBUSY || is_forbidden(err) ? EXDEV : err;
	new->has_temporary = false;
	return sync_directory(new);
}

static int reserve(int fd, off_t size)
{
	struct stat status;
	int err;

	if (fstat(fd, &status))
		return errno;
	if (!size ||
	    !TEMP_FAILURE_RETRY(fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, size)) ||
	    errno == EOPNOTSUPP)
		return 0;
	/* Give back what was reserved past the end. */
	err = errno;
	return ftruncate(fd, status.st_size) ? errno : err;
}

int replacement_overwrite(struct replacement *new, int old,
			  atomic_uint_least64_t *overwritten)
{
	off_t size = lseek(new->fd, 0, SEEK_END), done = 0;
	int err = size < 0 ? errno : sync_file(new->fd);

	err = err ?: reserve(old, size);
	while (!err && done < size) {
		ssize_t ret = sendfile(old, new->fd, &done,
				       min(size - done, COPY_STEP));

		if (!ret || (ret < 0 && errno != EINTR))
			err = ret ? errno : EIO;
		*overwritten = done;
	}
	if (!err && TEMP_FAILURE_RETRY(ftruncate(old, size)))
		err = errno;
	return err ?: sync_file(old);
}

void replacement_discard(struct replacement *new)
{
	if (new->has_temporary)
		unlinkat(new->place->directory, new->temporary, 0);
	new->has_temporary = false;
}
