// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The port of nvme-rdma against a target that misbehaves. A step connects, or makes
 * a few I/Os at once; it is accepted if all of that succeeds at the first try.
 *
 * With --keep-device, the caller must replug rxe0 afterwards.
 */
#include <linux/aio_abi.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../../selftests/lib/buffer.h"
#include "../../selftests/lib/disk.h"
#include "../../selftests/lib/process.h"
#include "../../selftests/lib/rig.h"
#include "lib/mock.h"

#define IOS 4
#define IO_MAX (4 * PAGE)
/* Each I/O of a step has a part of the disk and of the buffer to itself. */
#define BUFFER_PART (IO_MAX + PAGE)
/* At least as many as bringing a controller up takes. */
#define CONNECT_ANSWERS 16
/* How long the host waits for an answer. */
#define TIMEOUT_S (2 * rig_slowdown())
#define GUARD 0xa5

static unsigned int port, steps_left;
static aio_context_t aio;
static uint8_t *buffer;
static struct {
	int fd;
	size_t block, blocks;
	struct rdmareg_span *span;
} opened;

/* A fault may have ended the scan for namespaces, or the whole controller. */
static bool finds_disk(int controller)
{
	for (int tries = 0; controller_exists(controller); tries++) {
		if (controller_has(controller, 1, &disk))
			return disk_adopt(controller);
		if (tries % 50 == 49)
			controller_rescan(controller);
		usleep(10000);
	}
	return false;
}

static void disconnect(void)
{
	fuzz_check(disk_disconnect(), "the controller does not go");
	steps_left = 0;
}

static bool connect_disk(void)
{
	uint64_t faults = fuzz_one_in(2) ? 0 : 1 << fuzz_below(CONNECT_ANSWERS);
	char options[64];
	int controller;

	snprintf(options, sizeof(options), "trsvcid=%u,nr_io_queues=%u", port,
		 1 + (unsigned int)fuzz_below(2));
	disk_use_remote_invalidation(fuzz_one_in(2));
	mock_plan(fuzz_random(), faults, true);
	controller = controller_connect(options);
	mock_plan(fuzz_random(), 0, false);
	if (controller < 0 || !finds_disk(controller)) {
		disconnect();
		return false;
	}
	disk_tune("io_timeout", 1000 * TIMEOUT_S);
	opened.fd = direct_open(disk.device);
	opened.block = mock_block_size();
	opened.blocks = MOCK_STORE_SIZE / opened.block;
	if (fuzz_one_in(3)) {
		mock_expect_span();
		opened.span = disk_attach(buffer, IOS * BUFFER_PART, 0);
	}
	steps_left = 1 + fuzz_below(16);
	return true;
}

/* Often in the middle of a recovery. */
static void close_disk(void)
{
	close(opened.fd);
	disconnect();
	if (opened.span)
		rdmareg_span_detach(opened.span);
	opened.span = NULL;
}

static struct iocb some_io(size_t index, size_t count)
{
	size_t part = opened.blocks / count;
	size_t blocks = 1 + fuzz_below(MIN(part, IO_MAX / opened.block));
	uint8_t *bytes = buffer + index * BUFFER_PART;
	struct iocb io = { .aio_fildes = opened.fd, .aio_data = index };

	memset(bytes, GUARD, BUFFER_PART);
	bytes += opened.block * fuzz_below(PAGE / opened.block);
	io.aio_buf = (uintptr_t)bytes;
	io.aio_nbytes = blocks * opened.block;
	io.aio_offset = (index * part + fuzz_below(part - blocks + 1)) *
			opened.block;
	io.aio_lio_opcode = fuzz_one_in(2) ? IOCB_CMD_PREAD : IOCB_CMD_PWRITE;
	fuzz_fill(bytes, io.aio_nbytes);
	return io;
}

static bool check_io(const struct iocb *io, int64_t result)
{
	const uint8_t *bytes = (void *)(uintptr_t)io->aio_buf;
	const uint8_t *part = buffer + io->aio_data * BUFFER_PART;

	for (const uint8_t *at = part; at < part + BUFFER_PART; at++)
		fuzz_check((at >= bytes && at < bytes + io->aio_nbytes) ||
				   *at == GUARD,
			   "a byte beside the buffer changed");
	/* The errno follows the status, and a disk that has gone is empty. */
	if (result <= 0)
		return false;
	fuzz_check(result == (int64_t)io->aio_nbytes,
		   "an I/O of %llu bytes gave %jd", io->aio_nbytes,
		   (intmax_t)result);
	fuzz_check(mock_holds(bytes, io->aio_nbytes, io->aio_offset),
		   "a %s succeeded with wrong data",
		   io->aio_lio_opcode == IOCB_CMD_PREAD ? "read" : "write");
	return true;
}

static bool transfer(void)
{
	long count = 1 + (long)fuzz_below(MIN(opened.blocks, IOS));
	struct iocb ios[IOS], *list[IOS];
	struct io_event done[IOS];
	long reconnects = disk_reconnects();
	uint64_t faults = 0;
	bool ok = true;

	/* One for an I/O, and at times more, for the reconnection. */
	if (!fuzz_one_in(4))
		faults = 1 << fuzz_below(count);
	while (faults && fuzz_one_in(3))
		faults |= 1 << fuzz_below(IOS + CONNECT_ANSWERS);
	mock_plan(fuzz_random(), faults, false);

	for (long i = 0; i < count; i++) {
		ios[i] = some_io(i, count);
		list[i] = &ios[i];
	}
	fuzz_check(syscall(SYS_io_submit, aio, count, list) == count &&
			   syscall(SYS_io_getevents, aio, count, count, done,
				   NULL) == count,
		   "cannot make I/O: %m");
	for (long i = 0; i < count; i++)
		ok &= check_io(&ios[done[i].data], done[i].res);
	if (fuzz_one_in(4) && fsync(opened.fd))
		ok = false;
	return ok && disk_is_live() && disk_reconnects() == reconnects;
}

static bool step(void)
{
	bool ok;

	if (!port)
		port = mock_start();
	if (!steps_left)
		return connect_disk();
	ok = transfer();
	/* The faults run out, so it must settle; fuzz_run() limits the wait. */
	while (steps_left > 1 && !disk_is_live() &&
	       controller_exists(disk_controller))
		usleep(5000);
	/* Some answers tell the host to give up the namespace or the controller. */
	if (!--steps_left || access(disk.path, F_OK))
		close_disk();
	return ok;
}

static void finish(void)
{
	if (steps_left)
		close_disk();
	mock_stop();
	controller_set_admin_timeout(0);
	fuzz_check(eventually(!disk_unload()), "the module stays loaded");
}

static int fuzz(void)
{
	static const struct fuzz_test test = { "nvme.replies", 20, step,
					       finish };

	disk_load();
	controller_set_admin_timeout(TIMEOUT_S);
	buffer = buffer_reserve(IOS * BUFFER_PART);
	fuzz_check(!syscall(SYS_io_setup, IOS, &aio), "cannot set AIO up: %m");
	return fuzz_run(&test, 1);
}

/*
 * ib_core keeps its shared CQs until the device goes, and rxe does not go while
 * a process has it open, as librdmacm does until exit.
 */
int main(int argc, char **argv)
{
	pid_t child;
	bool ok;

	rig_device();
	if (argc == 2 && !strcmp(argv[1], "--keep-device"))
		return fuzz();
	child = fork_or_die();
	if (!child)
		return fuzz();
	ok = child_succeeded(child);
	return !(rig_run("rig-unplug && rig-replug") && ok);
}
