// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What holds a region, and what a descriptor holds: "holders" and fdinfo. */
#include <inttypes.h>

#include "lib/fixtures.h"
#include "lib/listing.h"
#include "lib/raw.h"
#include "lib/scene.h"

/* One more than the peer has room for, so that the last one waits. */
#define SENDS 17

FIXTURE(holders) {
	struct scene scene;
	uint32_t domain, region; /* the scene's, as listings number them */
};

FIXTURE_SETUP(holders)
{
	const struct rdmareg_entry *region;

	scene_open(&self->scene);
	region = listing_region_at(listing_take(), self->scene.memory);
	ASSERT_NE(NULL, region);
	self->domain = region->domain;
	self->region = region->id;
}

FIXTURE_TEARDOWN(holders)
{
	scene_close(&self->scene);
}

/* What "rdmareg holders" says of a region, as jq's @filter picks from it. */
static bool command_says(uint32_t domain, uint32_t region, const char *filter,
			 const char *expected)
{
	return rig_run(
		"said=$(rdmareg holders %u.%u --json | jq -c '.domains[0] | %s'); [ \"$said\" = '%s' ] || { echo \"# $said\"; false; }",
		domain, region, filter, expected);
}

static const char *info_of(int fd)
{
	static char text[2 * PAGE];
	char path[64];
	FILE *file;

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);
	file = fopen(path, "re");
	if (!file)
		fatal("cannot open %s", path);
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	fclose(file);
	return text;
}

static uint64_t field(int fd, const char *name)
{
	const char *line;
	char key[64];

	snprintf(key, sizeof(key), "\nrdmareg-%s:\t", name);
	line = strstr(info_of(fd), key);
	if (!line)
		fatal("fdinfo has no %s", name);
	return strtoull(line + strlen(key), NULL, 10);
}

static void act(int fd, unsigned int nr, uint32_t handle)
{
	struct call call;

	call_init(&call, nr, handle);
	call_must(fd, &call);
}

static void submit(struct scene *scene, struct rdmareg_ioc_op op)
{
	struct call call;

	call_init(&call, RDMAREG_IOC_SUBMIT, scene->conn);
	call.data.op = op;
	call_must(scene->fd, &call);
}

static int holders_of(uint32_t domain, uint32_t region,
		      struct rdmareg_holder *last)
{
	struct rdmareg_holder *all;
	int count = rdmareg_list_holders(domain, &all, sizeof(*all)), found = 0;

	if (count < 0)
		fatal("%s", rdmareg_last_error());
	for (int i = 0; i < count; i++) {
		if (region && all[i].region != region)
			continue;
		*last = all[i];
		found++;
	}
	free(all);
	return found;
}

TEST_F(holders, operations_and_windows_keep_a_region_that_has_no_handle)
{
	struct scene *scene = &self->scene;
	struct rdmareg_ioc_op write = scene_op(scene, RDMAREG_OP_WRITE, false);
	struct rdmareg_holder last;
	uint32_t other, other_id, parent_id;
	char expected[256];
	struct call call;

	other = raw_region(scene->fd, scene->domain, scene->memory + 8, 8);
	other_id = listing_region_at(listing_take(), scene->memory + 8)->id;
	scene_stage(scene, &call, RDMAREG_IOC_WINDOW_CREATE);
	call_must(scene->fd, &call);
	write.region = call.hdr.handle;
	parent_id = other_id + 1;
	for (int i = 0; i < SENDS; i++)
		submit(scene, scene_op(scene, RDMAREG_OP_SEND, false));
	submit(scene, write);
	submit(scene, write);
	write.region = other;
	write.length = 8;
	submit(scene, write);

	snprintf(expected, sizeof(expected),
		 "[[\"handle\",1,%u,%d],[\"window\",1,null,null],[\"operations\",2,null,null]]",
		 call.hdr.handle, getpid());
	EXPECT_TRUE(command_says(
		self->domain, parent_id,
		".regions[].held_by | map([.type, .count, .handle, .pid])",
		expected));

	act(scene->fd, RDMAREG_IOC_DESTROY, other);
	ASSERT_EQ(1, holders_of(self->domain, other_id, &last));
	EXPECT_EQ(RDMAREG_HOLDER_OPERATIONS, last.type);
	EXPECT_EQ(1, last.count);

	act(scene->fd, RDMAREG_IOC_DESTROY, call.hdr.handle);
	act(scene->fd, RDMAREG_IOC_SHUTDOWN, scene->conn);
	EXPECT_EQ(0, holders_of(self->domain, other_id, &last));
	ASSERT_EQ(1, holders_of(self->domain, parent_id, &last));
	EXPECT_EQ(RDMAREG_HOLDER_WINDOW, last.type);
	EXPECT_EQ(parent_id + 1, last.id);
}

