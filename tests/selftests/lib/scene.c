// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A state in which each ioctl has a good call, and what that call must do. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "buffer.h"
#include "check.h"
#include "exporter.h"
#include "listing.h"
#include "pair.h"
#include "process.h"
#include "scene.h"

#define COOKIE 0xc00c1e
#define WATCH_SLOT 7
#define HOUR_MS 3600000
#define MESSAGE "a message"

static struct rdmareg_endpoint_info endpoint_info(int fd, uint32_t handle)
{
	struct call call;

	call_init(&call, RDMAREG_IOC_QUERY_ENDPOINT, handle);
	call_must(fd, &call);
	return call.data.endpoint;
}

static void set_rig_ip(struct rdmareg_sockaddr *addr)
{
	union ip_address ip = rig_ip(AF_INET, 0);

	memcpy(addr, &ip, sizeof(ip));
}

static void spawn(pthread_t *thread, void *(*run)(void *), struct scene *scene)
{
	errno = pthread_create(thread, NULL, run, scene);
	if (errno)
		fatal("cannot start a thread");
}

static void *peer_accepts_all(void *arg)
{
	struct scene *scene = arg;
	struct call call;

	do {
		call_init(&call, RDMAREG_IOC_ACCEPT, scene->peer.domain);
		call.accept.listener_fd = -1;
		call.accept.listener = scene->peer.listener;
		call.accept.timeout_ms = -1;
	} while (!call_make(scene->peer.fd, &call));
	return NULL;
}

static void *peer_connects(void *arg)
{
	struct scene *scene = arg;
	struct call call;

	call_init(&call, RDMAREG_IOC_CONNECT, scene->peer.domain);
	call.connect.dst = endpoint_info(scene->fd, scene->listener).local;
	call.connect.timeout_ms = -1;
	call_make(scene->peer.fd, &call);
	return NULL;
}

static void await_request(struct scene *scene)
{
	if (endpoint_info(scene->fd, scene->listener).pending)
		return;
	if (scene->peer.connecting)
		pthread_join(scene->peer.connector, NULL);
	scene->peer.connecting = true;
	spawn(&scene->peer.connector, peer_connects, scene);
	if (!eventually(endpoint_info(scene->fd, scene->listener).pending))
		fatal("no connection request arrived");
}

struct rdmareg_ioc_op scene_op(const struct scene *scene,
			       enum rdmareg_opcode opcode, bool dgram)
{
	struct rdmareg_ioc_op op = { .cookie = COOKIE, .opcode = opcode };

	if (opcode == RDMAREG_OP_SEND) {
		op.data = (uintptr_t)MESSAGE;
		op.length = sizeof(MESSAGE);
	} else {
		op.remote_addr = (uintptr_t)scene->peer.memory;
		op.rkey = scene->peer.rkey;
	}
	if (opcode == RDMAREG_OP_READ || opcode == RDMAREG_OP_WRITE) {
		op.region = scene->region;
		op.length = PAGE;
	}
	if (dgram) {
		op.address = scene->address;
		op.qpn = scene->qpn;
		op.qkey = SCENE_QKEY;
	}
	return op;
}

static void submit(struct scene *scene, uint32_t queue,
		   enum rdmareg_opcode opcode)
{
	struct call call;

	call_init(&call, RDMAREG_IOC_SUBMIT, queue);
	call.data.op = scene_op(scene, opcode, queue == scene->dgram);
	call_must(scene->fd, &call);
}

static void init_reap(struct call *call, uint32_t queue)
{
	call_init(call, RDMAREG_IOC_REAP, queue);
	call->reap.min = 1;
	call->reap.timeout_ms = TIMEOUT_MS;
}

static bool reaped_success(const struct call *call)
{
	return call->reap.out_count == 1 &&
	       call->data.completion.cookie == COOKIE &&
	       !call->data.completion.error;
}

static bool completes(struct scene *scene, uint32_t queue)
{
	struct call call;

	init_reap(&call, queue);
	return call_works(scene->fd, &call) && reaped_success(&call);
}

