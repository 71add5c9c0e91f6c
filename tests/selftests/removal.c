// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Removing the device under a process that holds one of every object. */
#include <poll.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "lib/fixtures.h"
#include "lib/listing.h"
#include "lib/scene.h"

FIXTURE(removal) {
	struct scene scene;
	long pinned;
};

FIXTURE_VARIANT(removal) {
	bool netdev;
	bool fast;
};

FIXTURE_VARIANT_ADD(removal, link) {
	.netdev = false, .fast = false
};

FIXTURE_VARIANT_ADD(removal, link_fast) {
	.netdev = false, .fast = true
};

FIXTURE_VARIANT_ADD(removal, netdev) {
	.netdev = true, .fast = false
};

FIXTURE_VARIANT_ADD(removal, netdev_fast) {
	.netdev = true, .fast = true
};

FIXTURE_SETUP(removal)
{
	self->pinned = pinned_pages();
	rig_force_fast_reg(variant->fast);
	scene_open(&self->scene);
}

FIXTURE_TEARDOWN_PARENT(removal)
{
	EXPECT_TRUE(rig_run("tests/runner/guest/reset"));
	rig_restore_fast_reg();
}

static bool remove_device(bool netdev)
{
	return rig_run("rig-unplug%s", netdev ? " --netdev" : "");
}

static bool gives_enodev(int fd, struct call *call)
{
	return call_gave(call, call_make(fd, call), ENODEV,
			 RDMAREG_CAUSE_DEVICE_REMOVED);
}

static bool answers_without_a_device(int fd, struct call *call)
{
	switch (call->nr) {
	case RDMAREG_IOC_DESTROY:
	case RDMAREG_IOC_REGION_DESTROY_BATCH:
	case RDMAREG_IOC_LIST_LISTENERS:
	case RDMAREG_IOC_READY:
	case RDMAREG_IOC_ARENA_CREATE:
	case RDMAREG_IOC_ARENA_IMPORT:
	case RDMAREG_IOC_QUERY_ARENA:
	case RDMAREG_IOC_LIST_ARENAS:
	case RDMAREG_IOC_WATCH:
	case RDMAREG_IOC_WATCH_EVENTS:
	case RDMAREG_IOC_WATCH_RECORD:
	case RDMAREG_IOC_WATCH_CHECK:
	case RDMAREG_IOC_WATCH_LIST:
		return call_works(fd, call);
	case RDMAREG_IOC_WATCH_TABLE:
		return call_gave(call, call_make(fd, call), EEXIST,
				 RDMAREG_CAUSE_HAS_WATCH_TABLE);
	case RDMAREG_IOC_LIST_DEVICES:
	case RDMAREG_IOC_LIST_OBJECTS:
	case RDMAREG_IOC_LIST_HOLDERS:
		return call_works(fd, call) &&
		       (!call->list.out_count ||
			complain("something is still listed"));
	case RDMAREG_IOC_DOMAIN_CREATE:
		return call_gave(call, call_make(fd, call), ENODEV,
				 RDMAREG_CAUSE_NO_DEVICE);
	case RDMAREG_IOC_ATTACH:
	case RDMAREG_IOC_ATTACH_ARENA:
		return call_gave(call, call_make(fd, call), ENOENT,
				 RDMAREG_CAUSE_NO_ATTACH_POINT);
	case RDMAREG_IOC_QUERY_SPAN:
		return call_gave(call, call_make(fd, call), ENODEV,
				 RDMAREG_CAUSE_UNPUBLISHED);
	case RDMAREG_IOC_LISTEN:
		return call_gave(call, call_make(fd, call), EADDRNOTAVAIL,
				 RDMAREG_CAUSE_NO_GID);
	default:
		return gives_enodev(fd, call);
	}
}

