// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The guest's device, addresses and commands. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "check.h"
#include "rig.h"

#define PAUSE_MS 10

const char *rig_env(const char *name)
{
	const char *value = getenv(name);

	if (!value)
		fatal("%s is not set; run this test with 'make test'", name);
	return value;
}

const char *rig_device(void)
{
	return rig_env("RDMAREG_TEST_DEV");
}

const char *rig_netdev(void)
{
	return rig_env("RDMAREG_TEST_NETDEV");
}

union ip_address ip_parse(const char *text, uint16_t port)
{
	union ip_address ip;

	memset(&ip, 0, sizeof(ip));
	if (inet_pton(AF_INET, text, &ip.in.sin_addr) == 1) {
		ip.in.sin_family = AF_INET;
		ip.in.sin_port = htons(port);
	} else if (inet_pton(AF_INET6, text, &ip.in6.sin6_addr) == 1) {
		ip.in6.sin6_family = AF_INET6;
		ip.in6.sin6_port = htons(port);
	} else {
		fatal("'%s' is no IP address", text);
	}
	return ip;
}

union ip_address rig_ip(int family, uint16_t port)
{
	const char *name = family == AF_INET ? "RDMAREG_TEST_IP" :
					       "RDMAREG_TEST_IP6";

	return ip_parse(rig_env(name), port);
}

bool rig_run(const char *fmt, ...)
{
	char *command;
	va_list args;
	int status;

	/* These commands reconfigure the machine, so never run them on a host. */
	rig_device();

	va_start(args, fmt);
	if (vasprintf(&command, fmt, args) < 0)
		fatal("cannot format a command");
	va_end(args);

	status = system(command);
	if (status)
		complain("'%s' ended with wait status %#x", command, status);
	free(command);
	return !status;
}

void rig_write(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (fd < 0 || write(fd, text, strlen(text)) < 0)
		fatal("cannot write '%s' to %s", text, path);
	close(fd);
}

void rig_force_fast_reg(bool force)
{
	rig_write("/sys/module/rdmareg/parameters/force_fast_reg",
		  force ? "Y" : "N");
}

int rig_slowdown(void)
{
	return access("/sys/kernel/debug/kmemleak", F_OK) ? 1 : 10;
}

bool rig_kernel_before(const char *release)
{
	struct utsname kernel;

	if (uname(&kernel))
		fatal("uname failed");
	return strverscmp(kernel.release, release) < 0;
}

bool rig_refuses_silently(void)
{
	return rig_kernel_before("5.11");
}

bool rig_copies_pinned_pages(void)
{
	return rig_kernel_before("5.19");
}

bool rig_fast_reg_run(void)
{
	const char *value = getenv("RDMAREG_TEST_FORCE_FAST_REG");

	return value && !strcmp(value, "1");
}

void rig_restore_fast_reg(void)
{
	rig_force_fast_reg(rig_fast_reg_run());
}

void rig_publish(bool loaded)
{
	if (loaded == !access("/sys/module/rdmareg_publisher", F_OK))
		return;
	if (!rig_run("%s",
		     loaded ?
			     "insmod \"$RDMAREG_MODULE_DIR/rdmareg_publisher.ko\"" :
			     "rmmod rdmareg_publisher"))
		fatal("cannot load or unload the publisher");
}

bool rig_pause(int *waited_ms)
{
	usleep(PAUSE_MS * 1000);
	*waited_ms += PAUSE_MS;
	return *waited_ms < TIMEOUT_MS * rig_slowdown();
}
