// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* UCP. Each lane is a worker with an endpoint to itself, through the device. */
#include <sched.h>
#include <string.h>

#include <ucp/api/ucp.h>

#include "../selftests/lib/check.h"
#include "lib/library.h"

#define AM_ID 1

static struct lane {
	ucp_worker_h worker;
	ucp_ep_h ep;
	/* The far side of a put or a get. */
	uint8_t *window;
	ucp_mem_h memh;
	ucp_rkey_h rkey;
	/* Where an active message goes, and its descriptor once it has come. */
	void *am_buffer, *am_data;
	bool am_arrived;
} lanes[LANES];

static const ucp_request_param_t plain;
static ucp_context_h context;

static void check(ucs_status_t status, const char *what)
{
	if (status != UCS_OK)
		fatal("%s: %s", what, ucs_status_string(status));
}

static void progress(struct lane *l)
{
	if (!ucp_worker_progress(l->worker))
		sched_yield();
}

static void finish(struct lane *l, ucs_status_ptr_t request, const char *what)
{
	if (!UCS_PTR_IS_PTR(request)) {
		check(UCS_PTR_STATUS(request), what);
		return;
	}
	while (ucp_request_check_status(request) == UCS_INPROGRESS)
		progress(l);
	check(ucp_request_check_status(request), what);
	ucp_request_free(request);
}

/*
 * Any call that takes a buffer may find all stale entries. So that it cannot hide
 * a fault of another, the call with the buffer under test comes first if it can.
 */
static void tag_send(int lane, void *to, const void *from)
{
	struct lane *l = &lanes[lane];
	void *send = ucp_tag_send_nbx(l->ep, from, LENGTH, 0, &plain);

	finish(l, ucp_tag_recv_nbx(l->worker, to, LENGTH, 0, 0, &plain),
	       "ucp_tag_recv_nbx");
	finish(l, send, "ucp_tag_send_nbx");
}

static void tag_recv(int lane, void *to, const void *from)
{
	struct lane *l = &lanes[lane];
	void *recv = ucp_tag_recv_nbx(l->worker, to, LENGTH, 0, 0, &plain);

	finish(l, ucp_tag_send_nbx(l->ep, from, LENGTH, 0, &plain),
	       "ucp_tag_send_nbx");
	finish(l, recv, "ucp_tag_recv_nbx");
}

static ucs_status_t am_arrives(void *arg, const void *header,
			       size_t header_length, void *data, size_t length,
			       const ucp_am_recv_param_t *param)
{
	struct lane *l = arg;

	(void)header;
	(void)header_length;
	l->am_arrived = true;
	if (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) {
		l->am_data = data;
		return UCS_INPROGRESS;
	}
	memcpy(l->am_buffer, data, length);
	return UCS_OK;
}

static void am(struct lane *l, void *to, const void *from, uint32_t protocol)
{
	const ucp_request_param_t param = {
		.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
		.flags = protocol,
	};
	void *send;

	l->am_buffer = to;
	l->am_data = NULL;
	l->am_arrived = false;
	send = ucp_am_send_nbx(l->ep, AM_ID, NULL, 0, from, LENGTH, &param);
	while (!l->am_arrived && !UCS_PTR_IS_ERR(send))
		progress(l);
	if (l->am_data)
		finish(l,
		       ucp_am_recv_data_nbx(l->worker, l->am_data, to, LENGTH,
					    &plain),
		       "ucp_am_recv_data_nbx");
	finish(l, send, "ucp_am_send_nbx");
}

static void am_eager(int lane, void *to, const void *from)
{
	am(&lanes[lane], to, from, UCP_AM_SEND_FLAG_EAGER);
}

static void am_rendezvous(int lane, void *to, const void *from)
{
	am(&lanes[lane], to, from, UCP_AM_SEND_FLAG_RNDV);
}

static void put(int lane, void *to, const void *from)
{
	struct lane *l = &lanes[lane];

	finish(l,
	       ucp_put_nbx(l->ep, from, LENGTH, (uintptr_t)l->window, l->rkey,
			   &plain),
	       "ucp_put_nbx");
	finish(l, ucp_ep_flush_nbx(l->ep, &plain), "ucp_ep_flush_nbx");
	memcpy(to, l->window, LENGTH);
}

