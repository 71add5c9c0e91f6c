// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Submitting from, and reaping into, a kernel caller's array. No locks. */
#include "../base/error.h"
#include "completion.h"
#include "op-array.h"
#include "op.h"
#include "send.h"

struct array_source {
	struct rdmareg_op_source source;
	const struct rdmareg_op *ops;
};

struct array_sink {
	struct rdmareg_completion_sink sink;
	struct rdmareg_completion *completions;
};

static int array_fetch(struct rdmareg_op_source *source,
		       const struct rdmareg_endpoint *ep, unsigned int index,
		       struct rdmareg_op *op, sockptr_t *data,
		       struct rdmareg_error *err)
{
	unsigned int pointers;
	int ret;

	*op = container_of(source, struct array_source, source)->ops[index];
	pointers = (op->region ? RDMAREG_FIELD_REGION : 0) |
		   (op->address ? RDMAREG_FIELD_ADDRESS : 0) |
		   (op->data ? RDMAREG_FIELD_DATA : 0);
	ret = rdmareg_op_check(ep, op, pointers, err);
	if (ret)
		return ret;
	if (op->region)
		rdmareg_region_get(op->region);
	if (op->address)
		rdmareg_address_get(op->address);
	*data = KERNEL_SOCKPTR((void *)op->data);
	return 0;
}

int rdmareg_submit_array(struct rdmareg_endpoint *ep,
			 const struct rdmareg_op *ops, unsigned int count,
			 struct rdmareg_error *err)
{
	struct array_source array = { .source.fetch = array_fetch, .ops = ops };

	if (count && !ops)
		return rdmareg_fail(err, RDMAREG_CAUSE_MISSING_ARGUMENT);
	return rdmareg_submit(ep, &array.source, count, err);
}

static int array_store(struct rdmareg_completion_sink *sink, unsigned int index,
		       const struct rdmareg_completion *completion,
		       struct rdmareg_error *err)
{
	struct array_sink *array = container_of(sink, struct array_sink, sink);

	array->completions[index] = *completion;
	return 0;
}

int rdmareg_reap_array(struct rdmareg_endpoint *ep,
		       struct rdmareg_completion *completions, unsigned int min,
		       unsigned int max, int timeout_ms,
		       struct rdmareg_error *err)
{
	struct array_sink array = {
		.sink.store = array_store,
		.completions = completions,
	};

	if (max && !completions)
		return rdmareg_fail(err, RDMAREG_CAUSE_MISSING_ARGUMENT);
	return rdmareg_reap(ep, &array.sink, min, max, timeout_ms, err);
}