TEST_F(removal, objects_give_enodev_and_can_be_closed_and_the_module_unloads)
{
	static struct call calls[IOCTL_COUNT];
	struct scene *scene = &self->scene;
	struct call call;

	rig_publish(true);
	for (int i = 0; i < IOCTL_COUNT; i++)
		scene_stage(scene, &calls[i], ioctl_specs[i].nr);
	ASSERT_LT(self->pinned, pinned_pages());

	ASSERT_TRUE(remove_device(variant->netdev));
	/* Arenas belong to no device, and each has one page. */
	EXPECT_EQ(self->pinned + arena_totals().arenas, pinned_pages());
	EXPECT_EQ(arena_totals().arenas * PAGE, vm_pin());
	for (int i = 0; i < IOCTL_COUNT; i++)
		EXPECT_TRUE(answers_without_a_device(scene_fd(scene,
							      calls[i].nr),
						     &calls[i]));

	for (int type = RDMAREG_TYPE_DOMAIN; type <= RDMAREG_TYPE_DGRAM;
	     type++) {
		uint32_t handle = scene_handle(scene, type);

		call_init(&call,
			  type < RDMAREG_TYPE_LISTENER ?
				  RDMAREG_IOC_REVOKE :
				  RDMAREG_IOC_QUERY_ENDPOINT,
			  handle);
		EXPECT_TRUE(type == RDMAREG_TYPE_ADDRESS ||
			    gives_enodev(scene->fd, &call));
		call_init(&call, RDMAREG_IOC_DESTROY, handle);
		EXPECT_TRUE(call_works(scene->fd, &call));
	}
	scene_close(scene);
	EXPECT_TRUE(rig_run("rmmod rdmareg_publisher rdmareg"));
}

struct waiter {
	int fd;
	struct call call;
	pthread_t thread;
	atomic_int tid;
	int ret;
};

static void *wait_in_call(void *arg)
{
	struct waiter *waiter = arg;

	waiter->tid = gettid();
	waiter->ret = call_make(waiter->fd, &waiter->call);
	return NULL;
}

static bool sleeps_in_ioctl(pid_t tid)
{
	char path[64], text[32] = "";
	FILE *file;

	snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", tid);
	file = fopen(path, "re");
	if (!file)
		return false;
	if (!fgets(text, sizeof(text), file))
		text[0] = '\0';
	fclose(file);
	return strtol(text, NULL, 10) == SYS_ioctl;
}

static void init_wait(struct call *call, unsigned int nr, uint32_t handle,
		      uint32_t listener)
{
	call_init(call, nr, handle);
	if (nr == RDMAREG_IOC_ACCEPT) {
		call->accept.listener_fd = -1;
		call->accept.listener = listener;
		call->accept.timeout_ms = -1;
	} else if (nr == RDMAREG_IOC_REAP) {
		call->reap.min = 1;
		call->reap.timeout_ms = -1;
	} else {
		call->receive.data = (uintptr_t)&call->data;
		call->receive.length = PAGE;
		call->receive.timeout_ms = -1;
	}
}

/* Such a listener belongs to no device, so only the domain ends the wait. */
static uint32_t listen_everywhere(int fd)
{
	struct call call;

	call_init(&call, RDMAREG_IOC_LISTEN, 0);
	call.listen.local.family = AF_INET;
	return call_must(fd, &call);
}

TEST_F(removal, blocked_calls_end_with_enodev)
{
	struct scene *scene = &self->scene;
	struct pollfd ready = { .fd = scene->fd, .events = POLLIN };
	static struct waiter waiters[6];

	init_wait(&waiters[0].call, RDMAREG_IOC_ACCEPT, scene->domain,
		  scene->listener);
	init_wait(&waiters[1].call, RDMAREG_IOC_ACCEPT, scene->domain,
		  listen_everywhere(scene->fd));
	init_wait(&waiters[2].call, RDMAREG_IOC_REAP, scene->conn, 0);
	init_wait(&waiters[3].call, RDMAREG_IOC_REAP, scene->dgram, 0);
	init_wait(&waiters[4].call, RDMAREG_IOC_RECEIVE, scene->conn, 0);
	init_wait(&waiters[5].call, RDMAREG_IOC_RECEIVE, scene->dgram, 0);
	for (size_t i = 0; i < ARRAY_SIZE(waiters); i++) {
		waiters[i].fd = scene->fd;
		ASSERT_EQ(0, pthread_create(&waiters[i].thread, NULL,
					    wait_in_call, &waiters[i]));
		ASSERT_TRUE(eventually(sleeps_in_ioctl(waiters[i].tid)));
	}
	EXPECT_EQ(0, poll(&ready, 1, 0));

	ASSERT_TRUE(remove_device(variant->netdev));
	for (size_t i = 0; i < ARRAY_SIZE(waiters); i++) {
		struct call *call = &waiters[i].call;
		int ret;

		ASSERT_EQ(0, pthread_join(waiters[i].thread, NULL));
		ret = waiters[i].ret;

		/* Linux 6.12 fails every QP as the link goes down, before removal. */
		if (variant->netdev && call->nr != RDMAREG_IOC_ACCEPT &&
		    ret == -ENOTCONN) {
			EXPECT_EQ(RDMAREG_CAUSE_ENDED, call->err.cause);
			ret = call_make(scene->fd, call);
		}
		EXPECT_TRUE(call_gave(call, ret, ENODEV,
				      RDMAREG_CAUSE_DEVICE_REMOVED));
	}
	EXPECT_EQ(1, poll(&ready, 1, 0));
	EXPECT_EQ(self->pinned, pinned_pages());
}

