/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_MR_FASTREG_H
#define RDMAREG_MR_FASTREG_H

#include "../base/domain.h"
#include "layout.h"

/*
 * Makes a valid MR over @layout, by posting REG_MR on @qp or, if @qp is
 * NULL, on the domain's private QP. After a failure, *@out is set only if an MR is
 * left that could not be deregistered, and whose key may therefore work.
 */
int rdmareg_fastreg_mr(struct rdmareg_domain *domain, struct ib_qp *qp,
		       const struct rdmareg_layout *layout, unsigned int access,
		       struct ib_mr **out, struct rdmareg_error *err);

/* The bytes that the domain's process pays for the private QP. Any context. */
size_t rdmareg_fastreg_charged(const struct rdmareg_domain *domain);

#endif