static void stage_receive(struct scene *scene, struct call *call)
{
	submit(scene, scene->dgram, RDMAREG_OP_SEND);
	if (!completes(scene, scene->dgram))
		fatal("cannot send a datagram");
	call_init(call, RDMAREG_IOC_RECEIVE, scene->dgram);
	call->receive.data = (uintptr_t)&call->data;
	call->receive.length = sizeof(MESSAGE);
	call->receive.timeout_ms = TIMEOUT_MS;
}

static uint32_t make(struct scene *scene, unsigned int nr)
{
	struct call call;

	scene_stage(scene, &call, nr);
	return call_must(scene->fd, &call);
}

static void stage_constructor(struct scene *scene, struct call *call)
{
	struct call other;

	switch (call->nr) {
	case RDMAREG_IOC_DOMAIN_CREATE:
		snprintf(call->domain.device, RDMAREG_NAME_MAX, "%s",
			 rig_device());
		break;
	case RDMAREG_IOC_REGION_CREATE:
		call->region.addr = (uintptr_t)scene->memory;
		call->region.length = PAGE;
		call->region.access = ACCESS_RW;
		break;
	case RDMAREG_IOC_REGION_CREATE_BATCH:
		call->data.item.addr = (uintptr_t)scene->memory;
		call->data.item.length = PAGE;
		call->data.item.access = ACCESS_RW;
		break;
	case RDMAREG_IOC_WINDOW_CREATE:
		scene_stage(scene, &other, RDMAREG_IOC_REGION_CREATE);
		other.region.access |= RDMAREG_ACCESS_MW_BIND;
		call->hdr.handle = call_must(scene->fd, &other);
		call->region.addr = 1;
		call->region.length = PAGE / 2;
		call->region.access = ACCESS_RW;
		break;
	case RDMAREG_IOC_ARENA_CREATE:
		call->arena.addr = (uintptr_t)scene->memory;
		call->arena.length = PAGE;
		call->arena.access = ACCESS_RW;
		break;
	case RDMAREG_IOC_ARENA_IMPORT:
		if (scene->dmabuf < 0)
			scene->dmabuf = exporter_new(SCENE_DMABUF_PAGES, 0, 0);
		call->import.fd = scene->dmabuf;
		call->import.length = PAGE;
		call->import.access = ACCESS_RW;
		break;
	case RDMAREG_IOC_ARENA_REGION:
		call->cut.arena_fd = -1;
		call->cut.arena = make(scene, RDMAREG_IOC_ARENA_CREATE);
		call->cut.offset = 1;
		call->cut.length = PAGE / 2;
		call->cut.access = ACCESS_RW;
		break;
	case RDMAREG_IOC_ATTACH_ARENA:
		strcpy(call->attach_arena.name, TEST_ATTACH_POINT);
		call->attach_arena.arena_fd = -1;
		call->attach_arena.arena = make(scene,
						RDMAREG_IOC_ARENA_CREATE);
		call->attach_arena.length = PAGE;
		break;
	case RDMAREG_IOC_ADDRESS_CREATE:
		call_init(&other, RDMAREG_IOC_QUERY_ADDRESS, scene->address);
		call_must(scene->fd, &other);
		call->address.attr = other.data.address.attr;
		call->address.timeout_ms = TIMEOUT_MS;
		break;
	case RDMAREG_IOC_ADDRESS_RESOLVE:
		set_rig_ip(&call->resolve.attr.dst);
		call->resolve.timeout_ms = TIMEOUT_MS;
		break;
	case RDMAREG_IOC_ADDRESS_REPLY:
		stage_receive(scene, &other);
		call_must(scene->fd, &other);
		call->reply.sender = other.receive.out_sender;
		call->reply.timeout_ms = TIMEOUT_MS;
		break;
	case RDMAREG_IOC_LISTEN:
		set_rig_ip(&call->listen.local);
		break;
	case RDMAREG_IOC_ACCEPT:
		await_request(scene);
		call->accept.listener_fd = -1;
		call->accept.listener = scene->listener;
		call->accept.timeout_ms = TIMEOUT_MS;
		break;
	case RDMAREG_IOC_CONNECT:
		call->connect.dst = endpoint_info(scene->peer.fd,
						  scene->peer.listener)
					    .local;
		call->connect.timeout_ms = TIMEOUT_MS;
		break;
	case RDMAREG_IOC_DGRAM_CREATE:
		call->dgram.qkey = SCENE_QKEY;
		break;
	case RDMAREG_IOC_ATTACH:
		strcpy(call->attach.name, TEST_ATTACH_POINT);
		call->attach.addr = (uintptr_t)scene->memory;
		call->attach.length = PAGE;
		break;
	}
}

