// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Sequences of ioctls, in rounds that each start from a scene and end with its
 * close. A step is one call. A model of the handle table judges the results.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "../../selftests/lib/buffer.h"
#include "../../selftests/lib/listing.h"
#include "../../selftests/lib/process.h"
#include "../../selftests/lib/rig.h"
#include "lib/calls.h"

#include "../../../common/causes.h"

#define ROUND_STEPS 400

static struct world world;
static unsigned int steps_left;
static bool worked[IOCTL_COUNT], caused[ARRAY_SIZE(rdmareg_causes)];

static enum rdmareg_type type_of(uint64_t handle)
{
	return handle < WORLD_HANDLES ? world.objects[handle].type : 0;
}

static void add(uint32_t handle, enum rdmareg_type type, uint64_t length)
{
	fuzz_check(handle && handle < WORLD_HANDLES && !type_of(handle),
		   "the new handle %u is taken or out of range", handle);
	world.objects[handle] = (struct object){ type, length };
	if (handle >= world.end)
		world.end = handle + 1;
}

static struct rdmareg_sockaddr address_of(int fd, uint32_t listener)
{
	struct call call;

	call_init(&call, RDMAREG_IOC_QUERY_ENDPOINT, listener);
	call_must(fd, &call);
	return call.data.endpoint.local;
}

static void begin_round(void)
{
	struct scene *scene = &world.scene;
	struct call call;

	memset(&world, 0, sizeof(world));
	rig_publish(true);
	scene_open(scene);
	for (int type = RDMAREG_TYPE_DOMAIN; type <= RDMAREG_TYPE_DGRAM; type++)
		add(scene_handle(scene, type), type, PAGE);
	world.listens = true;
	world.own_listener = address_of(scene->fd, scene->listener);
	world.peer_listener = address_of(scene->peer.fd, scene->peer.listener);
	scene_stage(scene, &call, RDMAREG_IOC_ADDRESS_CREATE);
	world.address = call.address.attr;
	scene_stage(scene, &call, RDMAREG_IOC_ADDRESS_REPLY);
	world.sender = call.reply.sender;
	scene_stage(scene, &call, RDMAREG_IOC_ARENA_IMPORT);
	add(call_must(scene->fd, &call), RDMAREG_TYPE_ARENA, PAGE);
	steps_left = ROUND_STEPS;
}

/* So a failed call has neither made nor destroyed anything. */
static void check_handles(void)
{
	struct call call;

	for (uint32_t handle = 1; handle < world.end + 4; handle++) {
		enum rdmareg_type type = type_of(handle);
		int wanted = type ? -EBADF : -ENOENT, ret;

		call_init(&call, RDMAREG_IOC_QUERY_REGION, handle);
		ret = call_make(scene_fd(&world.scene, call.nr), &call);
		fuzz_check(ret == (type == RDMAREG_TYPE_REGION ? 0 : wanted),
			   "handle %u, of type %d, gave %d", handle, type, ret);
		fuzz_check(ret || call.data.region.length ==
					   world.objects[handle].length,
			   "region %u has another length", handle);
	}
}

static bool nothing_is_left(void)
{
	struct listing listing = listing_take();

	for (int i = 0; i < listing.count; i++)
		if (listing.entries[i].type == RDMAREG_TYPE_SPAN &&
		    listing.entries[i].info.span.pid == (uint32_t)getpid())
			return false;
	return !listing_domain_of(listing, getpid()) && !vm_pin() &&
	       !arena_totals().arenas;
}

static void end_round(void)
{
	check_handles();
	scene_close(&world.scene);
	fuzz_check(eventually(nothing_is_left()),
		   "objects or %zu pinned bytes outlived the close", vm_pin());
	buffer_free(world.scene.memory, PAGE);
	buffer_free(world.scene.peer.memory, PAGE);
	steps_left = 0;
}

