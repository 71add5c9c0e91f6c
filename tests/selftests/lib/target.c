// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The kernel's own NVMe-oF target, and the devices behind it. */
#include <fcntl.h>
#include <linux/fs.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "check.h"
#include "disk.h"
#include "rig.h"
#include "target.h"

static void target_stop(void)
{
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

void target_use_loop(void)
{
	if (!rig_run("rig-scratch-fs " TARGET_SCRATCH
		     " 16M && truncate -s 4M " TARGET_IMAGE
		     " && losetup " TARGET_LOOP " " TARGET_IMAGE
		     " && rig-nvmet serve " TARGET_LOOP))
		fatal("cannot serve a loop device");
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
	if (!access(TARGET_IMAGE, F_OK)) {
		/* This fails unless a test ended while the target was stalled. */
		freeze(false);
		if (!rig_run("rig-nvmet serve " TARGET_RAM
			     " && losetup -d " TARGET_LOOP
			     " && umount -l " TARGET_SCRATCH))
			fatal("cannot remove the loop device");
	}
	if (!rig_run("[ -e /sys/class/infiniband/%s ] || rig-replug; rig-nvmet up",
		     rig_device()))
		fatal("cannot bring the target back");
}
