// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* NVMe-oF controllers, through /dev/nvme-fabrics and sysfs. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "check.h"
#include "controller.h"
#include "rig.h"
#include "target.h"

#define CONTROLLER "/sys/class/nvme/nvme"
#define HOST_ID "8f0c1a52-6d0e-4b6b-9a43-0d7c5e1f2a01"
#define DEFAULT_ADMIN_TIMEOUT 60

/* The line is empty if the file has gone, and valid until the next call. */
static const char *read_line(const char *dir, const char *name)
{
	static __thread char line[256];
	char path[PATH_MAX];
	ssize_t length = 0;
	int fd;

	snprintf(path, sizeof(path), "%s/%s", dir, name);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0) {
		length = read(fd, line, sizeof(line) - 1);
		close(fd);
	}
	line[length > 0 ? length : 0] = '\0';
	return line;
}

static bool trigger(const char *dir, const char *name)
{
	char path[PATH_MAX];
	bool done;
	int fd;

	snprintf(path, sizeof(path), "%s/%s", dir, name);
	fd = open(path, O_WRONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	done = write(fd, "1", 1) == 1;
	close(fd);
	return done;
}

static const char *directory(int controller)
{
	static __thread char dir[48];

	snprintf(dir, sizeof(dir), CONTROLLER "%d", controller);
	return dir;
}

int controller_connect(const char *options)
{
	int fd = open("/dev/nvme-fabrics", O_RDWR | O_CLOEXEC);
	char text[1024];
	int length, ret;

	if (fd < 0)
		fatal("cannot open /dev/nvme-fabrics");
	/* An emulated guest on a busy host would miss the default keep-alive. */
	length = snprintf(
		text, sizeof(text),
		"transport=rdma,traddr=%s,trsvcid=4420,nqn=%s,hostid=%s,hostnqn=%s%s,%s,%s",
		rig_env("RDMAREG_TEST_IP"), TARGET_NQN, HOST_ID,
		"nqn.2014-08.org.nvmexpress:uuid:", HOST_ID,
		"keep_alive_tmo=600,reconnect_delay=1,queue_size=16", options);
	if (write(fd, text, length) < 0) {
		ret = -errno;
	} else {
		memset(text, 0, sizeof(text));
		if (read(fd, text, sizeof(text) - 1) < 0 ||
		    sscanf(text, "instance=%d", &ret) != 1)
			fatal("cannot learn the controller's instance");
	}
	close(fd);
	return ret;
}

/* Returns whether there was none left to delete. */
static bool delete_remaining(void)
{
	glob_t found;

	if (glob(CONTROLLER "*", 0, NULL, &found))
		return true;
	for (size_t i = 0; i < found.gl_pathc; i++)
		trigger(found.gl_pathv[i], "delete_controller");
	globfree(&found);
	return false;
}

bool controllers_delete(void)
{
	return eventually(delete_remaining()) ||
	       complain("a controller cannot be deleted");
}

bool controller_exists(int controller)
{
	return !access(directory(controller), F_OK);
}

bool controller_is_live(int controller)
{
	return !strcmp(read_line(directory(controller), "state"), "live\n");
}

bool controller_reset(int controller)
{
	return trigger(directory(controller), "reset_controller") ||
	       complain("nvme%d did not come back from a reset", controller);
}

void controller_rescan(int controller)
{
	trigger(directory(controller), "rescan_controller");
}

/* The path nvme0c1n2 belongs to the disk nvme0n2. */
static void describe(const char *dir, struct nvme_disk *ns)
{
	const char *name = strrchr(dir, '/') + 1;

	snprintf(ns->name, sizeof(ns->name), "nvme%d%s", atoi(name + 4),
		 strrchr(name, 'n'));
	snprintf(ns->device, sizeof(ns->device), "/dev/%s", ns->name);
	snprintf(ns->path, sizeof(ns->path), "%s", dir);
}

/* Opening a disk waits for a partition scan that has begun. */
static bool is_scanned(const struct nvme_disk *ns)
{
	int fd;

	if (!atol(read_line(ns->path, "stat")))
		return false;
	fd = open(ns->device, O_RDONLY | O_CLOEXEC);
	return fd >= 0 && !close(fd);
}

bool controller_has(int controller, unsigned int nsid, struct nvme_disk *ns)
{
	char pattern[PATH_MAX];
	bool has = false;
	glob_t found;

	snprintf(pattern, sizeof(pattern), "%s/nvme*n*", directory(controller));
	if (glob(pattern, 0, NULL, &found))
		return false;
	for (size_t i = 0; !has && i < found.gl_pathc; i++) {
		if (atol(read_line(found.gl_pathv[i], "nsid")) != (long)nsid)
			continue;
		describe(found.gl_pathv[i], ns);
		has = is_scanned(ns);
	}
	globfree(&found);
	return has;
}

void controller_set_admin_timeout(int seconds)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", seconds ?: DEFAULT_ADMIN_TIMEOUT);
	rig_write("/sys/module/nvme_core/parameters/admin_timeout", text);
}
