/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_SITE_H
#define SELFTESTS_SITE_H

#include <sys/mman.h>
#include <sys/types.h>

#include "buffer.h"

/* The length of most sites. */
#define SITE_LENGTH (4 * PAGE)
#define SITE_DISK "/tmp/site-disk"
#define HUGE_PAGE (2 * MIB)
#define READ_WRITE (PROT_READ | PROT_WRITE)

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

enum site_kind {
	SITE_ANON,
	SITE_ANON_FIRST, /* the first page changes, not the last */
	SITE_ANON_MIDDLE,
	SITE_LOCKED,
	SITE_ZERO_PAGE,
	SITE_FORKED, /* shared copy-on-write with a child */
	SITE_HEAP,
	SITE_MALLOC,
	SITE_SYSV,
	SITE_MEMFD,
	SITE_MEMFD_PRIVATE,
	SITE_DISK_FILE,
	SITE_COLLAPSIBLE,
	SITE_THP,
	SITE_HUGETLB,
	SITE_HUGETLB_FILE,
};

/* Some kind of memory, and the part of it to change. */
struct site {
	enum site_kind kind;
	uint8_t *addr;
	size_t length;
	/* The whole mapping, which is longer. */
	size_t mapped;
	/* What to change, and a page of that within the length. */
	uint8_t *at;
	size_t size;
	uint8_t *page;
	/* The file, or -1; the mapping starts at its offset 0. */
	int fd;
	/* Reserved addresses that hold the mapping, and some that are unused. */
	uint8_t *arena, *spare;
	void *block;
	pid_t owner, child;
	/* A change's argument, and whether it avoids libc's wrappers. */
	int arg;
	bool raw;
	/* Set if this kernel cannot make the site, or the change. */
	const char *skip;
};

/* Needs a filesystem on SITE_DISK, and huge pages in the pool. */
void site_open(struct site *site, enum site_kind kind, size_t length);
void site_close(struct site *site);
/* A new System V segment, which goes when it is detached. */
void site_attach_segment(struct site *site, int flags);

#endif
