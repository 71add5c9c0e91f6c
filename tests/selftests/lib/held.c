// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Counting pins, and the resources that "rdma resource" shows. */
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>

#include "check.h"
#include "held.h"
#include "process.h"
#include "rig.h"

static void count(struct held *held, const char *name, uint64_t value)
{
	if (!strcmp(name, "pd"))
		held->pds += value;
	else if (!strcmp(name, "mr"))
		held->mrs += value;
	else if (!strcmp(name, "qp"))
		held->qps += value;
}

/* The summary nests a name and a number in each entry, in that order. */
static void count_attributes(struct held *held, const char *at, const char *end)
{
	const char *name = "";

	while (at + NLA_HDRLEN <= end) {
		const struct nlattr *attr = (const struct nlattr *)at;
		int type = attr->nla_type & NLA_TYPE_MASK;
		uint64_t value;

		if (type == RDMA_NLDEV_ATTR_RES_SUMMARY ||
		    type == RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY) {
			at += NLA_HDRLEN;
			continue;
		}
		if (type == RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME)
			name = at + NLA_HDRLEN;
		if (type == RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR) {
			memcpy(&value, at + NLA_HDRLEN, sizeof(value));
			count(held, name, value);
		}
		at += NLA_ALIGN(attr->nla_len);
	}
}

/* Less ib_core's own QP 1 and PD on rxe, so that devices may come and go. */
static void count_device(struct held *held, const struct nlmsghdr *reply)
{
	struct held device = {};
	bool own;

	count_attributes(&device, NLMSG_DATA(reply),
			 (const char *)reply + reply->nlmsg_len);
	own = memmem(reply, reply->nlmsg_len, "rxe", 3);
	held->pds += device.pds - own;
	held->qps += device.qps - own;
	held->mrs += device.mrs;
}

/* Returns false after the last reply. */
static bool count_replies(struct held *held, int fd)
{
	struct nlmsghdr buffer[512], *reply = buffer;
	ssize_t length = recv(fd, buffer, sizeof(buffer), 0);

	if (length < 0)
		fatal("cannot read the devices' resources");
	for (; NLMSG_OK(reply, length); reply = NLMSG_NEXT(reply, length)) {
		if (reply->nlmsg_type == NLMSG_DONE)
			return false;
		if (reply->nlmsg_type == NLMSG_ERROR)
			fatal("the kernel does not list the devices' resources");
		count_device(held, reply);
	}
	return true;
}

struct held held_now(void)
{
	struct nlmsghdr request = {
		.nlmsg_len = sizeof(request),
		.nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV,
					       RDMA_NLDEV_CMD_RES_GET),
		.nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP,
	};
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_RDMA);
	struct held held = { .pins = pinned_pages() };

	if (fd < 0 || send(fd, &request, sizeof(request), 0) < 0)
		fatal("cannot ask for the devices' resources");
	while (count_replies(&held, fd))
		;
	close(fd);
	return held;
}

static bool is_back(struct held *now, const struct held *start)
{
	*now = held_now();
	return now->pins <= start->pins && now->pds <= start->pds &&
	       now->mrs <= start->mrs && now->qps <= start->qps;
}

bool held_returns_to(const struct held *start)
{
	struct held now;

	return eventually(is_back(&now, start)) ||
	       complain("left behind: %ld pinned pages, %ld PDs, %ld MRs, %ld QPs",
			now.pins - start->pins, now.pds - start->pds,
			now.mrs - start->mrs, now.qps - start->qps);
}