/* Prepares a watch on a new page, and returns the page. */
static void *stage_watch(struct scene *scene, struct call *call)
{
	void *page = buffer_new(PAGE, 3);

	/* An earlier call may have made the table. */
	scene_stage(scene, call, RDMAREG_IOC_WATCH_TABLE);
	call_make(scene->watch_fd, call);

	call_init(call, RDMAREG_IOC_WATCH, 0);
	call->watch.addr = (uintptr_t)page;
	call->watch.length = PAGE;
	call->watch.slot = WATCH_SLOT;
	return page;
}

static void stage_watch_events(struct scene *scene, struct call *call)
{
	void *page = stage_watch(scene, call);

	call_must(scene->watch_fd, call);
	buffer_free(page, PAGE);
	call_init(call, RDMAREG_IOC_WATCH_EVENTS, 0);
}

/* For a check, the watch has fired and its page is still there. */
static void stage_watch_frames(struct scene *scene, struct call *call,
			       unsigned int nr)
{
	void *page = stage_watch(scene, call);

	/* A test that forks would otherwise fire the watch. */
	if (madvise(page, PAGE, MADV_DONTFORK))
		fatal("cannot keep a page from children");
	call_must(scene->watch_fd, call);
	call_init(call, RDMAREG_IOC_WATCH_RECORD, 0);
	call->frames.slot = WATCH_SLOT;
	if (nr == RDMAREG_IOC_WATCH_RECORD)
		return;
	call_must(scene->watch_fd, call);
	if (mprotect(page, PAGE, PROT_READ))
		fatal("cannot protect a page");
	call_init(call, nr, 0);
	call->frames.slot = WATCH_SLOT;
}

static void stage_ready(struct scene *scene, struct call *call)
{
	call_init(call, RDMAREG_IOC_SHUTDOWN,
		  make(scene, RDMAREG_IOC_DGRAM_CREATE));
	call_must(scene->fd, call);
	call_init(call, RDMAREG_IOC_READY, 0);
}

