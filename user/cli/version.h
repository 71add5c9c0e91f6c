/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Checks that the bytes that were sent all belong to one version of the file. A
 * reader takes no lock, so that a stalled download cannot hold up a writer.
 */
#ifndef RDMAREG_CLI_VERSION_H
#define RDMAREG_CLI_VERSION_H

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "protocol.h"

struct version {
	int fd;
	uint64_t offset;
	uint64_t length;
	struct stat before;
	bool must_reread; /* a change might not show in the timestamps */
	size_t chunk; /* the size of every piece but the last */
	uint64_t digest;
};

/* Call before the first read. @status is the stat that @length came from. */
enum fault version_begin(struct version *version, int fd,
			 const struct stat *status, uint64_t offset,
			 uint64_t length);
/* Call with each piece that was read, in order. */
void version_add(struct version *version, const char *bytes, size_t size);
/*
 * Call after the last read. It may read the range again, until @cancel is set.
 */
enum fault version_check(const struct version *version,
			 const atomic_bool *cancel);

#endif
