// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Ways to change memory, chosen from the kernel's MMU notifier call sites. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/io_uring.h>
#include <linux/userfaultfd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "changes.h"
#include "check.h"
#include "process.h"
#include "rig.h"

#define ANON (MAP_PRIVATE | MAP_ANONYMOUS)
#define MOVE (MREMAP_MAYMOVE | MREMAP_FIXED)
#define PUNCH (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE)
#define KSM "/sys/kernel/mm/ksm/"

#ifndef MADV_SOFT_OFFLINE
#define MADV_SOFT_OFFLINE 101
#endif

#ifndef UFFDIO_MOVE
struct uffdio_move {
	__u64 dst, src, len, mode;
	__s64 move;
};

#define UFFDIO_MOVE _IOWR(UFFDIO, 0x05, struct uffdio_move)
#define UFFD_FEATURE_MOVE (1 << 16)
#endif

/* On i386 the call of that name takes its arguments in a struct. */
#ifdef SYS_mmap2
#undef SYS_mmap
#define SYS_mmap SYS_mmap2
#endif

/* Through libc or not, as the site "s" says. */
#define TRY(name, ...) \
	(s->raw ? syscall(SYS_##name, __VA_ARGS__) : (long)name(__VA_ARGS__))
#define DO(name, ...) must(TRY(name, __VA_ARGS__), #name)

static long must(long ret, const char *what)
{
	if (ret == -1)
		fatal("%s failed", what);
	return ret;
}

static void must_fail(long ret, int errnum, const char *what)
{
	if (ret != -1 || errno != errnum)
		fatal("%s of a pinned page gave %ld", what, ret);
}

static off_t offset(const struct site *s)
{
	return s->at - s->addr;
}

/* Mappings */

static void map_anon(struct site *s, void *addr, size_t size, int flags)
{
	DO(mmap, addr, size, READ_WRITE, ANON | flags, -1, 0L);
}

static void refill(struct site *s)
{
	map_anon(s, s->at, s->size, MAP_FIXED_NOREPLACE);
}

static void unmap(struct site *s)
{
	DO(munmap, s->at, s->size);
	refill(s);
}

static void map_over(struct site *s)
{
	map_anon(s, s->at, s->size, MAP_FIXED | s->arg);
}

static void move_away(struct site *s)
{
	DO(mremap, s->at, s->size, s->size, MOVE | s->arg, s->spare);
	if (!(s->arg & MREMAP_DONTUNMAP))
		refill(s);
}

static void move_huge_page(struct site *s)
{
	DO(mremap, s->addr, HUGE_PAGE, HUGE_PAGE, MOVE, s->addr + HUGE_PAGE);
	map_anon(s, s->addr, s->length, MAP_FIXED_NOREPLACE);
}

static void move_onto(struct site *s)
{
	map_anon(s, s->spare, s->size, MAP_FIXED | MAP_POPULATE);
	DO(mremap, s->spare, s->size, s->size, MOVE, s->at);
}

static void move_and_return(struct site *s)
{
	DO(mremap, s->at, s->size, s->size, MOVE, s->spare);
	DO(mremap, s->spare, s->size, s->size, MOVE, s->at);
}

static void shrink(struct site *s)
{
	DO(mremap, s->addr, s->mapped, (size_t)offset(s), 0);
	DO(mremap, s->addr, (size_t)offset(s), s->mapped, 0);
}

static void grow(struct site *s)
{
	DO(munmap, s->addr + s->mapped, PAGE);
	DO(mremap, s->addr, s->mapped, s->mapped + PAGE, 0);
}

static void unmap_neighbours(struct site *s)
{
	DO(munmap, s->addr - PAGE, PAGE);
	DO(munmap, s->addr + s->length, PAGE);
}

static void lower_break(struct site *s)
{
	DO(brk, s->at);
	DO(brk, s->addr + s->mapped);
}

static void free_block(struct site *s)
{
	free(s->block);
	s->block = NULL;
	map_anon(s, s->addr, s->mapped, MAP_FIXED_NOREPLACE);
}

static void swap_segment(struct site *s)
{
	if (!(s->arg & SHM_REMAP))
		DO(shmdt, s->addr);
	site_attach_segment(s, s->arg);
}

static void remap_page(struct site *s)
{
	DO(remap_file_pages, s->at, PAGE, 0L, s->length / PAGE, 0L);
}

static void protect(struct site *s)
{
	DO(mprotect, s->at, s->size, (long)s->arg);
	DO(mprotect, s->at, s->size, (long)READ_WRITE);
}

static void lock(struct site *s)
{
	DO(mlock, s->at, s->size);
	DO(munlock, s->at, s->size);
}

/* Advice */

static void advise(struct site *s)
{
	DO(madvise, s->at, s->size, s->arg);
}

static void advise_neighbour(struct site *s)
{
	DO(madvise, s->addr + s->length, PAGE, s->arg);
}

static void advise_by_pidfd(struct site *s)
{
	long pidfd = must(syscall(SYS_pidfd_open, s->owner, 0), "pidfd_open");
	struct iovec range = { s->at, s->size };
	unsigned long node = 1;

	/* With NUMA, this moves nothing but drains every CPU's LRU batches. */
	syscall(SYS_migrate_pages, 0, 2UL, &node, &node);
	must(syscall(SYS_process_madvise, pidfd, &range, 1L, s->arg, 0),
	     "process_madvise");
	close(pidfd);
}

static void advise_by_ring(struct site *s)
{
	struct io_uring_params params = {};
	int fd = syscall(SYS_io_uring_setup, 1, &params);
	struct io_uring_sqe *sqe;
	uint8_t *ring;

	if (fd < 0) {
		s->skip = "the kernel has no io_uring";
		return;
	}
	ring = mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, fd, IORING_OFF_SQ_RING);
	sqe = mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, fd, IORING_OFF_SQES);
	if (ring == MAP_FAILED || sqe == MAP_FAILED)
		fatal("cannot map a ring");
	*sqe = (struct io_uring_sqe){
		.opcode = IORING_OP_MADVISE,
		.addr = (uintptr_t)s->at,
		.len = s->size,
		.fadvise_advice = s->arg,
	};
	*(uint32_t *)(ring + params.sq_off.tail) = 1;
	must(syscall(SYS_io_uring_enter, fd, 1, 1, IORING_ENTER_GETEVENTS, NULL,
		     0L),
	     "io_uring_enter");
	errno = -((struct io_uring_cqe *)(ring + params.cq_off.cqes))->res;
	if (errno)
		fatal("IORING_OP_MADVISE failed");
	buffer_free(ring, PAGE);
	buffer_free(sqe, PAGE);
	close(fd);
}

