// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * libfabric's verbs provider under ofi_rxm. The program does not offer
 * FI_MR_LOCAL, so the library registers the buffers. A lane has two endpoints.
 */
#include <sched.h>
#include <string.h>

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "../selftests/lib/check.h"
#include "../selftests/lib/rig.h"
#include "lib/library.h"

static struct lane {
	struct fid_cq *cq;
	struct fid_av *av;
	struct fid_ep *near, *far;
	fi_addr_t far_address;
	int pending;
	/* The far side of a write or a read. */
	uint8_t *window;
	struct fid_mr *mr;
} lanes[LANES];

static struct fid_fabric *fabric;
static struct fid_domain *domain;

static void check(long ret, const char *what)
{
	if (ret < 0)
		fatal("%s: %s", what, fi_strerror(-ret));
}

static void progress(struct lane *l)
{
	struct fi_cq_err_entry error = {};
	struct fi_cq_entry entry;
	ssize_t ret = fi_cq_read(l->cq, &entry, 1);

	if (ret == -FI_EAGAIN) {
		sched_yield();
		return;
	}
	if (ret == -FI_EAVAIL && fi_cq_readerr(l->cq, &error, 0) > 0)
		ret = -error.err;
	check(ret, "a completion");
	l->pending--;
}

static bool posted(struct lane *l, ssize_t ret)
{
	if (ret == -FI_EAGAIN)
		return false;
	check(ret, "posting an operation");
	l->pending++;
	return true;
}

static void finish(struct lane *l)
{
	while (l->pending)
		progress(l);
}

static void message(int lane, void *to, const void *from)
{
	struct lane *l = &lanes[lane];

	while (!posted(l, fi_recv(l->far, to, LENGTH, NULL, FI_ADDR_UNSPEC, l)))
		progress(l);
	while (!posted(l,
		       fi_send(l->near, from, LENGTH, NULL, l->far_address, l)))
		progress(l);
	finish(l);
}

static void tagged(int lane, void *to, const void *from)
{
	struct lane *l = &lanes[lane];

	while (!posted(l, fi_trecv(l->far, to, LENGTH, NULL, FI_ADDR_UNSPEC, 1,
				   0, l)))
		progress(l);
	while (!posted(l, fi_tsend(l->near, from, LENGTH, NULL, l->far_address,
				   1, l)))
		progress(l);
	finish(l);
}

/* On a reliable connection, a write completes after the far side has its bytes. */
static void rma_write(int lane, void *to, const void *from)
{
	struct lane *l = &lanes[lane];

	while (!posted(l, fi_write(l->near, from, LENGTH, NULL, l->far_address,
				   (uintptr_t)l->window, fi_mr_key(l->mr), l)))
		progress(l);
	finish(l);
	memcpy(to, l->window, LENGTH);
}

static void rma_read(int lane, void *to, const void *from)
{
	struct lane *l = &lanes[lane];

	memcpy(l->window, from, LENGTH);
	while (!posted(l, fi_read(l->near, to, LENGTH, NULL, l->far_address,
				  (uintptr_t)l->window, fi_mr_key(l->mr), l)))
		progress(l);
	finish(l);
}

const struct route routes[] = {
	{ "fi_send", message, false },	  { "fi_recv", message, true },
	{ "fi_tsend", tagged, false },	  { "fi_trecv", tagged, true },
	{ "fi_write", rma_write, false }, { "fi_read", rma_read, true },
};

const size_t route_count = sizeof(routes) / sizeof(routes[0]);

static struct fid_ep *open_endpoint(struct lane *l, struct fi_info *info)
{
	struct fid_ep *ep;

	check(fi_endpoint(domain, info, &ep, NULL), "fi_endpoint");
	check(fi_ep_bind(ep, &l->av->fid, 0), "binding the AV");
	check(fi_ep_bind(ep, &l->cq->fid, FI_TRANSMIT | FI_RECV),
	      "binding the CQ");
	check(fi_enable(ep), "fi_enable");
	return ep;
}

static void open_lane(struct lane *l, struct fi_info *info)
{
	struct fi_cq_attr cq = { .format = FI_CQ_FORMAT_CONTEXT, .size = 16 };
	struct fi_av_attr av = { .type = FI_AV_TABLE };
	char name[FI_NAME_MAX];
	size_t size = sizeof(name);

	check(fi_cq_open(domain, &cq, &l->cq, NULL), "fi_cq_open");
	check(fi_av_open(domain, &av, &l->av, NULL), "fi_av_open");
	l->near = open_endpoint(l, info);
	l->far = open_endpoint(l, info);
	check(fi_getname(&l->far->fid, name, &size), "fi_getname");
	if (fi_av_insert(l->av, name, 1, &l->far_address, 0, NULL) != 1)
		fatal("fi_av_insert failed");
	l->window = buffer_new(LENGTH, 0);
	check(fi_mr_reg(domain, l->window, LENGTH,
			FI_REMOTE_READ | FI_REMOTE_WRITE, 0, 0, 0, &l->mr,
			NULL),
	      "fi_mr_reg");
}

void library_open(void)
{
	struct fi_info *hints = fi_allocinfo(), *info;

	if (!hints)
		fatal("fi_allocinfo failed");
	hints->caps = FI_MSG | FI_TAGGED | FI_RMA;
	hints->ep_attr->type = FI_EP_RDM;
	hints->fabric_attr->prov_name = strdup("verbs;ofi_rxm");
	hints->domain_attr->threading = FI_THREAD_SAFE;
	hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED |
				      FI_MR_PROV_KEY;
	check(fi_getinfo(FI_VERSION(1, 17), rig_env("RDMAREG_TEST_IP"), NULL,
			 FI_SOURCE, hints, &info),
	      "fi_getinfo");
	check(fi_fabric(info->fabric_attr, &fabric, NULL), "fi_fabric");
	check(fi_domain(fabric, info, &domain, NULL), "fi_domain");
	for (int i = 0; i < LANES; i++)
		open_lane(&lanes[i], info);
	fi_freeinfo(info);
	fi_freeinfo(hints);
}

void library_close(void)
{
	for (struct lane *l = lanes; l < lanes + LANES; l++) {
		check(fi_close(&l->near->fid), "closing an endpoint");
		check(fi_close(&l->far->fid), "closing an endpoint");
		check(fi_close(&l->mr->fid), "closing an MR");
		check(fi_close(&l->av->fid), "closing an AV");
		check(fi_close(&l->cq->fid), "closing a CQ");
	}
	check(fi_close(&domain->fid), "closing the domain");
	check(fi_close(&fabric->fid), "closing the fabric");
}
