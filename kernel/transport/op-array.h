/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_TRANSPORT_OP_ARRAY_H
#define RDMAREG_TRANSPORT_OP_ARRAY_H

#include "endpoint-types.h"

int rdmareg_submit_array(struct rdmareg_endpoint *ep,
			 const struct rdmareg_op *ops, unsigned int count,
			 struct rdmareg_error *err);
int rdmareg_reap_array(struct rdmareg_endpoint *ep,
		       struct rdmareg_completion *completions, unsigned int min,
		       unsigned int max, int timeout_ms,
		       struct rdmareg_error *err);

#endif