TEST_F(holders, a_child_that_inherited_the_descriptor_is_named)
{
	pid_t child = fork_or_die();
	char expected[64];

	if (!child) {
		pause();
		_exit(0);
	}
	snprintf(expected, sizeof(expected), "[[%d,%d],[%d,%d]]",
		 getpid() < child ? getpid() : child, self->scene.fd,
		 getpid() < child ? child : getpid(), self->scene.fd);
	EXPECT_TRUE(command_says(self->domain, self->region,
				 ".descriptors | map([.pid, .fd])", expected));
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

TEST_F(holders, a_long_list_is_whole_and_only_for_its_user)
{
	struct rdmareg_holder last;
	int before = holders_of(self->domain, 0, &last);
	pid_t child;

	for (int i = 0; i < 300; i++)
		raw_region(self->scene.fd, self->scene.domain,
			   self->scene.memory, 1);
	EXPECT_EQ(before + 300, holders_of(self->domain, 0, &last));
	EXPECT_EQ(0, holders_of(UINT32_MAX, 0, &last));

	child = fork_or_die();
	if (!child) {
		become_user(TEST_UID, MIB);
		_exit(!!holders_of(self->domain, 0, &last));
	}
	EXPECT_TRUE(child_succeeded(child));
}

TEST(a_span_holds_its_keys_and_pins_for_its_descriptor)
{
	uint8_t *buf = buffer_new(2 * PAGE, 1);
	const struct rdmareg_entry *span = NULL;
	struct rdmareg_holder last;
	struct listing listing;
	int fd = raw_open();
	struct call call;

	rig_publish(true);
	call_init(&call, RDMAREG_IOC_ATTACH, 0);
	strcpy(call.attach.name, TEST_ATTACH_POINT);
	call.attach.addr = (uintptr_t)buf + 1;
	call.attach.length = PAGE;
	call_must(fd, &call);
	listing = listing_take();
	for (int i = 0; i < listing.count; i++)
		if (listing.entries[i].type == RDMAREG_TYPE_SPAN)
			span = &listing.entries[i];
	ASSERT_NE(NULL, span);
	EXPECT_EQ(1, holders_of(span->domain, 0, &last));
	EXPECT_EQ(RDMAREG_HOLDER_SPAN, last.type);
	EXPECT_EQ(span->id, last.id);
	EXPECT_EQ(1, field(fd, "spans"));
	EXPECT_EQ(2 * PAGE, field(fd, "pinned"));
	rig_publish(false);
	EXPECT_EQ(0, field(fd, "pinned"));
	close(fd);
}

TEST_F(holders, fdinfo_counts_handles_pins_and_charges)
{
	struct scene *scene = &self->scene;
	uint8_t *buf = buffer_new(3 * PAGE, 1);
	uint64_t charged, pinned;
	int fd = scene->fd;
	struct call call;
	uint32_t region;
	char line[128];

	snprintf(line, sizeof(line), "\nrdmareg-domain:\t%" PRIu32 " %s\n",
		 self->domain, rig_device());
	EXPECT_NE(NULL, strstr(info_of(fd), line));
	EXPECT_EQ(1, field(fd, "domains"));
	EXPECT_EQ(1, field(fd, "regions"));
	EXPECT_EQ(1, field(fd, "addresses"));
	EXPECT_EQ(1, field(fd, "listeners"));
	EXPECT_EQ(1, field(fd, "conns"));
	EXPECT_EQ(1, field(fd, "dgrams"));

	scene_stage(scene, &call, RDMAREG_IOC_WATCH);
	call_must(scene->watch_fd, &call);
	EXPECT_EQ(call.watch.slot + 1, field(scene->watch_fd, "watch-slots"));
	EXPECT_EQ(1, field(scene->watch_fd, "watches"));
	buffer_free((void *)(uintptr_t)call.watch.addr, PAGE);
	EXPECT_EQ(0, field(scene->watch_fd, "watches"));

	/* A window pins nothing more. */
	scene_stage(scene, &call, RDMAREG_IOC_WINDOW_CREATE);
	charged = field(fd, "charged");
	pinned = field(fd, "pinned");
	region = raw_region(fd, scene->domain, buf + 1, 2 * PAGE);
	call_must(fd, &call);
	EXPECT_EQ(4, field(fd, "regions"));
	EXPECT_LT(charged, field(fd, "charged"));
	EXPECT_EQ(pinned + 3 * PAGE, field(fd, "pinned"));
	/* The two descriptors have all that this process has. */
	EXPECT_EQ(vm_pin(),
		  field(fd, "pinned") + field(scene->peer.fd, "pinned"));
	act(fd, RDMAREG_IOC_REVOKE, region);
	EXPECT_EQ(pinned, field(fd, "pinned"));
}

TEST(a_lone_descriptor_has_all_of_its_users_charge)
{
	struct call call;
	uint32_t domain;
	int fd;

	become_user(TEST_UID, MIB);
	fd = raw_open();
	domain = raw_domain(fd);
	raw_region(fd, domain, buffer_new(PAGE, 1), PAGE);
	call_init(&call, RDMAREG_IOC_DGRAM_CREATE, domain);
	call_must(fd, &call);
	call_init(&call, RDMAREG_IOC_LISTEN, 0);
	call.listen.local.family = AF_INET;
	call_must(fd, &call);
	EXPECT_LT(64 * KIB, field(fd, "charged"));
	EXPECT_EQ(field(fd, "user-charged"), field(fd, "charged"));
	EXPECT_LT(field(fd, "charged"), field(fd, "user-limit"));
	close(fd);
}

TEST(fdinfo_names_16_domains_and_counts_all)
{
	int fd = raw_open(), lines = 0;

	for (int i = 0; i < 20; i++)
		raw_domain(fd);
	for (const char *at = info_of(fd); (at = strstr(at, "-domain:")); at++)
		lines++;
	EXPECT_EQ(16, lines);
	EXPECT_EQ(20, field(fd, "domains"));
	close(fd);
}

TEST_HARNESS_MAIN
