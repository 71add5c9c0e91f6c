// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Mapping changes. A raw one uses syscall(), and not libc's own wrapper. */
#include <err.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "changes.h"
#include "setup.h"

#define LENGTH BENCH_CHANGE_LENGTH
#define RW (PROT_READ | PROT_WRITE)
#define ANON (MAP_PRIVATE | MAP_ANONYMOUS)

static int file;

static void must(bool ok, const char *what)
{
	if (!ok)
		err(EXIT_FAILURE, "%s", what);
}

static char *map_anonymous(void)
{
	return bench_buffer(LENGTH);
}

static char *map_heap(void)
{
	char *addr;

	must(mallopt(M_MMAP_THRESHOLD, LENGTH / 2), "mallopt");
	malloc_trim(0);
	addr = malloc(LENGTH);
	must(addr, "malloc");
	return addr;
}

static char *map_file(void)
{
	char *addr;

	file = memfd_create("bench", MFD_CLOEXEC);
	must(file >= 0 && !ftruncate(file, LENGTH), "memfd");
	addr = mmap(NULL, LENGTH, RW, MAP_SHARED, file, 0);
	must(addr != MAP_FAILED, "mmap");
	return addr;
}

static char *attach(char *where)
{
	int id = shmget(IPC_PRIVATE, LENGTH, 0600);
	char *addr = shmat(id, where, 0);

	must(!shmctl(id, IPC_RMID, NULL) && addr != MAP_FAILED, "shmat");
	return addr;
}

static char *map_segment(void)
{
	return attach(NULL);
}

/* Without MAP_FIXED, which a hook would take for a change of its own. */
static void refill(char *addr)
{
	must(mmap(addr, LENGTH, RW, ANON, -1, 0) == addr, "mmap in place");
}

static void unmap(char *addr)
{
	must(!munmap(addr, LENGTH), "munmap");
	refill(addr);
}

static void unmap_raw(char *addr)
{
	must(!syscall(SYS_munmap, addr, LENGTH), "munmap");
	refill(addr);
}

static void map_over(char *addr)
{
	must(mmap(addr, LENGTH, RW, ANON | MAP_FIXED, -1, 0) == addr, "mmap");
}

static void discard(char *addr)
{
	must(!madvise(addr, LENGTH, MADV_DONTNEED), "madvise");
}

static void discard_raw(char *addr)
{
	must(!syscall(SYS_madvise, addr, LENGTH, MADV_DONTNEED), "madvise");
}

static void move_onto_raw(char *addr)
{
	must(syscall(SYS_mremap, map_anonymous(), LENGTH, LENGTH,
		     MREMAP_MAYMOVE | MREMAP_FIXED, addr) == (long)addr,
	     "mremap");
}

static void reallocate(char *addr)
{
	unsigned long old = (unsigned long)addr;

	free(addr);
	must((unsigned long)malloc(LENGTH) == old, "malloc in place");
}

static void reattach(char *addr)
{
	must(!shmdt(addr), "shmdt");
	attach(addr);
}

static void remove_pages(char *addr)
{
	must(!madvise(addr, LENGTH, MADV_REMOVE), "madvise");
}

static void punch(char *addr __attribute__((unused)))
{
	must(!fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
			LENGTH),
	     "fallocate");
}

static void truncate_in_child(char *addr __attribute__((unused)))
{
	pid_t pid = fork();
	int status;

	if (!pid)
		_exit(ftruncate(file, 0) || ftruncate(file, LENGTH));
	must(pid > 0 && waitpid(pid, &status, 0) == pid && !status, "truncate");
}

const struct bench_change bench_changes[] = {
	{ "munmap, mmap", map_anonymous, unmap },
	{ "free, malloc", map_heap, reallocate },
	{ "mmap with MAP_FIXED", map_anonymous, map_over },
	{ "MADV_DONTNEED", map_anonymous, discard },
	{ "MADV_REMOVE", map_file, remove_pages },
	{ "shmdt, shmat", map_segment, reattach },
	{ "raw munmap, mmap", map_anonymous, unmap_raw },
	{ "raw MADV_DONTNEED", map_anonymous, discard_raw },
	{ "raw mremap onto it", map_anonymous, move_onto_raw },
	{ "hole punched in its file", map_file, punch },
	{ "file truncated by a child", map_file, truncate_in_child },
};

const size_t bench_change_count = ARRAY_SIZE(bench_changes);