void scene_stage(struct scene *scene, struct call *call, unsigned int nr)
{
	call_init(call, nr, ioctl_spec(nr)->types ? scene->domain : 0);
	switch (nr) {
	case RDMAREG_IOC_DESTROY:
	case RDMAREG_IOC_REVOKE:
		call->hdr.handle = make(scene, RDMAREG_IOC_REGION_CREATE);
		break;
	case RDMAREG_IOC_SHUTDOWN:
		call->hdr.handle = make(scene, RDMAREG_IOC_DGRAM_CREATE);
		break;
	case RDMAREG_IOC_DEADLINE:
		call->hdr.handle = make(scene, RDMAREG_IOC_REGION_CREATE);
		call->deadline.deadline_ms = HOUR_MS;
		break;
	case RDMAREG_IOC_REGION_DESTROY_BATCH:
		call->data.handle = make(scene, RDMAREG_IOC_REGION_CREATE);
		break;
	case RDMAREG_IOC_QUERY_REGION:
	case RDMAREG_IOC_QUERY_TOKEN:
		call->hdr.handle = scene->region;
		break;
	case RDMAREG_IOC_LIST_HOLDERS:
		call->holders.domain = scene->peer.number;
		break;
	case RDMAREG_IOC_QUERY_ADDRESS:
		call->hdr.handle = scene->address;
		break;
	case RDMAREG_IOC_QUERY_ENDPOINT:
		call->hdr.handle = scene->dgram;
		break;
	case RDMAREG_IOC_QUERY_SPAN:
		call->hdr.handle = make(scene, RDMAREG_IOC_ATTACH);
		break;
	case RDMAREG_IOC_QUERY_ARENA:
		call->hdr.handle = make(scene, RDMAREG_IOC_ARENA_CREATE);
		break;
	case RDMAREG_IOC_LIST_ARENAS:
		make(scene, RDMAREG_IOC_ARENA_CREATE);
		break;
	case RDMAREG_IOC_WATCH_TABLE:
		call->watch_table.slots = WATCH_SLOT + 1;
		break;
	case RDMAREG_IOC_WATCH:
		stage_watch(scene, call);
		break;
	case RDMAREG_IOC_WATCH_EVENTS:
		stage_watch_events(scene, call);
		break;
	case RDMAREG_IOC_WATCH_RECORD:
	case RDMAREG_IOC_WATCH_CHECK:
		stage_watch_frames(scene, call, nr);
		break;
	case RDMAREG_IOC_WATCH_LIST:
		stage_watch(scene, call);
		call_init(call, nr, 0);
		break;
	case RDMAREG_IOC_SUBMIT:
		pattern_fill(scene->peer.memory, PAGE, 2);
		call->hdr.handle = scene->conn;
		call->data.op = scene_op(scene, RDMAREG_OP_WRITE, false);
		break;
	case RDMAREG_IOC_REAP:
		submit(scene, scene->conn, RDMAREG_OP_FETCH_ADD);
		init_reap(call, scene->conn);
		break;
	case RDMAREG_IOC_RECEIVE:
		stage_receive(scene, call);
		break;
	case RDMAREG_IOC_READY:
		stage_ready(scene, call);
		break;
	default:
		stage_constructor(scene, call);
	}
}

static bool handle_exists(int fd, uint32_t handle)
{
	struct call call;

	call_init(&call, RDMAREG_IOC_QUERY_REGION, handle);
	return call_make(fd, &call) != -ENOENT;
}

static bool region_is(int fd, uint32_t handle, uint32_t state)
{
	struct call call;

	call_init(&call, RDMAREG_IOC_QUERY_REGION, handle);
	return call_works(fd, &call) && (call.data.region.state & state);
}

