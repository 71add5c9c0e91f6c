// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The registration cache of a domain of libfabric's verbs provider. */
#include <stdlib.h>
#include <string.h>

#include <rdma/fi_domain.h>

#include "../plugin.h"

struct cache {
	struct fid_fabric *fabric;
	struct fid_domain *domain;
};

static void *open_domain(void)
{
	struct fi_info *hints = fi_allocinfo(), *info;
	struct cache *cache = malloc(sizeof(*cache));

	CHECK(hints && cache);
	hints->caps = FI_MSG | FI_RMA;
	hints->mode = FI_RX_CQ_DATA;
	hints->ep_attr->type = FI_EP_MSG;
	hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR |
				      FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	hints->fabric_attr->prov_name = strdup("verbs");
	CHECK(!fi_getinfo(FI_VERSION(1, 13), NULL, NULL, 0, hints, &info));
	CHECK(!fi_fabric(info->fabric_attr, &cache->fabric, NULL));
	CHECK(!fi_domain(cache->fabric, info, &cache->domain, NULL));
	fi_freeinfo(info);
	fi_freeinfo(hints);
	return cache;
}

static uint64_t key(void *arg, void *buf, size_t length)
{
	struct cache *cache = arg;
	struct fid_mr *mr;
	uint64_t value;

	CHECK(!fi_mr_reg(cache->domain, buf, length, FI_REMOTE_WRITE, 0, 0, 0,
			 &mr, NULL));
	value = fi_mr_key(mr);
	CHECK(!fi_close(&mr->fid));
	return value;
}

static void close_domain(void *arg)
{
	struct cache *cache = arg;

	CHECK(!fi_close(&cache->domain->fid));
	CHECK(!fi_close(&cache->fabric->fid));
	free(cache);
}

const struct plugin plugin = { open_domain, key, close_domain, NULL, NULL };