static void collapse(struct site *s)
{
	DO(madvise, s->addr, HUGE_PAGE, MADV_HUGEPAGE);
	must_fail(TRY(madvise, s->addr, HUGE_PAGE, MADV_COLLAPSE), EAGAIN,
		  "MADV_COLLAPSE");
}

/* The way to ask for a migration on a machine with one node. */
static void migrate(struct site *s)
{
	long ret = TRY(madvise, s->at, s->size, MADV_SOFT_OFFLINE);

	if (ret && (errno == EINVAL || errno == EOPNOTSUPP))
		s->skip = "the kernel cannot take a page offline";
	else
		must_fail(ret, EBUSY, "a migration");
}

static long ksm_scans(void)
{
	int fd = must(open(KSM "full_scans", O_RDONLY), "open");
	char text[32] = "";

	must(read(fd, text, sizeof(text) - 1), "read");
	close(fd);
	return strtol(text, NULL, 10);
}

static void merge(struct site *s)
{
	long scans;
	bool done;

	memcpy(s->addr + s->length, s->page, PAGE);
	if (TRY(madvise, s->addr, s->mapped, MADV_MERGEABLE)) {
		s->skip = "the kernel has no KSM";
		return;
	}
	scans = ksm_scans();
	rig_write(KSM "run", "1");
	done = eventually(ksm_scans() >= scans + 3);
	/* Unless KSM forgets this address, its next scan skips the page. */
	rig_write(KSM "run", "2");
	rig_write(KSM "run", "0");
	if (!done)
		fatal("KSM does not scan");
}