static bool has_effect(struct scene *scene, struct call *call)
{
	struct rdmareg_token token;
	struct call query;
	uint32_t handle;

	switch (call->nr) {
	case RDMAREG_IOC_DESTROY:
		return !handle_exists(scene->fd, call->hdr.handle);
	case RDMAREG_IOC_REVOKE:
		return region_is(scene->fd, call->hdr.handle,
				 RDMAREG_REGION_REVOKED);
	case RDMAREG_IOC_WINDOW_CREATE:
		return region_is(scene->fd, call->region.out_handle,
				 RDMAREG_REGION_WINDOW);
	case RDMAREG_IOC_ARENA_REGION:
		return region_is(scene->fd, call->cut.out_handle,
				 RDMAREG_REGION_ARENA) &&
		       call->cut.out_iova == (uintptr_t)scene->memory + 1;
	case RDMAREG_IOC_QUERY_ARENA:
		return call->data.arena.addr == (uintptr_t)scene->memory;
	case RDMAREG_IOC_LIST_ARENAS:
		return call->list.out_count == 1 &&
		       call->data.arena.pid == (uint32_t)getpid();
	case RDMAREG_IOC_DEADLINE:
		return region_is(scene->fd, call->hdr.handle,
				 RDMAREG_REGION_DEADLINE);
	case RDMAREG_IOC_REGION_CREATE_BATCH:
		return region_is(scene->fd, call->data.item.out_handle,
				 RDMAREG_REGION_USER);
	case RDMAREG_IOC_REGION_DESTROY_BATCH:
		return !handle_exists(scene->fd, call->data.handle);
	case RDMAREG_IOC_QUERY_TOKEN:
		return !rdmareg_token_decode(call->data.token,
					     RDMAREG_TOKEN_SIZE, &token) &&
		       token.iova == (uintptr_t)scene->memory;
	case RDMAREG_IOC_SHUTDOWN:
		return endpoint_info(scene->fd, call->hdr.handle).ended;
	case RDMAREG_IOC_LIST_DEVICES:
	case RDMAREG_IOC_QUERY_DEVICE:
		return !strcmp(call->data.device.name, rig_device());
	case RDMAREG_IOC_LIST_GIDS:
		return call->list.out_count == 1 && call->data.gid.port == 1;
	case RDMAREG_IOC_LIST_OBJECTS:
		return call->list.out_count == 1 &&
		       call->data.entry.type == RDMAREG_TYPE_DOMAIN;
	case RDMAREG_IOC_LIST_LISTENERS:
		return call->list.out_count == 1 &&
		       call->data.listener.pid == (uint32_t)getpid();
	case RDMAREG_IOC_LIST_HOLDERS:
		return call->list.out_count == 1 &&
		       call->data.holder.type == RDMAREG_HOLDER_HANDLE;
	case RDMAREG_IOC_QUERY_REGION:
		return call->data.region.addr == (uintptr_t)scene->memory;
	case RDMAREG_IOC_QUERY_SPAN:
		return call->data.span.addr == (uintptr_t)scene->memory;
	case RDMAREG_IOC_WATCH_TABLE:
		call_init(&query, RDMAREG_IOC_WATCH_EVENTS, 0);
		return call_works(scene->watch_fd, &query);
	case RDMAREG_IOC_WATCH:
		return call->watch.out_generation;
	case RDMAREG_IOC_WATCH_RECORD:
	case RDMAREG_IOC_WATCH_CHECK:
		return call->frames.out_generation;
	case RDMAREG_IOC_WATCH_LIST:
		return call->list.out_count == 1 &&
		       call->data.watches.slots == WATCH_SLOT + 1;
	case RDMAREG_IOC_WATCH_EVENTS:
		return call->watch_events.out_count == 1 &&
		       call->data.slot == WATCH_SLOT;
	case RDMAREG_IOC_QUERY_ADDRESS:
		return call->data.address.attr.port == 1;
	case RDMAREG_IOC_QUERY_ENDPOINT:
		return call->data.endpoint.qkey == SCENE_QKEY;
	case RDMAREG_IOC_SUBMIT:
		return completes(scene, scene->conn) &&
		       bytes_match(scene->peer.memory, scene->memory, PAGE);
	case RDMAREG_IOC_REAP:
		return reaped_success(call);
	case RDMAREG_IOC_READY:
		return call->ready.out_count == 1 && call->data.event.events;
	case RDMAREG_IOC_RECEIVE:
		return call->receive.out_length == sizeof(MESSAGE) &&
		       bytes_match(&call->data, MESSAGE, sizeof(MESSAGE));
	default:
		memcpy(&handle, call->bytes + ioctl_spec(call->nr)->out_handle,
		       sizeof(handle));
		return handle_exists(scene->fd, handle);
	}
}

bool scene_shows_effect(struct scene *scene, struct call *call)
{
	return has_effect(scene, call) ||
	       complain("%s succeeded without doing its job",
			ioctl_spec(call->nr)->name);
}

static void open_peer(struct scene *scene)
{
	const struct rdmareg_entry *region;
	struct call call;

	scene->peer.fd = raw_open();
	scene->peer.memory = buffer_new(PAGE, 2);
	scene->peer.domain = raw_domain(scene->peer.fd);
	raw_region(scene->peer.fd, scene->peer.domain, scene->peer.memory,
		   PAGE);
	region = listing_region_at(listing_take(), scene->peer.memory);
	if (!region)
		fatal("the peer's region is not listed");
	scene->peer.rkey = region->info.region.rkey;
	scene->peer.number = region->domain;

	scene_stage(scene, &call, RDMAREG_IOC_LISTEN);
	scene->peer.listener = call_must(scene->peer.fd, &call);
	spawn(&scene->peer.acceptor, peer_accepts_all, scene);
}

