// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Opens the modules' device nodes and makes their simple ioctls. No state. */
#include <fcntl.h>
#include <unistd.h>

#include "../../common/node.h"
#include "abi.h"
#include "attr.h"

static int open_node(const struct rdmareg_node *node)
{
	int fd = open(node->path, O_RDWR | O_CLOEXEC), err = errno;
	const char *advice;

	if (fd >= 0)
		return fd;
	advice = rdmareg_node_advice(node, err);
	if (!advice)
		return rr_fail(RDMAREG_CAUSE_SYSTEM, err, 0);
	return rr_fail_because(err == EACCES || err == EPERM ?
				       RDMAREG_CAUSE_NO_PERMISSION :
				       RDMAREG_CAUSE_NO_MODULE,
			       advice);
}

int rr_open(void)
{
	static const struct rdmareg_node node =
		RDMAREG_NODE(RDMAREG_DEVICE_PATH, "rdmareg");

	return open_node(&node);
}

int rr_open_watch(void)
{
	static const struct rdmareg_node node = RDMAREG_NODE(RDMAREG_WATCH_PATH,
							     "rdmareg_watch");

	return open_node(&node);
}

void rr_close(int fd, uint32_t handle)
{
	struct rdmareg_error ignored;
	int saved = errno;

	/*
	 * A child of fork() may share the open file, and close() alone would
	 * then leave the object alive.
	 */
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
