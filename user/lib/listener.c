// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Listeners. Each has its own file descriptor, because it belongs to no domain.
 * A listener does not change after creation, so there is no lock.
 */
#include <stdlib.h>

#include "objects.h"

static int create(struct rdmareg_listener *listener,
		  const struct sockaddr *local,
		  const struct rdmareg_listener_attr *attr)
{
	struct rdmareg_ioc_listen cmd = {};
	struct rdmareg_listener_attr copy;
	int ret;

	if (!local)
		return rr_missing("local");
	ret = rr_copy_attr(&copy, sizeof(copy), attr, 0) ?:
		      rr_copy_sockaddr(&cmd.local, local);
	if (ret)
		return ret;
	if (copy.reserved[0] || copy.reserved[1] || copy.reserved[2])
		return rr_fail(RDMAREG_CAUSE_RESERVED, 0, 0);
	cmd.backlog = copy.backlog;
	cmd.tos = copy.tos;

	listener->fd = rr_open();
	if (listener->fd < 0)
		return listener->fd;
	ret = rr_ioctl(listener->fd, RDMAREG_IOC_LISTEN, &cmd.hdr, sizeof(cmd));
	if (ret)
		rr_close(listener->fd, 0);
	listener->handle = cmd.out_handle;
	return ret;
}

struct rdmareg_listener *
rdmareg_listener_open(const struct sockaddr *local,
		      const struct rdmareg_listener_attr *attr)
{
	struct rdmareg_listener *listener = malloc(sizeof(*listener));

	if (!listener)
		rr_fail(RDMAREG_CAUSE_NO_MEMORY, 0, 0);
	else if (!create(listener, local, attr))
		return listener;
	free(listener);
	rr_cannot("listen on %s", rr_sockaddr_text(local).s);
	return NULL;
}

int rdmareg_listener_shutdown(struct rdmareg_listener *listener)
{
	if (!listener)
		rr_missing("listener");
	else if (!rr_command(listener->fd, RDMAREG_IOC_SHUTDOWN,
			     listener->handle))
		return 0;
	return rr_cannot("shut down a listener");
}

void rdmareg_listener_close(struct rdmareg_listener *listener)
{
	if (!listener)
		return;
	rr_close(listener->fd, listener->handle);
	free(listener);
}

int rdmareg_listener_query(struct rdmareg_listener *listener,
			   struct rdmareg_endpoint_info *info, size_t size)
{
	if (!listener)
		rr_missing("listener");
	else if (!rr_query(listener->fd, RDMAREG_IOC_QUERY_ENDPOINT,
			   listener->handle, info, size))
		return 0;
	return rr_cannot("query a listener");
}

int rdmareg_listener_fd(const struct rdmareg_listener *listener)
{
	if (listener)
		return listener->fd;
	rr_missing("listener");
	return rr_cannot("get a listener's descriptor");
}
