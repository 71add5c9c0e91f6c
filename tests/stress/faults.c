// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Makes each ioctl with its first, second, third... allocation, copy or verb
 * failing, until it gets through untouched; and tears down with no memory.
 */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "../modules/faults/flaky.h"
#include "../selftests/lib/fixtures.h"
#include "../selftests/lib/scene.h"

#define INJECTION "tests/stress/lib/injection.sh"
#define LIMIT_S 280
#define HOUR_MS 3600000
#define BATCH 3
#define PROBE 256

/* The handles that scene_open() leaves, and the most that one call adds. */
#define SCENE_HANDLES 6
#define PEER_HANDLES 4
#define STAGED_HANDLES 4

/* An ioctl's struct is read, written back as a trial, and written back. */
#define LAST_COPY 3

#define NO_INJECTION "this kernel cannot fail allocations"

static int control = -1;

static bool allocations_can_fail(void)
{
	return !access("/sys/kernel/debug/failslab", F_OK);
}

static bool fails_verbs(enum flaky_mode mode)
{
	return mode == FLAKY_ONE_VERB || mode == FLAKY_NO_VERBS;
}

static void arm(enum flaky_mode mode, unsigned long nth)
{
	if (ioctl(control, FLAKY_IOC_ARM(mode), nth))
		fatal("cannot set up a fault");
}

static bool disarm(void)
{
	return ioctl(control, FLAKY_IOC_DISARM) > 0;
}

static struct flaky_census census_read(void)
{
	struct flaky_census census;

	if (ioctl(control, FLAKY_IOC_CENSUS, &census))
		fatal("cannot count the device's objects");
	return census;
}

/*
 * A domain destroys its private QP after an idle second, and makes it again when it is
 * needed. So that QP and its CQ are left out here. If one leaked, it would keep its PD.
 */
static struct flaky_census census_take(void)
{
	struct flaky_census census = census_read();

	census.qps -= census.private_qps;
	census.cqs -= census.private_qps;
	census.private_qps = 0;
	return census;
}

static bool census_is(const struct flaky_census *want)
{
	struct flaky_census now = census_take();

	return !memcmp(&now, want, sizeof(now));
}

static bool census_returns_to(const struct flaky_census *want)
{
	struct flaky_census now;

	if (eventually(census_is(want)))
		return true;
	now = census_take();
	return complain("left over: %d PDs, %d MRs, %d CQs, %d QPs, %d AHs",
			now.pds - want->pds, now.mrs - want->mrs,
			now.cqs - want->cqs, now.qps - want->qps,
			now.ahs - want->ahs);
}

static int bare_call(int fd, unsigned int nr, uint32_t handle)
{
	struct call call;

	call_init(&call, nr, handle);
	return call_make(fd, &call);
}

static void ignore(__attribute__((unused)) int signal)
{
}

static void open_scene(struct scene *scene)
{
	struct sigaction action = { .sa_handler = ignore };

	/* A page fault that is given no memory would be retried for ever. */
	if (mlockall(MCL_CURRENT) || sigaction(SIGUSR1, &action, NULL))
		fatal("cannot prepare the process");
	scene_open(scene);
}

/* One ioctl's sweep. */
struct sweep {
	struct scene *scene;
	struct scene view; /* the same, or with a descriptor of its own */
	unsigned int nr;
	void (*vary)(struct sweep *sweep);
	enum flaky_mode mode;
	struct call call;
	unsigned int struct_copies, faults, failures;
};

/* The first handle, table or watch of a descriptor needs more memory. */
static bool wants_own_descriptor(unsigned int nr)
{
	return nr == RDMAREG_IOC_DOMAIN_CREATE || nr == RDMAREG_IOC_LISTEN ||
	       nr == RDMAREG_IOC_WATCH_TABLE || nr == RDMAREG_IOC_WATCH;
}

