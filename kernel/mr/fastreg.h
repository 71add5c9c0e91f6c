/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_CORE_FASTREG_H
#define RDMAREG_CORE_FASTREG_H

#include <linux/mutex.h>
#include <linux/rdmareg.h>
#include <linux/workqueue.h>

#include "../base/charge.h"
#include "pagelist.h"

/* A domain's means to make fast registrations. */
struct rdmareg_fastreg {
	/* Allows one request at a time, on any QP, and guards the fields. */
	struct mutex lock;
	struct ib_qp *qp;
	struct ib_cq *cq;
	struct delayed_work idle_work; /* destroys the QP and the CQ */
	struct rdmareg_charge charge; /* kept while the QP is only idle */
};

void rdmareg_fastreg_init(struct rdmareg_fastreg *fastreg);
void rdmareg_fastreg_destroy(struct rdmareg_domain *domain);

/*
 * Gives a valid MR over a mapped list, through @qp or else the domain's own.
 * After a failure, *@out is set only if an MR is left whose key may work.
 */
int rdmareg_fastreg_mr(struct rdmareg_domain *domain, struct ib_qp *qp,
		       const struct rdmareg_pagelist *list, u64 iova,
		       unsigned int access, struct ib_mr **out,
		       struct rdmareg_error *err);

#endif