/* Whether the ABI's general rules refuse the call, whatever it asks for. */
static bool breaks_rules(const struct call *call, const struct ioctl_spec *spec)
{
	const struct rdmareg_ioc *hdr = &call->hdr;
	enum rdmareg_type type = type_of(hdr->handle);

	if (!spec || hdr->size < spec->size - spec->growth ||
	    hdr->size > 4096 || hdr->flags & ~spec->flags || hdr->reserved)
		return true;
	if (spec->types ? !type || !(spec->types & 1U << type) : hdr->handle)
		return true;
	for (size_t i = spec->size; i < hdr->size; i++)
		if (call->bytes[i])
			return true;
	for (const struct field *field = spec->reserved; field->size; field++) {
		/* The iova is reserved only without its flag. */
		if (field != spec->reserved && hdr->flags)
			break;
		for (size_t i = 0; i < field->size; i++)
			if (call->bytes[field->offset + i])
				return true;
	}
	return false;
}

/* Those that no state and no timing can make fail, if they are well formed. */
static bool always_works(unsigned int nr)
{
	return nr <= RDMAREG_IOC_QUERY_ENDPOINT ||
	       nr == RDMAREG_IOC_DGRAM_CREATE ||
	       nr == RDMAREG_IOC_QUERY_ARENA || nr == RDMAREG_IOC_LIST_ARENAS;
}

/* Whether a handle in the body may belong to another descriptor. */
static bool names_a_descriptor(unsigned int nr)
{
	return nr == RDMAREG_IOC_ACCEPT || nr == RDMAREG_IOC_ARENA_REGION ||
	       nr == RDMAREG_IOC_ATTACH_ARENA;
}

static void check_failure(const struct call *call, int ret)
{
	const struct rdmareg_error *err = &call->err;

	if (call->hdr.error != (uintptr_t)err || call->hdr.size < 16) {
		fuzz_check(!err->cause, "a cause was written unasked");
		return;
	}
	fuzz_check(err->cause && rdmareg_cause_desc(err->cause) &&
			   rdmareg_cause_errno(err) == -ret &&
			   !err->reserved[0] && !err->reserved[1],
		   "ioctl %#x gave %d with cause %u", call->nr, ret,
		   err->cause);
	fuzz_check(err->cause != RDMAREG_CAUSE_STALE_HANDLE ||
			   !type_of(err->value) || names_a_descriptor(call->nr),
		   "ioctl %#x calls handle %llu stale", call->nr, err->value);
	/* The driver is sound, so this would be a check that we left to it. */
	fuzz_check(err->cause != RDMAREG_CAUSE_DEVICE_FAILED,
		   "ioctl %#x gave %d and blamed the driver", call->nr, ret);
	caused[err->cause] = true;
}

static void note_batch(const struct call *call)
{
	const struct rdmareg_ioc_array *array = &call->batch.elements;

	for (uint32_t i = 0; i < array->count; i++) {
		const void *at = (void *)(uintptr_t)(array->ptr +
						     (uint64_t)i * array->size);
		struct rdmareg_ioc_region item;
		uint32_t handle;

		if (call->nr == RDMAREG_IOC_REGION_CREATE_BATCH) {
			memcpy(&item, at, sizeof(item));
			add(item.out_handle, RDMAREG_TYPE_REGION, item.length);
			continue;
		}
		memcpy(&handle, at, sizeof(handle));
		fuzz_check(type_of(handle) == RDMAREG_TYPE_REGION,
			   "a batch destroyed %u, which is no region", handle);
		world.objects[handle].type = 0;
	}
}

static enum rdmareg_type type_made_by(unsigned int nr)
{
	switch (nr) {
	case RDMAREG_IOC_DOMAIN_CREATE:
		return RDMAREG_TYPE_DOMAIN;
	case RDMAREG_IOC_REGION_CREATE:
	case RDMAREG_IOC_WINDOW_CREATE:
	case RDMAREG_IOC_ARENA_REGION:
		return RDMAREG_TYPE_REGION;
	case RDMAREG_IOC_ARENA_CREATE:
	case RDMAREG_IOC_ARENA_IMPORT:
		return RDMAREG_TYPE_ARENA;
	case RDMAREG_IOC_LISTEN:
		return RDMAREG_TYPE_LISTENER;
	case RDMAREG_IOC_ACCEPT:
	case RDMAREG_IOC_CONNECT:
		return RDMAREG_TYPE_CONN;
	case RDMAREG_IOC_DGRAM_CREATE:
		return RDMAREG_TYPE_DGRAM;
	case RDMAREG_IOC_ATTACH:
	case RDMAREG_IOC_ATTACH_ARENA:
		return RDMAREG_TYPE_SPAN;
	default:
		return RDMAREG_TYPE_ADDRESS;
	}
}