static void stage(struct sweep *sweep)
{
	struct rdmareg_queue_attr small = { .depth = 1, .receive_depth = 1 };
	struct call *call = &sweep->call;

	sweep->view = *sweep->scene;
	if (wants_own_descriptor(sweep->nr)) {
		if (ioctl_spec(sweep->nr)->watch)
			sweep->view.watch_fd = raw_open_watch();
		else
			sweep->view.fd = raw_open();
		scene_stage(&sweep->view, call, sweep->nr);
	} else {
		scene_stage(sweep->scene, call, sweep->nr);
	}

	switch (sweep->nr) {
	case RDMAREG_IOC_ACCEPT:
		call->accept.queue = small;
		break;
	case RDMAREG_IOC_CONNECT:
		call->connect.queue = small;
		break;
	case RDMAREG_IOC_DGRAM_CREATE:
		call->dgram.queue = small;
		break;
	case RDMAREG_IOC_ADDRESS_CREATE:
	case RDMAREG_IOC_ADDRESS_RESOLVE:
	case RDMAREG_IOC_ADDRESS_REPLY:
		/* The scene's domain has the answer in its cache. */
		call->hdr.handle = raw_domain(sweep->scene->fd);
		break;
	case RDMAREG_IOC_REGION_CREATE_BATCH:
		for (int i = 1; i < BATCH; i++)
			memcpy(call->data.bytes + i * sizeof(call->data.item),
			       &call->data.item, sizeof(call->data.item));
		call->batch.elements.count = BATCH;
		break;
	}
	if (sweep->vary)
		sweep->vary(sweep);
}

static void with_own_pin_and_deadline(struct sweep *sweep)
{
	sweep->call.region.access |= RDMAREG_ACCESS_MW_BIND;
	sweep->call.region.deadline_ms = HOUR_MS;
}

static void by_ip(struct sweep *sweep)
{
	union ip_address ip = rig_ip(AF_INET, 0);

	memcpy(&sweep->call.domain.ip, &ip, sizeof(ip));
}

static unsigned int requests(const struct scene *scene)
{
	struct call call;

	call_init(&call, RDMAREG_IOC_QUERY_ENDPOINT, scene->listener);
	call_must(scene->fd, &call);
	return call.data.endpoint.pending;
}

/* With no memory, an accept may have dropped the request without a word. */
static void stop_connector(struct scene *scene)
{
	if (!scene->peer.connecting)
		return;
	if (!eventually(!pthread_tryjoin_np(scene->peer.connector, NULL) ||
			pthread_kill(scene->peer.connector, SIGUSR1)) ||
	    !eventually(!requests(scene)))
		fatal("the peer does not stop connecting");
	scene->peer.connecting = false;
}

static void destroy_after(int fd, uint32_t kept)
{
	for (uint32_t i = 1; i <= STAGED_HANDLES; i++)
		bare_call(fd, RDMAREG_IOC_DESTROY, kept + i);
}

/* The peer's handle for a conn appears some time after ours. */
static bool peer_is_tidy(struct scene *scene, const struct flaky_census *want)
{
	destroy_after(scene->peer.fd, PEER_HANDLES);
	return census_is(want);
}

static bool tidy(struct sweep *sweep, const struct flaky_census *want)
{
	struct scene *scene = sweep->scene;

	if (sweep->view.fd != scene->fd)
		close(sweep->view.fd);
	if (sweep->view.watch_fd != scene->watch_fd)
		close(sweep->view.watch_fd);
	stop_connector(scene);
	destroy_after(scene->fd, SCENE_HANDLES);
	return eventually(peer_is_tidy(scene, want)) || census_returns_to(want);
}

static bool key_moves_bytes(struct scene *scene, uint32_t region, size_t offset)
{
	struct call call;

	scene_stage(scene, &call, RDMAREG_IOC_SUBMIT);
	call.data.op.region = region;
	call.data.op.length = PROBE;
	if (!call_works(scene->fd, &call))
		return false;

	call_init(&call, RDMAREG_IOC_REAP, scene->conn);
	call.reap.min = 1;
	call.reap.timeout_ms = TIMEOUT_MS;
	return call_works(scene->fd, &call) &&
	       bytes_match(scene->peer.memory, scene->memory + offset, PROBE);
}

