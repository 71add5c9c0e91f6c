// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Finds the processes that have a domain open. The kernel lists only the
 * creator. A child that inherited the descriptor also keeps the domain alive,
 * and only /proc shows that.
 */
#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "descriptors.h"

/* Returns the next name in @dir that is a number, or -1. */
static long next_number(DIR *dir)
{
	const struct dirent *entry;

	while (dir && (entry = readdir(dir))) {
		char *end;
		long number = strtol(entry->d_name, &end, 10);

		if (!*end)
			return number;
	}
	return -1;
}

/* Reads the start of a file as a string, which is empty if the read fails. */
static size_t read_text(const char *path, char *text, size_t size)
{
	FILE *file = fopen(path, "re");
	size_t length = 0;

	if (file) {
		length = fread(text, 1, size - 1, file);
		fclose(file);
	}
	text[length] = '\0';
	return length;
}

static bool has_domain(long pid, long fd, uint32_t domain)
{
	char path[PATH_MAX], text[4096], line[64];
	ssize_t length;

	/* Avoid stat(), which would hang on a file whose server is down. */
	snprintf(path, sizeof(path), "/proc/%ld/fd/%ld", pid, fd);
	length = readlink(path, text, sizeof(text));
	if (length < 0 || !memmem(text, length, "rdmareg", strlen("rdmareg")))
		return false;

	snprintf(path, sizeof(path), "/proc/%ld/fdinfo/%ld", pid, fd);
	snprintf(line, sizeof(line), "\nrdmareg-domain:\t%u ", domain);
	read_text(path, text, sizeof(text));
	return strstr(text, line);
}

static void show_descriptor(struct report *r, long pid, long fd)
{
	char path[PATH_MAX], command[64];
	size_t length;

	snprintf(path, sizeof(path), "/proc/%ld/comm", pid);
	length = read_text(path, command, sizeof(command));
	if (length)
		command[length - 1] = '\0'; /* a newline */

	report_begin_record(r, "descriptor");
	report_number(r, "pid", pid);
	report_number(r, "fd", fd);
	report_string(r, "command", command);
	report_end_record(r);
}

static void show_process(struct report *r, long pid, uint32_t domain)
{
	char path[PATH_MAX];
	DIR *fds;
	long fd;

	snprintf(path, sizeof(path), "/proc/%ld/fd", pid);
	fds = opendir(path);
	while ((fd = next_number(fds)) >= 0)
		if (has_domain(pid, fd, domain))
			show_descriptor(r, pid, fd);
	if (fds)
		closedir(fds);
}

void show_descriptors(struct report *r, uint32_t domain)
{
	DIR *proc = opendir("/proc");
	long pid;

	report_begin_list(r, "descriptors");
	while ((pid = next_number(proc)) >= 0)
		show_process(r, pid, domain);
	report_end_list(r);
	if (proc)
		closedir(proc);
}