/* Files */

static void truncate_file(struct site *s)
{
	DO(ftruncate, s->fd, offset(s));
	DO(ftruncate, s->fd, s->mapped);
}

static void allocate(struct site *s)
{
	DO(fallocate, s->fd, s->arg, (off_t)offset(s), (off_t)s->size);
}

static void write_file(struct site *s)
{
	uint8_t *buf = buffer_new(PAGE, 2);

	DO(fcntl, s->fd, F_SETFL, s->arg);
	DO(pwrite64, s->fd, buf, PAGE, (off_t)offset(s));
	buffer_free(buf, PAGE);
}

static void write_back(struct site *s)
{
	s->page[0]++;
	DO(fsync, s->fd);
}

/* A mapped page is not dropped, but a dirty one is written back. */
static void drop_file_cache(struct site *s)
{
	s->page[0]++;
	errno = posix_fadvise(s->fd, 0, 0, POSIX_FADV_DONTNEED);
	if (errno)
		fatal("posix_fadvise failed");
}

/* Writes */

static void store(struct site *s)
{
	pattern_fill(s->addr, s->length, 2);
}

static void fork_and_store(struct site *s)
{
	pid_t pid = must(s->raw ? syscall(SYS_fork) : fork(), "fork");

	if (!pid) {
		pause();
		_exit(EXIT_FAILURE);
	}
	store(s);
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
}

static void write_proc(struct site *s, const char *name, const char *text,
		       off_t at)
{
	char path[64];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/%s", s->owner, name);
	fd = must(open(path, O_WRONLY), "open");
	must(lseek(fd, at, SEEK_SET), "lseek");
	DO(write, fd, text, strlen(text));
	close(fd);
}

static void write_proc_mem(struct site *s)
{
	write_proc(s, "mem", "new bytes", (off_t)(uintptr_t)s->page);
}

static void clear_soft_dirty(struct site *s)
{
	write_proc(s, "clear_refs", "4", 0);
}

static void write_process(struct site *s)
{
	struct iovec from = { "new bytes", 9 }, to = { s->page, 9 };

	DO(process_vm_writev, s->owner, &from, 1L, &to, 1L, 0L);
}

static void poke(struct site *s)
{
	DO(ptrace, PTRACE_SEIZE, s->owner, NULL, NULL);
	DO(ptrace, PTRACE_INTERRUPT, s->owner, NULL, NULL);
	must(waitpid(s->owner, NULL, __WALL), "waitpid");
	DO(ptrace, PTRACE_POKEDATA, s->owner, s->page, LONG_MAX / 7);
	DO(ptrace, PTRACE_DETACH, s->owner, NULL, NULL);
}

/* userfaultfd */

static int uffd_open(struct site *s, void *addr, uint64_t features,
		     uint64_t mode)
{
	struct uffdio_register range = { { (uintptr_t)addr, PAGE }, mode, 0 };
	struct uffdio_api api = { UFFD_API, features, 0 };
	int fd = must(syscall(SYS_userfaultfd, 0), "userfaultfd");

	if (ioctl(fd, UFFDIO_API, &api)) {
		s->skip = "the kernel's userfaultfd cannot do this";
		close(fd);
		return -1;
	}
	DO(ioctl, fd, UFFDIO_REGISTER, &range);
	return fd;
}

/* Only a missing page can be supplied. */
static void uffd_supply(struct site *s)
{
	struct uffdio_move args = { (uintptr_t)s->at, (uintptr_t)s->spare, PAGE,
				    0, 0 };
	int fd = uffd_open(s, s->at, s->arg, UFFDIO_REGISTER_MODE_MISSING);

	if (fd < 0)
		return;
	map_anon(s, s->spare, PAGE, MAP_FIXED | MAP_POPULATE);
	DO(madvise, s->at, PAGE, MADV_DONTNEED);
	/* The two take the same struct, under two names. */
	DO(ioctl, fd, s->arg ? UFFDIO_MOVE : UFFDIO_COPY, &args);
	close(fd);
}

