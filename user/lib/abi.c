// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <fcntl.h>
#include <unistd.h>

#include "abi.h"
#include "attr.h"

int rr_open(void)
{
	int fd = open(RDMAREG_DEVICE_PATH, O_RDWR | O_CLOEXEC);

	if (fd >= 0)
		return fd;
	if (errno == ENOENT || errno == ENODEV || errno == ENXIO)
		return rr_fail(RDMAREG_CAUSE_NO_MODULE, 0, 0);
	if (errno == EACCES || errno == EPERM)
		return rr_fail(RDMAREG_CAUSE_NO_PERMISSION, 0, 0);
	return rr_fail(RDMAREG_CAUSE_SYSTEM, errno, 0);
}

int rr_open_watch(void)
{
	int fd = open(RDMAREG_WATCH_PATH, O_RDWR | O_CLOEXEC);

	if (fd >= 0)
		return fd;
	if (errno == ENOENT || errno == ENODEV || errno == ENXIO)
		return rr_fail_because(
			RDMAREG_CAUSE_NO_MODULE,
			"there is no " RDMAREG_WATCH_PATH
			"; run 'sudo modprobe rdmareg_watch', and pass that node to any container");
	if (errno == EACCES || errno == EPERM)
		return rr_fail_because(
			RDMAREG_CAUSE_NO_PERMISSION,
			"no permission to open " RDMAREG_WATCH_PATH
			"; it needs mode 0666, and a container must be allowed the device");
	return rr_fail(RDMAREG_CAUSE_SYSTEM, errno, 0);
}

void rr_close(int fd, uint32_t handle)
{
	struct rdmareg_error ignored;
	int saved = errno;

	/* close() is not enough while a child has a copy of the descriptor. */
	if (handle)
		rr_try_destroy(fd, handle, &ignored);
	close(fd);
	errno = saved;
}

int rr_command(int fd, unsigned long request, uint32_t handle)
{
	struct rdmareg_ioc hdr = { .handle = handle };

	return rr_ioctl(fd, request, &hdr, sizeof(hdr));
}

int rr_query(int fd, unsigned long request, uint32_t handle, void *info,
	     size_t size)
{
	struct rdmareg_ioc_query cmd = {
		.hdr.handle = handle,
		.info = { .ptr = (uintptr_t)info, .count = 1, .size = size },
	};

	if (!info)
		return rr_missing("info");
	return rr_check_size(size, 0) ?:
		       rr_ioctl(fd, request, &cmd.hdr, sizeof(cmd));
}
