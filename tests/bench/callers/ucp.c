// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Prints the cost of a put, a tagged send and a tagged receive in UCP.
 *
 * The worker sends to itself through UCX's "self" transport, so no call enters the
 * kernel or waits, and the counts are exact. The buffer is also registered with the
 * RDMA device, so under "rdmareg run" there is a watch to check.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include <ucp/api/ucp.h>

#include "../lib/measure.h"
#include "../lib/setup.h"

#define LENGTH 8
#define CALLS 1000
#define PASSES 11

struct loopback {
	ucp_worker_h worker;
	ucp_ep_h ep;
	ucp_rkey_h rkey;
	char *buf;
};

static void check(ucs_status_t status, const char *call)
{
	if (status != UCS_OK)
		errx(EXIT_FAILURE, "%s: %s", call, ucs_status_string(status));
}

static void map_buffer(ucp_context_h context, struct loopback *loop)
{
	const ucp_mem_map_params_t params = {
		.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
			      UCP_MEM_MAP_PARAM_FIELD_LENGTH,
		.address = bench_buffer(4 * KIB),
		.length = 4 * KIB,
	};
	ucp_mem_h memory;
	void *packed;
	size_t size;

	loop->buf = params.address;
	check(ucp_mem_map(context, &params, &memory), "ucp_mem_map");
	check(ucp_rkey_pack(context, memory, &packed, &size), "ucp_rkey_pack");
	check(ucp_ep_rkey_unpack(loop->ep, packed, &loop->rkey),
	      "ucp_ep_rkey_unpack");
	ucp_rkey_buffer_release(packed);
}

static void open_loopback(struct loopback *loop)
{
	const ucp_params_t params = {
		.field_mask = UCP_PARAM_FIELD_FEATURES,
		.features = UCP_FEATURE_TAG | UCP_FEATURE_RMA,
	};
	ucp_ep_params_t ep = { .field_mask =
				       UCP_EP_PARAM_FIELD_REMOTE_ADDRESS };
	const ucp_worker_params_t worker = {};
	ucp_address_t *address;
	ucp_context_h context;
	size_t size;

	check(ucp_init(&params, NULL, &context), "ucp_init");
	check(ucp_worker_create(context, &worker, &loop->worker),
	      "ucp_worker_create");
	check(ucp_worker_get_address(loop->worker, &address, &size),
	      "ucp_worker_get_address");
	ep.address = address;
	check(ucp_ep_create(loop->worker, &ep, &loop->ep), "ucp_ep_create");
	ucp_worker_release_address(loop->worker, address);
	map_buffer(context, loop);
}

/* Each call must end at once, which UCP reports by returning NULL. */

static void put_all(void *context)
{
	const struct loopback *loop = context;
	const ucp_request_param_t param = {};

	for (int i = 0; i < CALLS; i++)
		if (ucp_put_nbx(loop->ep, loop->buf, LENGTH,
				(uintptr_t)loop->buf + LENGTH, loop->rkey,
				&param))
			errx(EXIT_FAILURE, "a put did not end at once");
}

static void send_all(void *context)
{
	const struct loopback *loop = context;
	const ucp_request_param_t param = {};

	for (int i = 0; i < CALLS; i++)
		if (ucp_tag_send_nbx(loop->ep, loop->buf, LENGTH, 0, &param))
			errx(EXIT_FAILURE, "a send did not end at once");
}

static void receive_all(void *context)
{
	const struct loopback *loop = context;
	ucp_tag_recv_info_t info;
	const ucp_request_param_t param = {
		.op_attr_mask = UCP_OP_ATTR_FIELD_RECV_INFO,
		.recv_info.tag_info = &info,
	};

	for (int i = 0; i < CALLS; i++)
		if (ucp_tag_recv_nbx(loop->worker, loop->buf, LENGTH, 0,
				     ~(ucp_tag_t)0, &param))
			errx(EXIT_FAILURE, "a receive did not end at once");
}

int main(void)
{
	void (*const calls[])(void *) = { put_all, send_all, receive_all };
	double costs[ARRAY_SIZE(calls)][PASSES];
	struct loopback loop;

	open_loopback(&loop);
	for (int pass = 0; pass < PASSES; pass++)
		for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
			costs[i][pass] = bench_once(calls[i], &loop) / CALLS;
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		printf("%.1f ", bench_median(costs[i], PASSES));
	putchar('\n');
	return 0;
}