static void uffd_move_away(struct site *s)
{
	struct uffdio_move args = { (uintptr_t)s->spare, (uintptr_t)s->at, PAGE,
				    0, 0 };
	int fd;

	map_anon(s, s->spare, PAGE, MAP_FIXED);
	fd = uffd_open(s, s->spare, UFFD_FEATURE_MOVE,
		       UFFDIO_REGISTER_MODE_MISSING);
	if (fd < 0)
		return;
	must_fail(TRY(ioctl, fd, UFFDIO_MOVE, &args), EBUSY, "a move");
	close(fd);
}

static void uffd_protect(struct site *s)
{
	struct uffdio_writeprotect args = { { (uintptr_t)s->at, PAGE },
					    UFFDIO_WRITEPROTECT_MODE_WP };
	int fd = uffd_open(s, s->at, UFFD_FEATURE_PAGEFAULT_FLAG_WP,
			   UFFDIO_REGISTER_MODE_WP);

	if (fd < 0)
		return;
	DO(ioctl, fd, UFFDIO_WRITEPROTECT, &args);
	args.mode = 0;
	DO(ioctl, fd, UFFDIO_WRITEPROTECT, &args);
	close(fd);
}

#define OUTSIDE_READ (FROM_OUTSIDE | READ_PIN)

