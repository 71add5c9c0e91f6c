// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Pin counts, privileges and children. */
#include <errno.h>
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rdmareg.h>

#include "check.h"
#include "process.h"
#include "rig.h"

long read_counter(const char *path, const char *name)
{
	FILE *file = fopen(path, "re");
	char line[256];

	while (file && fgets(line, sizeof(line), file)) {
		if (strncmp(line, name, strlen(name)))
			continue;
		fclose(file);
		return strtol(line + strlen(name), NULL, 10);
	}
	fatal("cannot read %s from %s", name, path);
}

size_t vm_pin(void)
{
	return read_counter("/proc/self/status", "VmPin:") * 1024;
}

long pinned_pages(void)
{
	rig_write("/proc/sys/vm/stat_refresh", "1");
	return read_counter("/proc/vmstat", "nr_foll_pin_acquired") -
	       read_counter("/proc/vmstat", "nr_foll_pin_released");
}

bool pins_return_to(long pages)
{
	return eventually(pinned_pages() == pages) ||
	       complain("%ld pages are pinned, not %ld", pinned_pages(), pages);
}

void limit_memlock(size_t bytes)
{
	struct rlimit limit;

	getrlimit(RLIMIT_MEMLOCK, &limit);
	limit.rlim_cur = bytes;
	if (limit.rlim_max < bytes)
		limit.rlim_max = bytes;
	if (setrlimit(RLIMIT_MEMLOCK, &limit))
		fatal("cannot set RLIMIT_MEMLOCK to %zu", bytes);
}

void become_user(uid_t uid, size_t memlock)
{
	rig_device();
	limit_memlock(memlock);
	if (chmod(RDMAREG_DEVICE_PATH, 0666) && errno != ENOENT)
		fatal("cannot open up %s", RDMAREG_DEVICE_PATH);
	if (setgroups(0, NULL) || setgid(uid) || setuid(uid))
		fatal("cannot become user %u", uid);
	/* Changing the user gave /proc/self to root. */
	prctl(PR_SET_DUMPABLE, 1);
}

pid_t fork_or_die(void)
{
	pid_t pid = fork();

	if (pid < 0)
		fatal("cannot fork");
	return pid;
}

bool child_succeeded(pid_t pid)
{
	int status;

	if (waitpid(pid, &status, 0) != pid)
		fatal("cannot wait for process %d", pid);
	return !status ||
	       complain("the child ended with wait status %#x", status);
}