static bool did_its_job(struct sweep *sweep)
{
	struct call *call = &sweep->call;

	if (!scene_shows_effect(&sweep->view, call))
		return false;
	switch (sweep->nr) {
	case RDMAREG_IOC_REGION_CREATE:
		return key_moves_bytes(sweep->scene, call->region.out_handle,
				       0);
	case RDMAREG_IOC_WINDOW_CREATE:
		return key_moves_bytes(sweep->scene, call->region.out_handle,
				       call->region.addr);
	case RDMAREG_IOC_ARENA_REGION:
		return key_moves_bytes(sweep->scene, call->cut.out_handle,
				       call->cut.offset);
	case RDMAREG_IOC_REGION_CREATE_BATCH:
		return key_moves_bytes(sweep->scene, call->data.item.out_handle,
				       0);
	default:
		return true;
	}
}

static bool names_the_fault(struct sweep *sweep, unsigned int nth, int ret)
{
	const struct call *call = &sweep->call;

	if (fails_verbs(sweep->mode))
		return call_gave(call, ret, EIO, RDMAREG_CAUSE_DEVICE_FAILED);
	/* The first copy is what tells where the cause is to go. */
	if (nth == 1)
		return call_gave(call, ret, EFAULT, RDMAREG_CAUSE_NONE);
	if (ret == -EFAULT)
		return call_gave(call, ret, EFAULT, RDMAREG_CAUSE_BAD_POINTER);
	return call_gave(call, ret, ENOMEM, RDMAREG_CAUSE_NO_MEMORY);
}

/* Without what may outlast a failure: a counter, and idle addresses. */
static void snapshot_take(const struct scene *scene, struct snapshot *snapshot)
{
	int kept = 0;

	scene_snapshot(scene, snapshot);
	for (int i = 0; i < SNAPSHOT_ENTRIES; i++) {
		struct rdmareg_entry entry = snapshot->entries[i];

		memset(&snapshot->entries[i], 0, sizeof(entry));
		if (entry.type == RDMAREG_TYPE_DOMAIN)
			entry.info.domain.registrations = 0;
		if (entry.type != RDMAREG_TYPE_ADDRESS ||
		    entry.info.address.holders)
			snapshot->entries[kept++] = entry;
	}
	/* A peer may have seen an accept that then failed. */
	snapshot->requests = 0;
}

static bool is_unchanged(const struct scene *scene,
			 const struct snapshot *before)
{
	struct snapshot now;

	snapshot_take(scene, &now);
	return bytes_match(&now, before, sizeof(now)) ||
	       complain("the failed call had an effect");
}

/* The struct became unwritable during a call that cannot be undone. */
static bool lost_its_answer(struct sweep *sweep)
{
	const struct call *call = &sweep->call;

	if (call->err.cause != RDMAREG_CAUSE_BAD_POINTER ||
	    call->err.value != (uintptr_t)&call->hdr ||
	    ++sweep->struct_copies != LAST_COPY)
		return false;
	return sweep->nr == RDMAREG_IOC_REAP ||
	       sweep->nr == RDMAREG_IOC_RECEIVE ||
	       sweep->nr == RDMAREG_IOC_WATCH_EVENTS;
}

/* A post that is refused ends the conn, and shows in its completion. */
static bool ends_the_scene(const struct sweep *sweep)
{
	return fails_verbs(sweep->mode) && (sweep->nr == RDMAREG_IOC_SUBMIT ||
					    sweep->nr == RDMAREG_IOC_RECEIVE);
}