static void count_call(void *calls)
{
	++*(int *)calls;
}

TEST_F(removal, old_objects_stay_dead_when_the_device_returns)
{
	int released = 0;
	struct rdmareg_region_attr attr = {
		.size = sizeof(attr),
		.addr = buffer_new(PAGE, 1),
		.length = PAGE,
		.access = ACCESS_RW,
		.release = count_call,
		.context = &released,
	};
	struct rdmareg_region *region;
	struct pair old, new;

	ASSERT_TRUE(pair_open(&old));
	region = rdmareg_region_create_attr(old.owner, &attr);
	ASSERT_MADE(region);
	ASSERT_TRUE(remove_device(variant->netdev) && rig_run("rig-replug"));

	ASSERT_TRUE(pair_open(&new));
	EXPECT_TRUE(key_is_dead(&new, key_of(region)));
	EXPECT_NOT_MADE(rdmareg_region_create_attr(old.owner, &attr), ENODEV,
			DEVICE_REMOVED);
	EXPECT_OK(rdmareg_region_put(region));
	EXPECT_EQ(1, released);
	pair_close(&old);

	region = rdmareg_region_create_attr(new.owner, &attr);
	ASSERT_MADE(region);
	EXPECT_TRUE(peer_writes(&new, key_of(region)));
}

struct churn {
	struct rdmareg_domain *domain;
	pthread_t thread;
	atomic_int rounds;
	int cause;
};

static void *register_until_failure(void *arg)
{
	uint8_t *buf = buffer_new(16 * PAGE, 1);
	struct rdmareg_region *region;
	struct churn *churn = arg;

	while ((region = rdmareg_region_create(churn->domain, buf, 16 * PAGE,
					       ACCESS_RW))) {
		rdmareg_region_put(region);
		churn->rounds++;
	}
	churn->cause = rdmareg_last_cause();
	return NULL;
}

TEST_F(removal, a_registration_that_races_it_leaves_nothing_pinned)
{
	struct churn churn = { .domain = rdmareg_domain_open(rig_device()) };

	ASSERT_MADE(churn.domain);
	ASSERT_EQ(0, pthread_create(&churn.thread, NULL, register_until_failure,
				    &churn));
	ASSERT_TRUE(eventually(churn.rounds));
	ASSERT_TRUE(remove_device(variant->netdev));
	ASSERT_EQ(0, pthread_join(churn.thread, NULL));

	/* A netdev takes its QPs and GIDs with it before the device goes. */
	if (variant->netdev &&
	    (churn.cause == RDMAREG_CAUSE_REGISTRATION_FAILED ||
	     churn.cause == RDMAREG_CAUSE_DEVICE_FAILED ||
	     churn.cause == RDMAREG_CAUSE_NO_GID))
		register_until_failure(&churn);
	EXPECT_STREQ("device-removed", rdmareg_cause_name(churn.cause));
	EXPECT_EQ(self->pinned, pinned_pages());
	EXPECT_EQ(0, listing_take().count);
}

TEST_HARNESS_MAIN