void scene_open(struct scene *scene)
{
	*scene = (struct scene){ .fd = raw_open(),
				 .watch_fd = raw_open_watch(),
				 .dmabuf = -1,
				 .memory = buffer_new(PAGE, 1) };
	open_peer(scene);
	scene->domain = make(scene, RDMAREG_IOC_DOMAIN_CREATE);
	scene->region = make(scene, RDMAREG_IOC_REGION_CREATE);
	scene->address = make(scene, RDMAREG_IOC_ADDRESS_RESOLVE);
	scene->listener = make(scene, RDMAREG_IOC_LISTEN);
	scene->conn = make(scene, RDMAREG_IOC_CONNECT);
	scene->dgram = make(scene, RDMAREG_IOC_DGRAM_CREATE);
	scene->qpn = endpoint_info(scene->fd, scene->dgram).qpn;
}

void scene_close(struct scene *scene)
{
	struct call call;

	close(scene->watch_fd);
	if (scene->dmabuf >= 0)
		close(scene->dmabuf);
	/* Ending each listener frees the thread that waits on it. */
	close(scene->fd);
	if (scene->peer.connecting)
		pthread_join(scene->peer.connector, NULL);
	call_init(&call, RDMAREG_IOC_DESTROY, scene->peer.listener);
	call_must(scene->peer.fd, &call);
	pthread_join(scene->peer.acceptor, NULL);
	close(scene->peer.fd);
}

int scene_fd(const struct scene *scene, unsigned int nr)
{
	const struct ioctl_spec *spec = ioctl_spec(nr);

	return spec && spec->watch ? scene->watch_fd : scene->fd;
}

uint32_t scene_handle(const struct scene *scene, enum rdmareg_type type)
{
	const uint32_t handles[] = {
		[RDMAREG_TYPE_DOMAIN] = scene->domain,
		[RDMAREG_TYPE_REGION] = scene->region,
		[RDMAREG_TYPE_ADDRESS] = scene->address,
		[RDMAREG_TYPE_LISTENER] = scene->listener,
		[RDMAREG_TYPE_CONN] = scene->conn,
		[RDMAREG_TYPE_DGRAM] = scene->dgram,
	};

	return handles[type];
}

void scene_snapshot(const struct scene *scene, struct snapshot *snapshot)
{
	struct rdmareg_entry *next = snapshot->entries;
	struct listing listing = listing_take();

	memset(snapshot, 0, sizeof(*snapshot));
	for (int i = 0; i < listing.count; i++) {
		if (listing.entries[i].domain == scene->peer.number)
			continue;
		if (next == snapshot->entries + SNAPSHOT_ENTRIES)
			fatal("too many objects for a snapshot");
		*next = listing.entries[i];
		if (next->type == RDMAREG_TYPE_REGION)
			next->info.region.time_left_ms = 0;
		next++;
	}
	for (int handle = 1; handle < SNAPSHOT_ENTRIES; handle++)
		snapshot->handles |= (uint64_t)handle_exists(scene->fd, handle)
				     << handle;
	snapshot->pinned = vm_pin();
	snapshot->arenas = arena_totals();
	snapshot->requests = endpoint_info(scene->fd, scene->listener).pending;
}

bool scene_is_unchanged(const struct scene *scene,
			const struct snapshot *before)
{
	struct snapshot now;

	scene_snapshot(scene, &now);
	for (int i = 0; i < SNAPSHOT_ENTRIES; i++)
		if (!bytes_match(&now.entries[i], &before->entries[i],
				 sizeof(now.entries[i])))
			return complain(
				"entry %d of the listing, of type %u, changed",
				i, now.entries[i].type);
	if (now.handles != before->handles)
		return complain("the set of handles changed");
	if (now.pinned != before->pinned)
		return complain("VmPin went from %zu to %zu", before->pinned,
				now.pinned);
	if (memcmp(&now.arenas, &before->arenas, sizeof(now.arenas)))
		return complain("the arenas changed");
	if (now.requests != before->requests)
		return complain("the listener lost a request");
	return true;
}
