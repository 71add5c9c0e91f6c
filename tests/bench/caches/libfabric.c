// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* libfabric's MR cache: the verbs provider, with the default memory monitor. */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>

#include "../lib/command.h"
#include "../lib/setup.h"
#include "lib/subject.h"

#define ACCESS                                                     \
	(FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | \
	 FI_REMOTE_WRITE)

static struct fid_domain *domain;

static void check(int ret, const char *call)
{
	if (ret)
		errx(EXIT_FAILURE, "%s: %s", call, fi_strerror(-ret));
}

void subject_open(size_t max_entries)
{
	struct fi_info *hints, *info;
	struct fid_fabric *fabric;

	if (setenv("FI_PROVIDER", "verbs", 1) ||
	    setenv("FI_VERBS_IFACE", bench_env("RDMAREG_TEST_NETDEV"), 1) ||
	    setenv("FI_MR_CACHE_MAX_COUNT", bench_text("%zu", max_entries), 1))
		err(EXIT_FAILURE, "setenv");

	hints = fi_allocinfo();
	if (!hints)
		err(EXIT_FAILURE, "fi_allocinfo");
	hints->caps = FI_MSG | FI_RMA;
	hints->mode = FI_RX_CQ_DATA;
	hints->ep_attr->type = FI_EP_MSG;
	hints->domain_attr->name = strdup(bench_env("RDMAREG_TEST_DEV"));
	hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR |
				      FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	check(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info),
	      "fi_getinfo");
	check(fi_fabric(info->fabric_attr, &fabric, NULL), "fi_fabric");
	check(fi_domain(fabric, info, &domain, NULL), "fi_domain");
	fi_freeinfo(info);
	fi_freeinfo(hints);
}

uint64_t subject_use(void *addr, size_t length)
{
	struct fid_mr *mr;
	uint64_t key;

	check(fi_mr_reg(domain, addr, length, ACCESS, 0, 0, 0, &mr, NULL),
	      "fi_mr_reg");
	key = fi_mr_key(mr);
	check(fi_close(&mr->fid), "fi_close");
	return key;
}