/* Sets @struck if the call got as far as its nth step. */
static bool survives(struct sweep *sweep, unsigned int nth,
		     const struct flaky_census *census, bool *struck)
{
	struct snapshot before;
	struct call good;
	bool ok;
	int ret;

	stage(sweep);
	good = sweep->call;
	snapshot_take(sweep->scene, &before);

	arm(sweep->mode, nth);
	ret = call_make(scene_fd(&sweep->view, sweep->nr), &sweep->call);
	*struck = disarm();
	sweep->faults += *struck;
	if (!ret)
		return did_its_job(sweep) & tidy(sweep, census);

	sweep->failures++;
	ok = *struck || complain("it failed with no fault");
	ok &= names_the_fault(sweep, nth, ret);
	if (lost_its_answer(sweep))
		return ok & tidy(sweep, census);
	ok &= is_unchanged(sweep->scene, &before);

	sweep->call = good;
	if (sweep->nr == RDMAREG_IOC_ACCEPT && !requests(sweep->scene)) {
		ok &= tidy(sweep, census);
		stage(sweep);
	}
	ok &= call_works(scene_fd(&sweep->view, sweep->nr), &sweep->call) &&
	      did_its_job(sweep);
	return ok & tidy(sweep, census);
}

/* Each QP has a CQ, and so has the accept in which the peer waits. */
static bool peer_waits(void)
{
	struct flaky_census census = census_take();

	return census.cqs == census.qps + 1;
}

static bool fails_cleanly(struct sweep *sweep,
			  const struct flaky_census *census)
{
	const char *name = ioctl_spec(sweep->nr)->name;
	bool struck = !ends_the_scene(sweep), ok = true;

	for (unsigned int nth = 1; struck; nth++)
		if (!survives(sweep, nth, census, &struck))
			ok = complain("that was step %u of %s", nth, name);
	if (!fails_verbs(sweep->mode) && !sweep->failures)
		return complain("no fault was injected into %s", name);
	return ok;
}

FIXTURE(sweep) {
	struct scene scene;
	struct flaky_census census;
};

FIXTURE_VARIANT(sweep) {
	enum flaky_mode mode;
};

FIXTURE_VARIANT_ADD(sweep, one_allocation) {
	FLAKY_ONE_ALLOCATION
};

FIXTURE_VARIANT_ADD(sweep, no_memory) {
	FLAKY_NO_MEMORY
};

FIXTURE_VARIANT_ADD(sweep, one_verb) {
	FLAKY_ONE_VERB
};

FIXTURE_VARIANT_ADD(sweep, no_verbs) {
	FLAKY_NO_VERBS
};

FIXTURE_SETUP(sweep)
{
	static const unsigned int first_uses[] = {
		RDMAREG_IOC_WINDOW_CREATE,
		RDMAREG_IOC_ATTACH,
	};

	if (!fails_verbs(variant->mode) && !allocations_can_fail())
		SKIP(return, NO_INJECTION);
	rig_publish(true);
	open_scene(&self->scene);

	/* A domain keeps the state that it allocates for its first fast registration. */
	for (size_t i = 0; i < ARRAY_SIZE(first_uses); i++) {
		struct sweep sweep = { &self->scene, .nr = first_uses[i] };

		stage(&sweep);
		call_must(self->scene.fd, &sweep.call);
		destroy_after(self->scene.fd, SCENE_HANDLES);
	}
	ASSERT_TRUE(eventually(peer_waits()));
	self->census = census_take();
}

FIXTURE_TEARDOWN(sweep)
{
	scene_close(&self->scene);
	rig_publish(false);
}

TEST_F_TIMEOUT(sweep, every_ioctl_fails_cleanly, LIMIT_S)
{
	struct sweep sweeps[IOCTL_COUNT + 2] = {
		[IOCTL_COUNT] = { .nr = RDMAREG_IOC_REGION_CREATE,
				  .vary = with_own_pin_and_deadline },
		{ .nr = RDMAREG_IOC_DOMAIN_CREATE, .vary = by_ip },
	};
	unsigned int faults = 0, failures = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sweeps); i++) {
		struct sweep *sweep = &sweeps[i];

		sweep->scene = &self->scene;
		sweep->mode = variant->mode;
		if (i < IOCTL_COUNT)
			sweep->nr = ioctl_specs[i].nr;
		EXPECT_TRUE(fails_cleanly(sweep, &self->census));
		faults += sweep->faults;
		failures += sweep->failures;
	}
	TH_LOG("%u faults, of which %u failed a call", faults, failures);
	EXPECT_GT(failures, 0);
	EXPECT_TRUE(eventually(!census_read().private_qps));
}