static void check_inside(uint32_t arena, uint64_t offset, uint64_t length)
{
	fuzz_check(type_of(arena) == RDMAREG_TYPE_ARENA &&
			   offset < world.objects[arena].length &&
			   length <= world.objects[arena].length - offset,
		   "a region or span leaves arena %u", arena);
}

static void note_success(const struct call *call, const struct ioctl_spec *spec)
{
	uint64_t size = spec->types ? world.objects[call->hdr.handle].length :
				      0;
	uint32_t handle;

	fuzz_check(!call->err.cause, "%s succeeded with a cause", spec->name);
	fuzz_check(call->nr != RDMAREG_IOC_WINDOW_CREATE ||
			   (call->region.addr < size &&
			    call->region.length <= size - call->region.addr),
		   "a window leaves its parent of %ju bytes", (uintmax_t)size);
	if (call->nr == RDMAREG_IOC_ARENA_REGION)
		check_inside(call->cut.arena, call->cut.offset,
			     call->cut.length);
	if (call->nr == RDMAREG_IOC_ATTACH_ARENA)
		check_inside(call->attach_arena.arena,
			     call->attach_arena.offset,
			     call->attach_arena.length);
	worked[spec - ioctl_specs] = true;

	if (spec->out_handle) {
		memcpy(&handle, call->bytes + spec->out_handle, sizeof(handle));
		/* Arenas and their regions have their length in the same place. */
		add(handle, type_made_by(call->nr), call->region.length);
	} else if (call->nr == RDMAREG_IOC_REGION_CREATE_BATCH ||
		   call->nr == RDMAREG_IOC_REGION_DESTROY_BATCH) {
		note_batch(call);
	} else if (call->nr == RDMAREG_IOC_DESTROY) {
		world.objects[call->hdr.handle].type = 0;
	}
	if (call->nr <= RDMAREG_IOC_SHUTDOWN &&
	    call->hdr.handle == world.scene.listener)
		world.listens = false;
}

static bool step(void)
{
	const struct ioctl_spec *spec;
	static struct call call;
	bool mutated, bad;
	int ret;

	if (!steps_left)
		begin_round();
	call_build(&world, &call);
	mutated = !fuzz_one_in(3);
	if (mutated)
		do
			call_mutate(&world, &call);
		while (fuzz_one_in(4));
	call_confine(&world, &call);
	spec = ioctl_spec(call.nr);
	bad = breaks_rules(&call, spec);
	fuzz_input(call.bytes, spec ? spec->size : sizeof(call.hdr));

	ret = call_make(scene_fd(&world.scene, call.nr), &call);
	fuzz_check(ret || !bad, "ioctl %#x took a malformed call", call.nr);
	fuzz_check(!ret || bad || mutated || !always_works(call.nr),
		   "ioctl %#x refused a good call: %s", call.nr,
		   rdmareg_cause_name(call.err.cause));
	if (ret)
		check_failure(&call, ret);
	else
		note_success(&call, spec);

	fuzz_input(NULL, 0);
	if (!--steps_left)
		end_round();
	return !ret;
}

static int count(const bool *flags, size_t size)
{
	int sum = 0;

	while (size)
		sum += flags[--size];
	return sum;
}

static void finish(void)
{
	if (steps_left)
		end_round();
	rig_publish(false);
	printf("# %d of %d ioctls succeeded at times; %d causes were seen\n",
	       count(worked, IOCTL_COUNT), IOCTL_COUNT,
	       count(caused, ARRAY_SIZE(caused)));
}

int main(void)
{
	static const struct fuzz_test test = { "ioctl.sequences", 2000, step,
					       finish };

	rig_device();
	calls_map_memory();
	return fuzz_run(&test, 1);
}
