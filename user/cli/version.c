// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Detects changes to a copy's source. A struct version belongs to one thread.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "clock.h"
#include "minmax.h"
#include "place.h"
#include "version.h"

/* A second write within one timestamp tick does not change the timestamps. */
#define TICK_NS (20 * NSEC_PER_MSEC)
#define COARSE_TICK_NS (2000 * NSEC_PER_MSEC)

/* Each step is a bijection, so a change to a single word is always detected. */
static uint64_t mix(uint64_t digest, uint64_t word)
{
	digest = (digest ^ word) * 0x9e3779b97f4a7c15ULL;
	return digest ^ digest >> 32;
}

/* Four independent lanes keep the multiplier busy. */
static uint64_t digest_of(uint64_t digest, const char *bytes, size_t size)
{
	uint64_t a = digest, b = 1, c = 2, d = 3, words[4];

	for (; size >= sizeof(words); size -= sizeof(words)) {
		memcpy(words, bytes, sizeof(words));
		bytes += sizeof(words);
		a = mix(a, words[0]);
		b = mix(b, words[1]);
		c = mix(c, words[2]);
		d = mix(d, words[3]);
	}
	while (size--)
		a = mix(a, (unsigned char)*bytes++);
	return mix(mix(mix(a, b), c), d);
}

static int64_t ns_between(const struct timespec *a, const struct timespec *b)
{
	int64_t seconds = min(max(b->tv_sec - a->tv_sec, -60), 60);

	return seconds * 1000 * NSEC_PER_MSEC + b->tv_nsec - a->tv_nsec;
}

static bool changed_in_this_tick(const struct stat *status)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return llabs(ns_between(&status->st_ctim, &now)) <
	       (status->st_ctim.tv_nsec ? TICK_NS : COARSE_TICK_NS);
}

/*
 * Stores through a shared mapping do not change the timestamps either. To
 * detect a possible writer, try a read lease: the kernel refuses one while
 * anyone has the file open or mapped for writing.
 */
static bool has_writer(int fd)
{
	/* An open() by anyone during the lease would send us SIGIO. */
	signal(SIGIO, SIG_IGN);
	if (fcntl(fd, F_SETLEASE, F_RDLCK))
		return errno == EAGAIN;
	fcntl(fd, F_SETLEASE, F_UNLCK);
	return false;
}

enum fault version_begin(struct version *version, int fd,
			 const struct stat *status, uint64_t offset,
			 uint64_t length)
{
	*version = (struct version){
		.fd = fd,
		.offset = offset,
		.length = length,
		.before = *status,
		.must_reread = changed_in_this_tick(status) || has_writer(fd),
	};
	return range_is_locked(fd, offset, length) ? FAULT_BUSY : FAULT_NONE;
}

void version_add(struct version *version, const char *bytes, size_t size)
{
	version->chunk = max(version->chunk, size);
	version->digest = digest_of(version->digest, bytes, size);
}

/* If both reads agree, the file held those bytes at the moment between them. */
static enum fault read_again(const struct version *version,
			     const atomic_bool *cancel)
{
	char *bytes = malloc(version->chunk);
	uint64_t digest = 0, done = 0;
	ssize_t ret = 0;

	if (!bytes)
		return FAULT_RESOURCES;
	while (done < version->length && !*cancel) {
		size_t size = min(version->chunk, version->length - done);

		ret = pread(version->fd, bytes, size,
			    (off_t)(version->offset + done));
		if (ret != (ssize_t)size)
			break;
		digest = digest_of(digest, bytes, size);
		done += size;
	}
	free(bytes);
	if (ret < 0)
		return FAULT_READ;
	return done == version->length && digest == version->digest ?
		       FAULT_NONE :
		       FAULT_CHANGED;
}

enum fault version_check(const struct version *version,
			 const atomic_bool *cancel)
{
	const struct stat *before = &version->before;
	struct stat after;

	if (!version->length)
		return FAULT_NONE;
	if (range_is_locked(version->fd, version->offset, version->length))
		return FAULT_CHANGED;
	if (fstat(version->fd, &after))
		return FAULT_READ;
	if (S_ISREG(after.st_mode) &&
	    version->length == (uint64_t)before->st_size &&
	    (after.st_size != before->st_size ||
	     ns_between(&before->st_mtim, &after.st_mtim)))
		return FAULT_CHANGED;

	/* A new ctime may come from a rename or a write outside the range. */
	if (version->must_reread ||
	    ns_between(&before->st_ctim, &after.st_ctim) ||
	    has_writer(version->fd))
		return read_again(version, cancel);
	return FAULT_NONE;
}