const struct change changes[] = {
	{ "munmap of the last page", SITE_ANON, REPLACES, unmap, 0, 0 },
	{ "munmap of the first page", SITE_ANON_FIRST, REPLACES, unmap, 0, 0 },
	{ "munmap of a middle page", SITE_ANON_MIDDLE, REPLACES, unmap, 0, 0 },
	{ "munmap of shared memory", SITE_MEMFD, REPLACES, unmap, 0, 0 },
	{ "munmap in a THP", SITE_THP, REPLACES, unmap, 0, 0 },
	{ "munmap of hugetlb", SITE_HUGETLB, REPLACES, unmap, 0, 0 },
	{ "MAP_FIXED", SITE_ANON, REPLACES, map_over, 0, 0 },
	{ "MAP_FIXED of hugetlb", SITE_HUGETLB, REPLACES, map_over, MAP_HUGETLB,
	  0 },
	{ "mremap away", SITE_ANON, REPLACES, move_away, 0, 0 },
	{ "MREMAP_DONTUNMAP", SITE_ANON, REPLACES, move_away, MREMAP_DONTUNMAP,
	  0 },
	{ "mremap onto", SITE_ANON, REPLACES, move_onto, 0, 0 },
	{ "mremap to shrink", SITE_ANON, REPLACES, shrink, 0, 0 },
	{ "mremap of a THP", SITE_THP, REPLACES, move_huge_page, 0, 0 },
	{ "mremap of hugetlb", SITE_HUGETLB, REPLACES, move_huge_page, 0, 0 },
	{ "brk", SITE_HEAP, REPLACES, lower_break, 0, 0 },
	{ "free", SITE_MALLOC, REPLACES, free_block, 0, 0 },
	{ "shmdt", SITE_SYSV, REPLACES, swap_segment, 0, 0 },
	{ "SHM_REMAP", SITE_ANON, REPLACES, swap_segment, SHM_REMAP, 0 },
	{ "remap_file_pages", SITE_MEMFD, REPLACES, remap_page, 0, 0 },
	{ "MADV_DONTNEED", SITE_ANON, REPLACES, advise, MADV_DONTNEED, 0 },
	{ "MADV_DONTNEED of a private file", SITE_MEMFD_PRIVATE, REPLACES,
	  advise, MADV_DONTNEED, READ_PIN },
	{ "MADV_DONTNEED in a THP", SITE_THP, REPLACES, advise, MADV_DONTNEED,
	  0 },
	{ "MADV_DONTNEED of hugetlb", SITE_HUGETLB, REPLACES, advise,
	  MADV_DONTNEED, 0 },
	{ "MADV_DONTNEED by io_uring", SITE_ANON, REPLACES, advise_by_ring,
	  MADV_DONTNEED, 0 },
	{ "MADV_DONTNEED_LOCKED", SITE_LOCKED, REPLACES, advise,
	  MADV_DONTNEED_LOCKED, 0 },
	{ "MADV_REMOVE", SITE_MEMFD, REPLACES, advise, MADV_REMOVE,
	  FROM_OUTSIDE },
	{ "MADV_REMOVE of a segment", SITE_SYSV, REPLACES, advise, MADV_REMOVE,
	  FROM_OUTSIDE },
	{ "truncating a memfd", SITE_MEMFD, REPLACES, truncate_file, 0,
	  FROM_OUTSIDE },
	{ "truncating a private file", SITE_MEMFD_PRIVATE, REPLACES,
	  truncate_file, 0, FROM_OUTSIDE },
	{ "truncating hugetlb", SITE_HUGETLB_FILE, REPLACES, truncate_file, 0,
	  FROM_OUTSIDE },
	{ "truncating a disk file", SITE_DISK_FILE, REPLACES, truncate_file, 0,
	  OUTSIDE_READ },
	{ "a hole in a memfd", SITE_MEMFD, REPLACES, allocate, PUNCH,
	  FROM_OUTSIDE },
	{ "a hole in hugetlb", SITE_HUGETLB_FILE, REPLACES, allocate, PUNCH,
	  FROM_OUTSIDE },
	{ "a hole in a disk file", SITE_DISK_FILE, REPLACES, allocate, PUNCH,
	  OUTSIDE_READ },
	{ "FALLOC_FL_COLLAPSE_RANGE", SITE_DISK_FILE, REPLACES, allocate,
	  FALLOC_FL_COLLAPSE_RANGE, OUTSIDE_READ },
	{ "an O_DIRECT write", SITE_DISK_FILE, REPLACES, write_file, O_DIRECT,
	  OUTSIDE_READ },
	{ "UFFDIO_COPY", SITE_ANON, REPLACES, uffd_supply, 0, 0 },
	{ "UFFDIO_MOVE onto", SITE_ANON, REPLACES, uffd_supply,
	  UFFD_FEATURE_MOVE, 0 },

	{ "fork", SITE_ANON, NOTIFIES, fork_and_store, 0, READ_PIN },
	{ "fork with a THP", SITE_THP, NOTIFIES, fork_and_store, 0, 0 },
	{ "fork with hugetlb", SITE_HUGETLB, NOTIFIES, fork_and_store, 0, 0 },
	{ "mprotect", SITE_ANON, NOTIFIES, protect, PROT_READ, INTERRUPTS },
	{ "mprotect of hugetlb", SITE_HUGETLB, NOTIFIES, protect, PROT_NONE,
	  INTERRUPTS },
	{ "mremap away and back", SITE_ANON, NOTIFIES, move_and_return, 0,
	  INTERRUPTS },
	{ "MADV_FREE", SITE_ANON, NOTIFIES, advise, MADV_FREE, 0 },
	{ "MADV_DONTNEED of shared memory", SITE_MEMFD, NOTIFIES, advise,
	  MADV_DONTNEED, 0 },
	{ "splitting a THP", SITE_THP, NOTIFIES, advise_neighbour,
	  MADV_DONTNEED, 0 },
	{ "a hole under a private file", SITE_MEMFD_PRIVATE, NOTIFIES, allocate,
	  PUNCH, OUTSIDE_READ },
	{ "writeback", SITE_DISK_FILE, NOTIFIES, write_back, 0, OUTSIDE_READ },
	{ "POSIX_FADV_DONTNEED", SITE_DISK_FILE, NOTIFIES, drop_file_cache, 0,
	  OUTSIDE_READ },
	{ "MADV_PAGEOUT of a memfd", SITE_MEMFD, NOTIFIES, advise_by_pidfd,
	  MADV_PAGEOUT, FROM_OUTSIDE },
	{ "migration", SITE_ANON, NOTIFIES, migrate, 0, 0 },
	{ "KSM", SITE_ANON, NOTIFIES, merge, 0, 0 },
	{ "clearing soft-dirty bits", SITE_ANON, NOTIFIES, clear_soft_dirty, 0,
	  FROM_OUTSIDE },
	{ "UFFDIO_WRITEPROTECT", SITE_ANON, NOTIFIES, uffd_protect, 0,
	  INTERRUPTS },
	{ "UFFDIO_MOVE away", SITE_ANON, NOTIFIES, uffd_move_away, 0, 0 },

	{ "a store", SITE_ANON, SILENT, store, 0, 0 },
	{ "a store to shared memory", SITE_MEMFD, SILENT, store, 0,
	  FROM_OUTSIDE },
	{ "a store to the zero page", SITE_ZERO_PAGE, SILENT, store, 0,
	  READ_PIN },
	{ "a store to a private file", SITE_MEMFD_PRIVATE, SILENT, store, 0,
	  READ_PIN },
	{ "a store after an earlier fork", SITE_FORKED, SILENT, store, 0,
	  READ_PIN },
	{ "fork with shared memory", SITE_MEMFD, SILENT, fork_and_store, 0, 0 },
	{ "a write to /proc/pid/mem", SITE_MEMFD_PRIVATE, SILENT,
	  write_proc_mem, 0, OUTSIDE_READ },
	{ "process_vm_writev", SITE_ZERO_PAGE, SILENT, write_process, 0,
	  OUTSIDE_READ },
	{ "PTRACE_POKEDATA", SITE_ZERO_PAGE, SILENT, poke, 0,
	  OUTSIDE_READ | ONLY_OUTSIDE },
	{ "a buffered write", SITE_DISK_FILE, SILENT, write_file, 0,
	  OUTSIDE_READ },
	{ "a write under a private file", SITE_MEMFD_PRIVATE, SILENT,
	  write_file, 0, OUTSIDE_READ },
	{ "munmap of the neighbours", SITE_ANON, SILENT, unmap_neighbours, 0,
	  0 },
	{ "mremap to grow", SITE_ANON, SILENT, grow, 0, 0 },
	{ "mlock", SITE_ANON, SILENT, lock, 0, 0 },
	{ "MADV_WILLNEED", SITE_ANON, SILENT, advise, MADV_WILLNEED, 0 },
	{ "MADV_DONTFORK", SITE_ANON, SILENT, advise, MADV_DONTFORK, 0 },
	{ "MADV_COLD", SITE_ANON, SILENT, advise, MADV_COLD, 0 },
	{ "MADV_PAGEOUT", SITE_ANON, SILENT, advise, MADV_PAGEOUT, 0 },
	{ "MADV_COLLAPSE", SITE_COLLAPSIBLE, SILENT, collapse, 0, 0 },
};