FIXTURE(teardown) {
	struct scene scene;
	long pinned;
};

FIXTURE_SETUP(teardown)
{
	if (!allocations_can_fail())
		SKIP(return, NO_INJECTION);
	self->pinned = pinned_pages();
	open_scene(&self->scene);
}

FIXTURE_TEARDOWN(teardown)
{
	scene_close(&self->scene);
	rig_publish(false);
	EXPECT_TRUE(census_returns_to(&(struct flaky_census){}));
	EXPECT_TRUE(pins_return_to(self->pinned));
}

/* Ends a time without memory, and makes sure that it was one. */
static bool was_starved(void)
{
	int ret = open("/dev/null", O_RDONLY | O_CLOEXEC), errnum = errno;

	disarm();
	return (ret < 0 && errnum == ENOMEM) || complain("there was memory");
}

static bool works_starved(int fd, struct call *call)
{
	int ret;

	arm(FLAKY_NO_MEMORY, 0);
	ret = call_make(fd, call);
	return was_starved() && call_gave(call, ret, 0, RDMAREG_CAUSE_NONE);
}

static uint32_t make(struct scene *scene, unsigned int nr)
{
	struct call call;

	scene_stage(scene, &call, nr);
	return call_must(scene_fd(scene, nr), &call);
}

/* Adds what a scene lacks, but for a span, and gives the last handle. */
static uint32_t fill_scene(struct scene *scene)
{
	make(scene, RDMAREG_IOC_WATCH);
	make(scene, RDMAREG_IOC_DEADLINE);
	make(scene, RDMAREG_IOC_ACCEPT);
	return make(scene, RDMAREG_IOC_WINDOW_CREATE);
}

TEST_F_TIMEOUT(teardown, ioctls_need_no_memory, LIMIT_S)
{
	static const unsigned int enders[] = {
		RDMAREG_IOC_DESTROY,
		RDMAREG_IOC_REVOKE,
		RDMAREG_IOC_SHUTDOWN,
		RDMAREG_IOC_REGION_DESTROY_BATCH,
	};
	struct scene *scene = &self->scene;
	const uint32_t endpoints[] = { scene->conn, scene->listener };
	struct call call;
	uint32_t last;

	for (size_t i = 0; i < ARRAY_SIZE(enders); i++) {
		scene_stage(scene, &call, enders[i]);
		EXPECT_TRUE(works_starved(scene->fd, &call) &&
			    scene_shows_effect(scene, &call));
	}

	rig_publish(true);
	fill_scene(scene);
	last = make(scene, RDMAREG_IOC_ATTACH);
	for (size_t i = 0; i < ARRAY_SIZE(endpoints); i++) {
		call_init(&call, RDMAREG_IOC_SHUTDOWN, endpoints[i]);
		EXPECT_TRUE(works_starved(scene->fd, &call) &&
			    scene_shows_effect(scene, &call));
	}
	call_init(&call, RDMAREG_IOC_REVOKE, scene->domain);
	EXPECT_TRUE(works_starved(scene->fd, &call));
	/* The peer's region and the span. */
	EXPECT_EQ(2 * PAGE, vm_pin());

	for (uint32_t handle = 1; handle <= last; handle++) {
		call_init(&call, RDMAREG_IOC_DESTROY, handle);
		EXPECT_TRUE(works_starved(scene->fd, &call));
	}
	EXPECT_EQ(PAGE, vm_pin());
}

