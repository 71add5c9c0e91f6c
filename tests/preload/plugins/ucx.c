// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* UCX's registration cache, reached through ucp_mem_map(). */
#include <dlfcn.h>

#include <ucm/api/ucm.h>
#include <ucp/api/ucp.h>

#include "../plugin.h"

static void *open_with(typeof(ucp_init_version) *init)
{
	ucp_params_t params = {
		.field_mask = UCP_PARAM_FIELD_FEATURES |
			      UCP_PARAM_FIELD_MT_WORKERS_SHARED,
		.mt_workers_shared = 1,
		.features = UCP_FEATURE_RMA,
	};
	ucp_context_h context;

	CHECK(init(UCP_API_MAJOR, UCP_API_MINOR, &params, NULL, &context) ==
	      UCS_OK);
	return context;
}

static void *open_context(void)
{
	return open_with(ucp_init_version);
}

static void *open_around(void)
{
	return open_with(dlsym(dlopen("libucp.so.0", RTLD_NOW),
			       "ucp_init_version"));
}

static uint64_t key(void *context, void *buf, size_t length)
{
	ucp_mem_map_params_t params = {
		.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
			      UCP_MEM_MAP_PARAM_FIELD_LENGTH,
		.address = buf,
		.length = length,
	};
	uint64_t hash = 0;
	ucp_mem_h memory;
	void *packed;
	size_t size;

	CHECK(ucp_mem_map(context, &params, &memory) == UCS_OK);
	CHECK(ucp_rkey_pack(context, memory, &packed, &size) == UCS_OK);
	for (size_t i = 0; i < size; i++)
		hash = hash * 1000003 + ((uint8_t *)packed)[i];
	ucp_rkey_buffer_release(packed);
	CHECK(ucp_mem_unmap(context, memory) == UCS_OK);
	return hash;
}

static void close_context(void *context)
{
	ucp_cleanup(context);
}

static void handle_event(ucm_event_type_t type, ucm_event_t *event, void *arg)
{
	void (*fn)(void *address) = arg;

	(void)type;
	fn(event->vm_unmapped.address);
}

static void on_invalidation(void (*fn)(void *address))
{
	CHECK(ucm_set_event_handler(UCM_EVENT_VM_UNMAPPED, 0, handle_event,
				    fn) == UCS_OK);
}

const struct plugin plugin = { open_context, key, close_context, open_around,
			       on_invalidation };