const size_t change_count = sizeof(changes) / sizeof(changes[0]);

enum effect change_effect(const struct change *change)
{
	bool protects = change->make == protect || change->make == uffd_protect;

	if (protects && change->kind == SITE_ANON && rig_copies_pinned_pages())
		return REPLACES;
	/* The fork() of Linux 5.10 does not give the child its own pinned hugetlb page. */
	if (change->make == fork_and_store && change->kind == SITE_HUGETLB &&
	    rig_kernel_before("5.11"))
		return REPLACES;
	return change->effect;
}

const char *change_obstacle(const struct change *change)
{
	static const struct {
		const char *name, *since, *reason;
	} recent[] = {
		{ "mremap of hugetlb", "5.16",
		  "the kernel cannot move a hugetlb mapping" },
		{ "MADV_DONTNEED of hugetlb", "5.18",
		  "the kernel has no MADV_DONTNEED for hugetlb" },
		{ "MADV_DONTNEED_LOCKED", "5.18",
		  "the kernel has no MADV_DONTNEED_LOCKED" },
		{ "MADV_COLLAPSE", "6.1", "the kernel has no MADV_COLLAPSE" },
	};

	for (size_t i = 0; i < sizeof(recent) / sizeof(recent[0]); i++)
		if (!strcmp(change->name, recent[i].name) &&
		    rig_kernel_before(recent[i].since))
			return recent[i].reason;
	return NULL;
}