TEST_F_TIMEOUT(teardown, ending_arenas_needs_no_memory, LIMIT_S)
{
	struct scene *scene = &self->scene;
	size_t pinned = vm_pin();
	struct call cut, call;

	scene_stage(scene, &cut, RDMAREG_IOC_ARENA_REGION);
	call_must(scene->fd, &cut);
	call_init(&call, RDMAREG_IOC_REVOKE, cut.cut.arena);
	EXPECT_TRUE(works_starved(scene->fd, &call));
	EXPECT_EQ(pinned, vm_pin());

	cut.cut.arena = make(scene, RDMAREG_IOC_ARENA_IMPORT);
	call_must(scene->fd, &cut);
	for (uint32_t i = SCENE_HANDLES + 1; i <= cut.cut.out_handle; i++) {
		call_init(&call, RDMAREG_IOC_DESTROY, i);
		EXPECT_TRUE(works_starved(scene->fd, &call));
	}
	EXPECT_EQ(0, arena_totals().arenas);
}

TEST_F_TIMEOUT(teardown, closing_needs_no_memory, LIMIT_S)
{
	struct scene *scene = &self->scene;

	rig_publish(true);
	fill_scene(scene);
	make(scene, RDMAREG_IOC_ATTACH);
	make(scene, RDMAREG_IOC_ARENA_REGION);
	make(scene, RDMAREG_IOC_ATTACH_ARENA);

	arm(FLAKY_NO_MEMORY, 0);
	close(scene->fd);
	close(scene->watch_fd);
	EXPECT_TRUE(was_starved());
	scene->fd = -1;
	scene->watch_fd = -1;
	EXPECT_EQ(PAGE, vm_pin());
}

TEST_F_TIMEOUT(teardown, removing_the_device_needs_no_memory, LIMIT_S)
{
	struct scene *scene = &self->scene;
	uint32_t window = fill_scene(scene);

	make(scene, RDMAREG_IOC_ARENA_REGION);
	arm(FLAKY_REMOVAL, 0);
	EXPECT_TRUE(rig_run("rig-unplug"));
	EXPECT_TRUE(disarm());
	/* The arena's. */
	EXPECT_EQ(PAGE, vm_pin());
	EXPECT_TRUE(census_is(&(struct flaky_census){}));
	EXPECT_EQ(-ENODEV, bare_call(scene->fd, RDMAREG_IOC_REVOKE, window));
	EXPECT_TRUE(rig_run("rig-replug"));
}

TEST(opening_fails_cleanly)
{
	unsigned int failures = 0;
	bool struck = true;

	if (!allocations_can_fail())
		SKIP(return, NO_INJECTION);
	ASSERT_EQ(0, mlockall(MCL_CURRENT));
	for (unsigned int nth = 1; struck; nth++) {
		int fd, errnum;

		arm(FLAKY_NO_MEMORY, nth);
		fd = open(RDMAREG_DEVICE_PATH, O_RDWR | O_CLOEXEC);
		errnum = errno;
		struck = disarm();
		if (fd < 0) {
			failures++;
			EXPECT_TRUE(errnum == ENOMEM || errnum == EFAULT);
			fd = raw_open();
		}
		raw_domain(fd);
		close(fd);
	}
	EXPECT_GT(failures, 0);
}

static pid_t loader;

/* Each test's process inherits this handler. */
static void stop_injection(void)
{
	if (getpid() != loader)
		return;
	close(control);
	if (!rig_run(INJECTION " off"))
		_exit(KSFT_FAIL);
}

int main(int argc, char **argv)
{
	char module[PATH_MAX];

	snprintf(module, sizeof(module), "%s/rdmareg_flaky.ko",
		 rig_env("RDMAREG_MODULE_DIR"));
	if (access(module, F_OK)) {
		ksft_set_plan(1);
		ksft_test_result_skip("this kernel has no fault injection\n");
		return KSFT_SKIP;
	}
	if (!rig_run(INJECTION " on"))
		ksft_exit_fail_msg("cannot set up fault injection\n");
	loader = getpid();
	atexit(stop_injection);

	control = open(FLAKY_PATH, O_RDONLY | O_CLOEXEC);
	if (control < 0)
		fatal("cannot open %s", FLAKY_PATH);
	return test_harness_run(argc, argv);
}
