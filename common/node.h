/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Explains why a module's device node cannot be opened, for the libraries and
 * the command. A container shares the host's modules but not its /dev, so a
 * missing node does not prove that the module is missing. Each piece of advice
 * must be right both on a host and in a container.
 */
#ifndef RDMAREG_COMMON_NODE_H
#define RDMAREG_COMMON_NODE_H

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

struct rdmareg_node {
	const char *path; /* "/dev/" and the name of the misc device */
	const char *module;
	const char *module_in_sysfs;
};

#define RDMAREG_NODE(path, module)                  \
	{                                           \
		path, module, "/sys/module/" module \
	}

/* The device's minor number, or -1 if /proc does not list the device. */
static inline int rdmareg_node_minor(const struct rdmareg_node *node)
{
	FILE *list = fopen("/proc/misc", "re");
	int minor, found = -1;
	char name[64];

	if (!list)
		return -1;
	/* NOLINTNEXTLINE(cert-err34-c): the kernel writes these numbers. */
	while (found < 0 && fscanf(list, "%d %63[^\n]", &minor, name) == 2)
		if (!strcmp(name, node->path + strlen("/dev/")))
			found = minor;
	fclose(list);
	return found;
}

/*
 * Whether the path leads to something other than the loaded module's device.
 * The minor number is dynamic, so a container's node can be wrong after a
 * reload.
 */
static inline bool rdmareg_node_is_stale(const struct rdmareg_node *node)
{
	int number = rdmareg_node_minor(node);
	struct stat status;

	return number >= 0 && !stat(node->path, &status) &&
	       (!S_ISCHR(status.st_mode) ||
		minor(status.st_rdev) != (unsigned int)number);
}

/* Formats into a per-thread buffer, which the thread's next call overwrites. */
__attribute__((format(printf, 1, 2))) static inline const char *
rdmareg_node_format(const char *format, ...)
{
	static _Thread_local char text[256];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	return text;
}

/*
 * @err is the errno of open(), or ENODEV for a stale node. Returns the advice,
 * or NULL if there is nothing to add to that errno.
 */
static inline const char *rdmareg_node_advice(const struct rdmareg_node *node,
					      int err)
{
	bool absent = err == ENOENT || err == ENODEV || err == ENXIO;
	const char *path = node->path, *module = node->module;
	struct statvfs filesystem;

	if (!absent && err != EACCES && err != EPERM)
		return NULL;
	if (absent && rdmareg_node_minor(node) < 0 &&
	    access(node->module_in_sysfs, F_OK))
		return rdmareg_node_format(
			"the %s module is not loaded; on the host, run 'sudo modprobe %s'",
			module, module);
	if (err == ENOENT)
		return rdmareg_node_format(
			"the %s module is loaded, but %s is missing here; start the container with '--device %s'",
			module, path, path);
	if (absent || rdmareg_node_is_stale(node))
		return rdmareg_node_format(
			"%s is not the node of the %s module that is loaded now; restart the container, or make the node again",
			path, module);
	if (!statvfs(path, &filesystem) && (filesystem.f_flag & ST_NODEV))
		return rdmareg_node_format(
			"%s is on a filesystem that is mounted nodev; start the container with '--device %s'",
			path, path);
	if (err == EPERM || !faccessat(AT_FDCWD, path, R_OK | W_OK, AT_EACCESS))
		return rdmareg_node_format(
			"a device cgroup or a security policy denies %s; start the container with '--device %s', or give the service 'DeviceAllow=%s'",
			path, path, path);
	return rdmareg_node_format(
		"no permission to open %s; on the host, run 'sudo chmod 0666 %s', and restart a container that has its own copy of the node",
		path, path);
}

#endif
