// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each kind of memory whose pages can change under a cache. */
#include <fcntl.h>
#include <linux/kernel-page-flags.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"
#include "process.h"
#include "rig.h"
#include "site.h"

#define ARENA (4 * HUGE_PAGE)
/* Too large for malloc() ever to take it from the heap. */
#define BLOCK (64 * MIB)
#define ANON (MAP_PRIVATE | MAP_ANONYMOUS)
#define PAGEMAP_PFN ((1ULL << 55) - 1)
#define NO_THP "the kernel gives no transparent huge page"

static uint8_t *align_up(void *addr, size_t to)
{
	return (uint8_t *)addr + (-(uintptr_t)addr & (to - 1));
}

static void map(struct site *site, int flags)
{
	if (mmap(site->addr, site->mapped, READ_WRITE, flags | MAP_FIXED,
		 site->fd, 0) != MAP_FAILED)
		return;
	if (site->kind != SITE_HUGETLB && site->kind != SITE_HUGETLB_FILE)
		fatal("mmap failed");
	site->skip = "no hugetlb page is free";
}

static void map_file(struct site *site, int fd, int flags)
{
	uint8_t contents[site->mapped];

	site->fd = fd;
	pattern_fill(contents, sizeof(contents), 1);
	/* One write could make a large folio, in which a hole zeroes the old page. */
	for (size_t at = 0; at < sizeof(contents); at += PAGE)
		if (write(fd, contents + at, PAGE) != (ssize_t)PAGE)
			fatal("cannot make a file");
	if (fsync(fd))
		fatal("cannot sync a file");
	map(site, flags);
}

static void advise(struct site *site, int advice)
{
	if (madvise(site->addr, site->mapped, advice))
		site->skip = NO_THP;
}

static uint64_t read_word(const char *path, uint64_t index)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	uint64_t word;

	if (pread(fd, &word, sizeof(word), (off_t)(index * sizeof(word))) !=
	    sizeof(word))
		fatal("cannot read %s", path);
	close(fd);
	return word;
}

/* For a kernel that has no MADV_COLLAPSE. Needs root. */
static bool is_in_thp(const void *addr)
{
	uint64_t entry = read_word("/proc/self/pagemap",
				   (uintptr_t)addr / PAGE);

	return read_word("/proc/kpageflags", entry & PAGEMAP_PFN) &
	       (1ULL << KPF_THP);
}

void site_attach_segment(struct site *site, int flags)
{
	int id = shmget(IPC_PRIVATE, site->mapped, 0600);
	void *addr = site->raw ?
			     (void *)syscall(SYS_shmat, id, site->addr, flags) :
			     shmat(id, site->addr, flags);

	if (shmctl(id, IPC_RMID, NULL) || addr != site->addr)
		fatal("cannot attach a segment");
}

/* Returns whether the caller must fill the mapping. */
static bool lay_out(struct site *site)
{
	switch (site->kind) {
	case SITE_ZERO_PAGE:
		map(site, ANON);
		for (size_t at = 0; at < site->mapped; at += PAGE)
			(void)*(volatile uint8_t *)(site->addr + at);
		return false;
	case SITE_LOCKED:
		map(site, ANON | MAP_LOCKED);
		return true;
	case SITE_HEAP:
		site->block = sbrk(0);
		site->addr = align_up(site->block, PAGE);
		if (brk(site->addr + site->mapped))
			fatal("cannot grow the heap");
		return true;
	case SITE_MALLOC:
		site->block = malloc(BLOCK);
		if (!site->block)
			fatal("cannot allocate a block");
		site->addr = align_up(site->block, PAGE);
		return true;
	case SITE_SYSV:
		site_attach_segment(site, SHM_REMAP);
		return true;
	case SITE_MEMFD:
		map_file(site, memfd_create("site", 0), MAP_SHARED);
		return false;
	case SITE_MEMFD_PRIVATE:
		map_file(site, memfd_create("site", 0), MAP_PRIVATE);
		return false;
	case SITE_DISK_FILE:
		map_file(site, open(SITE_DISK, O_TMPFILE | O_RDWR, 0600),
			 MAP_SHARED);
		return false;
	case SITE_COLLAPSIBLE:
	case SITE_THP:
		site->mapped = HUGE_PAGE;
		map(site, ANON);
		advise(site, site->kind == SITE_THP ? MADV_HUGEPAGE :
						      MADV_NOHUGEPAGE);
		site->addr[0] = 1;
		/* This succeeds only if the page is now huge. */
		if (site->kind == SITE_THP && !rig_kernel_before("6.1"))
			advise(site, MADV_COLLAPSE);
		else if (site->kind == SITE_THP && !is_in_thp(site->addr))
			site->skip = NO_THP;
		return true;
	case SITE_HUGETLB:
		site->mapped = HUGE_PAGE;
		map(site, ANON | MAP_HUGETLB);
		return true;
	case SITE_HUGETLB_FILE:
		site->mapped = HUGE_PAGE;
		site->fd = memfd_create("site", MFD_HUGETLB);
		if (ftruncate(site->fd, HUGE_PAGE))
			fatal("cannot make a hugetlb file");
		map(site, MAP_SHARED);
		return true;
	default:
		map(site, ANON);
		return true;
	}
}

void site_open(struct site *site, enum site_kind kind, size_t length)
{
	*site = (struct site){
		.kind = kind,
		.length = length,
		.mapped = length + PAGE,
		.size = PAGE,
		.fd = -1,
		.arena = mmap(NULL, ARENA, PROT_NONE, ANON, -1, 0),
		.owner = getpid(),
	};
	if (site->arena == MAP_FAILED)
		fatal("cannot reserve addresses");
	site->addr = align_up(site->arena + PAGE, HUGE_PAGE);
	site->spare = site->addr + HUGE_PAGE + PAGE;
	if (lay_out(site) && !site->skip)
		pattern_fill(site->addr, length, 1);

	site->page = site->addr + length - PAGE;
	if (kind == SITE_ANON_FIRST || kind == SITE_ANON_MIDDLE)
		site->page = site->addr + (kind == SITE_ANON_MIDDLE) * PAGE;
	site->at = site->page;
	if (kind == SITE_HUGETLB || kind == SITE_HUGETLB_FILE) {
		site->at = site->addr;
		site->size = HUGE_PAGE;
	}

	if (kind == SITE_FORKED) {
		site->child = fork_or_die();
		if (!site->child) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			pause();
			_exit(EXIT_FAILURE);
		}
	}
}

void site_close(struct site *site)
{
	if (site->child) {
		kill(site->child, SIGKILL);
		waitpid(site->child, NULL, 0);
	}
	if (site->kind == SITE_HEAP) {
		if (sbrk(0) != site->addr + site->mapped || brk(site->block))
			fatal("something else moved the heap's end");
	} else if (site->block) {
		free(site->block);
	} else if (site->kind == SITE_MALLOC) {
		buffer_free(site->addr, site->mapped);
	}
	if (site->fd >= 0)
		close(site->fd);
	buffer_free(site->arena, ARENA);
}
