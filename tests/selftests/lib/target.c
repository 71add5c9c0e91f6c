// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The kernel's own NVMe-oF target, and the devices behind it. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "check.h"
#include "disk.h"
#include "rig.h"
#include "target.h"

#define NVMET "/sys/kernel/config/nvmet"
#define SUBSYSTEM NVMET "/subsystems/" TARGET_NQN
#define NAMESPACE SUBSYSTEM "/namespaces/%u"
#define PORT NVMET "/ports/1"
#define PORT_LINK PORT "/subsystems/" TARGET_NQN

static void target_stop(void)
{
	disk_unload();
	if (!rig_run("rig-nvmet stop"))
		fatal("cannot stop the target");
}

void target_start(void)
{
	if (!rig_run("rig-nvmet start") || atexit(target_stop))
		fatal("cannot start the target");
}

void target_wipe(size_t length)
{
	uint64_t range[] = { 0, length };
	int fd = direct_open(TARGET_RAM);

	if (ioctl(fd, BLKZEROOUT, range))
		fatal("cannot wipe %s", TARGET_RAM);
	close(fd);
}

void target_listen(bool listen)
{
	if (listen ? symlink(SUBSYSTEM, PORT_LINK) && errno != EEXIST :
		     unlink(PORT_LINK) && errno != ENOENT)
		fatal("cannot %s the target's port", listen ? "open" : "close");
}

/* This also makes a port listen again whose device was removed. */
static void reopen_port(const char *in_capsule_size)
{
	target_listen(false);
	rig_write(PORT "/param_inline_data_size", in_capsule_size);
	target_listen(true);
}

void target_refuse_in_capsule_data(void)
{
	reopen_port("0");
}

static void set_namespace(unsigned int nsid, const char *name, const char *text)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), NAMESPACE "/%s", nsid, name);
	rig_write(path, text);
}

void target_serve(unsigned int nsid, const char *device)
{
	char path[PATH_MAX], id[40];
	struct stat info;

	snprintf(path, sizeof(path), NAMESPACE, nsid);
	if (stat(device, &info) || (mkdir(path, 0755) && errno != EEXIST))
		fatal("cannot serve %s", device);
	snprintf(id, sizeof(id), "8f0c1a52-6d0e-4b6b-9a43-0000%08x",
		 (unsigned int)info.st_rdev);
	set_namespace(nsid, "enable", "0");
	set_namespace(nsid, "device_path", device);
	set_namespace(nsid, "device_uuid", id);
	set_namespace(nsid, "device_nguid", id);
	set_namespace(nsid, "enable", "1");
}

void target_withdraw(unsigned int nsid)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), NAMESPACE, nsid);
	if (rmdir(path) && errno != ENOENT)
		fatal("cannot remove %s", path);
}

void target_make_loop(void)
{
	if (!rig_run("rig-scratch-fs " TARGET_SCRATCH
		     " 16M && truncate -s 4M " TARGET_IMAGE
		     " && losetup " TARGET_LOOP " " TARGET_IMAGE))
		fatal("cannot make a loop device");
}

static int freeze(bool frozen)
{
	int fd = open(TARGET_SCRATCH, O_RDONLY | O_CLOEXEC);
	int ret;

	if (fd < 0)
		fatal("cannot open %s", TARGET_SCRATCH);
	ret = ioctl(fd, frozen ? FIFREEZE : FITHAW, 0);
	close(fd);
	return ret;
}

void target_stall(bool stall)
{
	if (freeze(stall))
		fatal("cannot %s %s", stall ? "freeze" : "thaw",
		      TARGET_SCRATCH);
}

void target_restore(void)
{
	char device[PATH_MAX];

	if (!access(TARGET_IMAGE, F_OK)) {
		/* This fails unless a test ended while the target was stalled. */
		freeze(false);
		target_withdraw(2);
		target_serve(1, TARGET_RAM);
		if (!rig_run("losetup -d " TARGET_LOOP
			     " && umount -l " TARGET_SCRATCH))
			fatal("cannot remove the loop device");
	}
	snprintf(device, sizeof(device), "/sys/class/infiniband/%s",
		 rig_device());
	if (access(device, F_OK) && !rig_run("rig-replug"))
		fatal("cannot bring the device back");
	/* The target then chooses the size, as it did at first. */
	reopen_port("-1");
}
