// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Objects are charged to the cgroups of the process that makes them. */
#include <sys/stat.h>

#include <rdmareg-cache.h>

#include "lib/paths.h"
#include "lib/scene.h"

#define ROOT "/sys/fs/cgroup"
#define GROUP ROOT "/rdmareg-selftest"
#define MEMORY_GROUP ROOT "/rdmareg-selftest-memory"

static void limit_objects(long count)
{
	char text[128];

	snprintf(text, sizeof(text), "%s hca_handle=max hca_object=%ld",
		 rig_device(), count);
	rig_write(GROUP "/rdma.max", text);
}

static long charged_objects(void)
{
	FILE *file = fopen(GROUP "/rdma.current", "re");
	char line[256];
	long total = 0;

	if (!file)
		fatal("cannot read rdma.current");
	while (fgets(line, sizeof(line), file))
		total += strtol(strrchr(line, '=') + 1, NULL, 10);
	fclose(file);
	return total;
}

static void enter_group(void)
{
	if (mkdir(GROUP, 0755) && errno != EEXIST)
		fatal("cannot make " GROUP);
	limit_objects(1000);
	rig_write(GROUP "/cgroup.procs", "0");
}

/*
 * The group stays: removing one that has had a limit leaves Linux a dangling
 * pointer, which it follows when the device is removed.
 */
static bool group_ends_uncharged(void)
{
	return eventually(!charged_objects());
}

TEST_F(path, the_region_past_the_limit_is_refused)
{
	uint8_t *buf = buffer_new(PAGE, 1);
	struct rdmareg_region *first, *second;

	enter_group();
	first = REGISTER(buf, PAGE, ACCESS_RW);
	limit_objects(charged_objects() + 1);
	second = REGISTER(buf, PAGE, ACCESS_RW);
	EXPECT_NOT_MADE(TRY_REGISTER(buf, PAGE, ACCESS_RW), EAGAIN,
			CGROUP_LIMIT);
	EXPECT_EQ(2 * PAGE, vm_pin());

	EXPECT_OK(rdmareg_region_put(first));
	first = REGISTER(buf, PAGE, ACCESS_RW);

	EXPECT_OK(rdmareg_region_put(first));
	EXPECT_OK(rdmareg_region_put(second));
	pair_close(&self->pair);
	EXPECT_TRUE(group_ends_uncharged());
}

TEST_F(path, no_kind_of_object_escapes_a_full_cgroup)
{
	union ip_address ip = rig_ip(AF_INET, 0);
	struct pair *pair = &self->pair;

	enter_group();
	limit_objects(0);
	EXPECT_NOT_MADE(rdmareg_domain_open(rig_device()), EAGAIN,
			CGROUP_LIMIT);
	EXPECT_NOT_MADE(TRY_REGISTER(buffer_new(PAGE, 1), PAGE, 0), EAGAIN,
			CGROUP_LIMIT);
	EXPECT_NOT_MADE(rdmareg_address_resolve(pair->owner, &ip.sa, NULL,
						TIMEOUT_MS),
			EAGAIN, CGROUP_LIMIT);
	EXPECT_NOT_MADE(rdmareg_dgram_open(pair->owner, NULL), EAGAIN,
			CGROUP_LIMIT);
	EXPECT_NOT_MADE(rdmareg_conn_connect(pair->peer, &pair->listening_at.sa,
					     NULL, TIMEOUT_MS),
			EAGAIN, CGROUP_LIMIT);
	EXPECT_TRUE(group_ends_uncharged());
}

TEST(hca_handle_limits_domains)
{
	struct rdmareg_domain *domain;
	char text[128];

	enter_group();
	snprintf(text, sizeof(text), "%s hca_handle=0", rig_device());
	rig_write(GROUP "/rdma.max", text);
	EXPECT_NOT_MADE(rdmareg_domain_open(rig_device()), EAGAIN,
			CGROUP_LIMIT);

	snprintf(text, sizeof(text), "%s hca_handle=1", rig_device());
	rig_write(GROUP "/rdma.max", text);
	for (int i = 0; i < 2; i++) {
		domain = rdmareg_domain_open(rig_device());
		ASSERT_MADE(domain);
		EXPECT_NOT_MADE(rdmareg_domain_open(rig_device()), EAGAIN,
				CGROUP_LIMIT);
		rdmareg_domain_close(domain);
	}
	EXPECT_TRUE(group_ends_uncharged());
}

TEST_F(path, a_charge_returns_to_the_cgroup_that_paid_it)
{
	struct rdmareg_region *region;

	enter_group();
	region = REGISTER(buffer_new(PAGE, 1), PAGE, ACCESS_RW);
	rig_write(ROOT "/cgroup.procs", "0");
	EXPECT_LT(0, charged_objects());
	EXPECT_OK(rdmareg_region_put(region));
	pair_close(&self->pair);
	EXPECT_TRUE(group_ends_uncharged());
}

static void destroy(int fd, uint32_t handle)
{
	struct call call;

	call_init(&call, RDMAREG_IOC_DESTROY, handle);
	call_must(fd, &call);
}