static void get(int lane, void *to, const void *from)
{
	struct lane *l = &lanes[lane];

	memcpy(l->window, from, LENGTH);
	finish(l,
	       ucp_get_nbx(l->ep, to, LENGTH, (uintptr_t)l->window, l->rkey,
			   &plain),
	       "ucp_get_nbx");
}

const struct route routes[] = {
	{ "ucp_tag_send_nbx", tag_send, false },
	{ "ucp_tag_recv_nbx", tag_recv, true },
	{ "ucp_am_send_nbx, eager", am_eager, false },
	{ "ucp_am_send_nbx, rendezvous", am_rendezvous, false },
	{ "ucp_am_recv_data_nbx", am_rendezvous, true },
	{ "ucp_put_nbx", put, false },
	{ "ucp_get_nbx", get, true },
};

const size_t route_count = sizeof(routes) / sizeof(routes[0]);

static void open_window(struct lane *l)
{
	const ucp_mem_map_params_t params = {
		.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
			      UCP_MEM_MAP_PARAM_FIELD_LENGTH,
		.address = buffer_new(LENGTH, 0),
		.length = LENGTH,
	};
	size_t size;
	void *key;

	l->window = params.address;
	check(ucp_mem_map(context, &params, &l->memh), "ucp_mem_map");
	check(ucp_rkey_pack(context, l->memh, &key, &size), "ucp_rkey_pack");
	check(ucp_ep_rkey_unpack(l->ep, key, &l->rkey), "ucp_ep_rkey_unpack");
	ucp_rkey_buffer_release(key);
}

static void open_lane(struct lane *l)
{
	const ucp_worker_params_t worker = {
		.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
		.thread_mode = UCS_THREAD_MODE_SERIALIZED,
	};
	const ucp_am_handler_param_t handler = {
		.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID |
			      UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
			      UCP_AM_HANDLER_PARAM_FIELD_CB |
			      UCP_AM_HANDLER_PARAM_FIELD_ARG,
		.id = AM_ID,
		.flags = UCP_AM_FLAG_WHOLE_MSG,
		.cb = am_arrives,
		.arg = l,
	};
	ucp_ep_params_t ep = { .field_mask =
				       UCP_EP_PARAM_FIELD_REMOTE_ADDRESS };
	ucp_address_t *address;
	size_t size;

	check(ucp_worker_create(context, &worker, &l->worker),
	      "ucp_worker_create");
	check(ucp_worker_set_am_recv_handler(l->worker, &handler),
	      "ucp_worker_set_am_recv_handler");
	check(ucp_worker_get_address(l->worker, &address, &size),
	      "ucp_worker_get_address");
	ep.address = address;
	check(ucp_ep_create(l->worker, &ep, &l->ep), "ucp_ep_create");
	ucp_worker_release_address(l->worker, address);
	finish(l, ucp_ep_flush_nbx(l->ep, &plain), "ucp_ep_flush_nbx");
	open_window(l);
}

void library_open(void)
{
	const ucp_params_t params = {
		.field_mask = UCP_PARAM_FIELD_FEATURES |
			      UCP_PARAM_FIELD_MT_WORKERS_SHARED,
		.features = UCP_FEATURE_TAG | UCP_FEATURE_AM | UCP_FEATURE_RMA,
		.mt_workers_shared = 1,
	};

	check(ucp_init(&params, NULL, &context), "ucp_init");
	for (int i = 0; i < LANES; i++)
		open_lane(&lanes[i]);
}

void library_close(void)
{
	for (struct lane *l = lanes; l < lanes + LANES; l++) {
		ucp_rkey_destroy(l->rkey);
		finish(l, ucp_ep_close_nbx(l->ep, &plain), "ucp_ep_close_nbx");
		check(ucp_mem_unmap(context, l->memh), "ucp_mem_unmap");
		ucp_worker_destroy(l->worker);
	}
	ucp_cleanup(context);
}
