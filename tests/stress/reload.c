// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The module is unloaded and loaded while a program keeps using it. */
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "../selftests/lib/disk_fixture.h"
#include "lib/census.h"
#include "lib/churn.h"
#include "lib/race.h"
#include "lib/scribe.h"

/* Connecting the disk takes longer than all else in a round. */
#define DISK_EVERY 5

/* Read once: the host's files are slow to reach. */
static void *read_module(size_t *size)
{
	char path[PATH_MAX];
	struct stat info;
	void *image;
	int fd;

	snprintf(path, sizeof(path), "%s/rdmareg.ko",
		 rig_env("RDMAREG_MODULE_DIR"));
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &info))
		fatal("cannot open %s", path);
	*size = info.st_size;
	image = buffer_reserve(*size);
	if (read(fd, image, *size) != info.st_size)
		fatal("cannot read %s", path);
	close(fd);
	return image;
}

static bool unloads(struct race_outcome *refused)
{
	if (!syscall(SYS_delete_module, "rdmareg", O_NONBLOCK))
		return true;
	if (errno != EWOULDBLOCK)
		fatal("cannot unload the module");
	refused->count++;
	return false;
}

FIXTURE(module) {
	struct census before;
};

FIXTURE_SETUP(module)
{
	race_seed(0);
	self->before = census_take();
	/* The target's come from a pool that ib_core keeps. */
	self->before.count[CENSUS_CQ] = LONG_MAX;
}

FIXTURE_TEARDOWN_PARENT(module)
{
	EXPECT_TRUE(disk_leave(self->before.count[CENSUS_PINS]));
	EXPECT_TRUE(census_returns_to(&self->before));
}

RACE_TEST(module, unloads_the_moment_that_its_last_user_leaves)
{
	struct race_outcome unload[] = {
		{ .name = "unloads were refused" },
		{ .name = "unloads worked" },
		{},
	};
	struct churn *program = churn_start(1);
	size_t size;
	void *image = read_module(&size);

	for (unsigned int i = 0; race_goes_on(unload, i, race_rounds()); i++) {
		if (i % DISK_EVERY == 0) {
			int fd;

			disk_load();
			ASSERT_EQ(0, disk_connect(SCRIBE_DISK));
			fd = direct_open(disk.device);
			ASSERT_TRUE(scribe_verifies(fd, i));
			close(fd);
			ASSERT_FALSE(unloads(&unload[0]));
			ASSERT_EQ(0, disk_unload());
		}
		/* It gets this far only by moving bytes through this module. */
		ASSERT_TRUE(churn_reach(program, CHURN_DATAGRAM));

		churn_disturb(program, true);
		ASSERT_TRUE(race_await(unloads(&unload[0])));
		unload[1].count++;
		ASSERT_TRUE(pins_return_to(self->before.count[CENSUS_PINS]));
		if (syscall(SYS_init_module, image, size, ""))
			fatal("cannot load the module");
		churn_disturb(program, false);
	}
	EXPECT_TRUE(churn_laps(program));
	EXPECT_TRUE(churn_stop(program));
	EXPECT_TRUE(race_was_met(unload));
}
