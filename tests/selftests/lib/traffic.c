// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Verified I/O, whose record of acknowledged writes outlives its process. */
#include <inttypes.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "buffer.h"
#include "check.h"
#include "disk.h"
#include "process.h"
#include "rig.h"
#include "traffic.h"

#define SLOTS 8
#define SLOT_SIZE (64 * KIB)
#define QUIET_US 200000

struct worker {
	struct traffic *traffic;
	pthread_t thread;
	unsigned int index;
	uint8_t *buf, *expected;
	/* What each slot holds; 0 from a write's start until it is acknowledged. */
	_Atomic uint64_t tags[SLOTS];
	atomic_ulong rounds;
	atomic_bool in_io;
	atomic_int errnum;
};

struct traffic {
	struct worker workers[TRAFFIC_THREADS];
	const char *backing;
	atomic_bool stop;
	int disk_fd, backing_fd;
	pid_t pid;
};

static size_t length_of(uint64_t tag)
{
	static const size_t lengths[] = { SECTOR, PAGE, SLOT_SIZE, 3 * SECTOR,
					  5 * PAGE };

	return lengths[tag % (sizeof(lengths) / sizeof(*lengths))];
}

static off_t offset_of(const struct worker *worker, unsigned int slot)
{
	return (off_t)((worker->index * SLOTS + slot) * SLOT_SIZE);
}

static void fill(void *buf, uint64_t tag)
{
	uint64_t *words = buf;

	for (size_t i = 0; i < length_of(tag) / sizeof(*words); i++)
		words[i] = tag << 16 | i;
}

static bool has_tag(struct worker *worker, uint64_t tag, const char *where)
{
	fill(worker->expected, tag);
	return bytes_match(worker->buf, worker->expected, length_of(tag)) ||
	       complain("%s does not have write %#" PRIx64, where, tag);
}

static bool target_has(struct worker *worker, unsigned int slot)
{
	struct traffic *traffic = worker->traffic;
	uint64_t tag = worker->tags[slot];

	memset(worker->buf, 0, length_of(tag));
	return direct_read(traffic->backing_fd, worker->buf, length_of(tag),
			   offset_of(worker, slot)) &&
	       has_tag(worker, tag, traffic->backing);
}

static bool transfer(struct worker *worker, bool write, size_t length,
		     off_t offset)
{
	int fd = worker->traffic->disk_fd;
	ssize_t done;

	worker->in_io = true;
	done = write ? pwrite(fd, worker->buf, length, offset) :
		       pread(fd, worker->buf, length, offset);
	worker->in_io = false;
	/* A disk that is being removed has no capacity. */
	if (!done || (done < 0 && errno == ENOSPC))
		worker->errnum = EIO;
	else if (done < 0)
		worker->errnum = errno;
	else if ((size_t)done != length)
		fatal("moved %zd of %zu bytes", done, length);
	return done > 0;
}

static void *work(void *arg)
{
	struct worker *worker = arg;
	uint64_t tag = (uint64_t)gettid() << 24;

	for (; !worker->traffic->stop; worker->rounds++) {
		unsigned int slot = ++tag % SLOTS;
		off_t offset = offset_of(worker, slot);
		size_t length = length_of(tag);

		fill(worker->buf, tag);
		worker->tags[slot] = 0;
		if (!transfer(worker, true, length, offset))
			break;
		worker->tags[slot] = tag;
		if (!target_has(worker, slot))
			_exit(EXIT_FAILURE);

		memset(worker->buf, 0, length);
		if (!transfer(worker, false, length, offset))
			break;
		if (!has_tag(worker, tag, disk.device))
			_exit(EXIT_FAILURE);
	}
	return NULL;
}

static void run(struct traffic *traffic)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* Leave the emulated CPUs to whatever causes the fault. */
	if (nice(19) < 0)
		fatal("cannot lower the priority");
	traffic->disk_fd = direct_open(disk.device);
	for (int i = 0; i < TRAFFIC_THREADS; i++) {
		struct worker *worker = &traffic->workers[i];

		if (i % 2)
			disk_attach(worker->buf, SLOT_SIZE, 0);
		if (pthread_create(&worker->thread, NULL, work, worker))
			fatal("cannot start a thread");
	}
	for (int i = 0; i < TRAFFIC_THREADS; i++)
		pthread_join(traffic->workers[i].thread, NULL);
	_exit(EXIT_SUCCESS);
}

