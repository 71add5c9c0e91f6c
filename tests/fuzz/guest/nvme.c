// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The sample NVMe host against a target that misbehaves. A step loads the
 * module, or makes a few I/Os at once; it is accepted if all of that succeeds.
 *
 * With --keep-device, the caller must replug rxe0 afterwards.
 */
#include <errno.h>
#include <linux/aio_abi.h>
#include <linux/fs.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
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
#define CONNECT_ANSWERS 13
#define GUARD 0xa5

static unsigned int port, steps_left;
static aio_context_t aio;
static uint8_t *buffer;
static struct {
	int fd;
	size_t block, blocks; /* those that the target stores */
	struct rdmareg_span *span;
} disk;

static void check_geometry(void)
{
	uint64_t blocks, size;
	unsigned int shift;
	int block;

	mock_geometry(&blocks, &shift);
	fuzz_check(!ioctl(disk.fd, BLKGETSIZE64, &size) &&
			   !ioctl(disk.fd, BLKSSZGET, &block),
		   "cannot measure the disk: %m");
	fuzz_check(shift < 31 && block == 1 << shift && size >> shift == blocks,
		   "%ju blocks of 2^%u bytes became %ju bytes in blocks of %d",
		   (uintmax_t)blocks, shift, (uintmax_t)size, block);
	disk.block = block;
	disk.blocks = MIN(blocks, MOCK_STORE_SIZE / block);
}

static void check_unloaded(void)
{
	fuzz_check(access(DISK, F_OK) && !disk_objects(RDMAREG_TYPE_DOMAIN),
		   "the disk or its domain outlived the module");
}

static bool load(void)
{
	uint64_t faults = fuzz_one_in(4) ? 0 : 1 << fuzz_below(CONNECT_ANSWERS);
	unsigned int queues = 1 + fuzz_below(2), depth = 1 + fuzz_below(8);
	unsigned int remote_inv = fuzz_below(2), patience = fuzz_below(3);
	char parameters[256];

	snprintf(parameters, sizeof(parameters),
		 "trsvcid=%u queues=%u depth=%u remote_inv=%u loss_timeout=%u io_timeout=1 reconnect_delay=1",
		 port, queues, depth, remote_inv, patience);
	mock_plan(fuzz_random(), faults, true);
	if (disk_load(parameters)) {
		check_unloaded();
		return false;
	}
	mock_plan(fuzz_random(), 0, false);
	disk.fd = direct_open(DISK);
	check_geometry();
	if (fuzz_one_in(3)) {
		mock_expect_span();
		disk.span = disk_attach(buffer, IOS * BUFFER_PART, 0);
	}
	steps_left = 1 + fuzz_below(16);
	return true;
}

/* Often in the middle of a recovery. */
static void unload(void)
{
	close(disk.fd);
	fuzz_check(eventually(!disk_unload()), "the module stays loaded");
	check_unloaded();
	if (disk.span)
		rdmareg_span_detach(disk.span);
	disk.span = NULL;
	steps_left = 0;
}

static struct iocb some_io(size_t index, size_t count)
{
	size_t part = disk.blocks / count;
	size_t blocks = 1 + fuzz_below(MIN(part, IO_MAX / disk.block));
	uint8_t *bytes = buffer + index * BUFFER_PART;
	struct iocb io = { .aio_fildes = disk.fd, .aio_data = index };

	memset(bytes, GUARD, BUFFER_PART);
	bytes += disk.block * fuzz_below(PAGE / disk.block);
	io.aio_buf = (uintptr_t)bytes;
	io.aio_nbytes = blocks * disk.block;
	io.aio_offset = (index * part + fuzz_below(part - blocks + 1)) *
			disk.block;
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
	if (result == -EIO)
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
	long count = 1 + (long)fuzz_below(MIN(disk.blocks, IOS));
	struct iocb ios[IOS], *list[IOS];
	struct io_event done[IOS];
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
	if (fuzz_one_in(4) && fsync(disk.fd)) {
		fuzz_check(errno == EIO, "a flush gave %m");
		ok = false;
	}
	return ok;
}

static bool step(void)
{
	bool ok;

	if (!port)
		port = mock_start();
	if (!steps_left)
		return load();
	ok = transfer();
	if (!--steps_left) {
		unload();
		return ok;
	}
	/* The faults run out, so it must come back; fuzz_run() limits the wait. */
	while (!disk_is_live())
		usleep(5000);
	return ok;
}

static void finish(void)
{
	if (steps_left)
		unload();
	mock_stop();
}

static int fuzz(void)
{
	static const struct fuzz_test test = { "nvme.replies", 30, step,
					       finish };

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