static void init_parent(struct call *call, uint32_t domain, size_t length)
{
	call_init(call, RDMAREG_IOC_REGION_CREATE, domain);
	call->region.addr = (uintptr_t)buffer_new(length, 1);
	call->region.length = length;
	call->region.access = RDMAREG_ACCESS_MW_BIND;
}

static uint32_t make_window(int fd, uint32_t parent, size_t length)
{
	struct call call;

	call_init(&call, RDMAREG_IOC_WINDOW_CREATE, parent);
	call.region.length = length;
	call.region.access = ACCESS_READ;
	return call_must(fd, &call);
}

TEST(a_window_keeps_its_parent_its_domain_and_the_private_qp_charged)
{
	uint32_t domain, parent, window;
	int fd = raw_open();
	struct call call;

	enter_group();
	ASSERT_TRUE(group_ends_uncharged());
	domain = raw_domain(fd);
	init_parent(&call, domain, PAGE);
	limit_objects(2);
	EXPECT_TRUE(call_gave(&call, call_make(fd, &call), EAGAIN,
			      RDMAREG_CAUSE_CGROUP_LIMIT));
	EXPECT_EQ(1, charged_objects());

	limit_objects(4);
	parent = call_must(fd, &call);
	window = make_window(fd, parent, PAGE);
	destroy(fd, parent);
	destroy(fd, domain);
	EXPECT_EQ(4, charged_objects());
	destroy(fd, window);
	EXPECT_EQ(0, charged_objects());
}

TEST(an_operation_keeps_its_region_charged)
{
	static struct scene scene;
	struct call call;
	long before;

	enter_group();
	ASSERT_TRUE(group_ends_uncharged());
	scene_open(&scene);

	/* The peer receives nothing, so the write waits behind these sends. */
	call_init(&call, RDMAREG_IOC_SUBMIT, scene.conn);
	call.data.op = scene_op(&scene, RDMAREG_OP_SEND, false);
	for (int i = 0; i < 32; i++)
		call_must(scene.fd, &call);
	call.data.op = scene_op(&scene, RDMAREG_OP_WRITE, false);
	call_must(scene.fd, &call);

	/* The peer's next accept may be charged at any time until it waits. */
	destroy(scene.peer.fd, scene.peer.listener);
	pthread_join(scene.peer.acceptor, NULL);
	before = charged_objects();
	destroy(scene.fd, scene.region);
	EXPECT_EQ(before, charged_objects());
	destroy(scene.fd, scene.conn);
	EXPECT_TRUE(eventually(charged_objects() == before - 2));
}

FIXTURE(memory) {
};

FIXTURE_SETUP(memory)
{
	if (!rig_run("grep -qw memory " ROOT "/cgroup.controllers"))
		SKIP(return, "the kernel has no memory cgroup");
	rig_write(ROOT "/cgroup.subtree_control", "+memory");
	ASSERT_EQ(0, mkdir(MEMORY_GROUP, 0755));
	rig_write(MEMORY_GROUP "/cgroup.procs", "0");
}

FIXTURE_TEARDOWN_PARENT(memory)
{
	if (access(MEMORY_GROUP, F_OK))
		return;
	EXPECT_TRUE(eventually(!rmdir(MEMORY_GROUP)));
	rig_write(ROOT "/cgroup.subtree_control", "-memory");
}

/* How much more the group is charged than at the last call. */
static long memory_added(void)
{
	FILE *file = fopen(MEMORY_GROUP "/memory.current", "re");
	static long last;
	long before = last;
	char text[32];

	if (!file || !fgets(text, sizeof(text), file))
		fatal("cannot read memory.current");
	fclose(file);
	last = strtol(text, NULL, 10);
	return last - before;
}

/* A cache maps the watch table and the ended map, which the kernel allocates here. */
TEST_F(memory, a_cache_can_be_made_in_it)
{
	struct rdmareg_domain *domain = rdmareg_domain_open(rig_device());
	struct rdmareg_cache *cache;

	ASSERT_MADE(domain);
	cache = rdmareg_cache_create(domain, NULL);
	ASSERT_MADE(cache);
	EXPECT_OK(rdmareg_cache_destroy(cache));
	rdmareg_domain_close(domain);
}

/* Each of these takes 4 MiB, and charges are batched. */
TEST_F(memory, queues_watch_tables_and_arenas_are_charged)
{
	int fd = raw_open();
	uint32_t domain = raw_domain(fd);
	const long most = 3 * MIB;
	struct call call;

	memory_added();

	call_init(&call, RDMAREG_IOC_DGRAM_CREATE, domain);
	call.dgram.queue.receive_depth = 1024;
	call_must(fd, &call);
	EXPECT_LT(most, memory_added());

	call_init(&call, RDMAREG_IOC_WATCH_TABLE, 0);
	call.watch_table.slots = 1 << 18;
	call_must(raw_open_watch(), &call);
	/* On Linux 5.10, the half that a process can map is not charged. */
	EXPECT_LT(rig_kernel_before("5.11") ? most / 2 : most, memory_added());

	for (int i = 0; i < 6000; i++)
		ASSERT_NE(NULL, rdmareg_arena_create(&call, 1, 0));
	EXPECT_LT(most, memory_added());
}

TEST_HARNESS_MAIN