/* The target writes past a device's page cache, but through a file's. */
static int open_backing(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct stat info;

	if (fd < 0 || fstat(fd, &info) ||
	    (S_ISBLK(info.st_mode) && fcntl(fd, F_SETFL, O_DIRECT)))
		fatal("cannot open %s", path);
	return fd;
}

struct traffic *traffic_start(const char *backing)
{
	struct traffic *traffic = mmap(NULL, sizeof(*traffic),
				       PROT_READ | PROT_WRITE,
				       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t pid;

	if (traffic == MAP_FAILED)
		fatal("cannot map shared memory");
	traffic->backing = backing;
	traffic->backing_fd = open_backing(backing);
	for (int i = 0; i < TRAFFIC_THREADS; i++) {
		struct worker *worker = &traffic->workers[i];

		worker->traffic = traffic;
		worker->index = i;
		worker->buf = buffer_reserve(SLOT_SIZE);
		worker->expected = buffer_reserve(SLOT_SIZE);
	}
	pid = fork_or_die();
	if (!pid)
		run(traffic);
	traffic->pid = pid;
	return traffic;
}

bool traffic_flows(struct traffic *traffic)
{
	for (int i = 0; i < TRAFFIC_THREADS; i++) {
		struct worker *worker = &traffic->workers[i];
		/* The round under way may have begun long ago. */
		unsigned long goal = worker->rounds + 2;

		if (!eventually(worker->rounds >= goal || worker->errnum))
			return complain("thread %d makes no progress", i);
		if (worker->errnum)
			return complain("thread %d got %s", i,
					strerrorname_np(worker->errnum));
	}
	return true;
}

/* The rounds so far; -1 unless every thread is in a call on the disk. */
static long rounds_if_busy(struct traffic *traffic)
{
	long rounds = 0;

	for (int i = 0; i < TRAFFIC_THREADS; i++) {
		if (!traffic->workers[i].in_io)
			return -1;
		rounds += (long)traffic->workers[i].rounds;
	}
	return rounds;
}

bool traffic_waits(struct traffic *traffic)
{
	for (int ms = 0; ms < TIMEOUT_MS; ms += QUIET_US / 1000) {
		long rounds = rounds_if_busy(traffic);

		usleep(QUIET_US);
		if (rounds >= 0 && rounds == rounds_if_busy(traffic))
			return true;
	}
	return complain("the I/O is not waiting");
}

static bool ended_with(struct traffic *traffic, int errnum)
{
	for (int i = 0; i < TRAFFIC_THREADS; i++) {
		struct worker *worker = &traffic->workers[i];
		int compared = 0;

		if (worker->errnum != errnum)
			return complain("thread %d ended with errno %d, not %d",
					i, worker->errnum, errnum);
		for (int slot = 0; slot < SLOTS; slot++) {
			if (!worker->tags[slot])
				continue;
			if (!target_has(worker, slot))
				return false;
			compared++;
		}
		if (!compared)
			return complain("thread %d wrote nothing", i);
	}
	close(traffic->backing_fd);
	return true;
}

bool traffic_stop(struct traffic *traffic)
{
	traffic->stop = true;
	return child_succeeded(traffic->pid) && ended_with(traffic, 0);
}

bool traffic_fails_with(struct traffic *traffic, int errnum)
{
	return child_succeeded(traffic->pid) && ended_with(traffic, errnum);
}

void traffic_signal(struct traffic *traffic)
{
	if (kill(traffic->pid, SIGKILL))
		fatal("cannot kill process %d", traffic->pid);
}

bool traffic_kill(struct traffic *traffic)
{
	int status;

	traffic_signal(traffic);
	if (waitpid(traffic->pid, &status, 0) != traffic->pid)
		fatal("cannot wait for process %d", traffic->pid);
	if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
		return complain("the traffic ended with status %#x", status);
	return ended_with(traffic, 0);
}
