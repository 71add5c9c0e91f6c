// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reads a program's mode and headers to tell whether LD_PRELOAD applies to it. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "program.h"

/* The kernel's limits on a "#!" line, and on scripts that interpret scripts. */
#define SCRIPT_LINE_MAX 256
#define SCRIPT_DEPTH_MAX 5

typedef ElfW(Ehdr) elf_header;

static bool is_executable(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode) &&
	       !access(path, X_OK);
}

static bool find_program(const char *name, char path[PATH_MAX])
{
	const char *directory = getenv("PATH") ?: "/bin:/usr/bin";

	if (strchr(name, '/'))
		return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX &&
		       is_executable(path);
	for (;;) {
		int length = (int)strcspn(directory, ":");

		if (snprintf(path, PATH_MAX, "%.*s%s%s", length, directory,
			     length ? "/" : "", name) < PATH_MAX &&
		    is_executable(path))
			return true;
		if (!directory[length])
			return false;
		directory += length + 1;
	}
}

/* The loader ignores LD_PRELOAD in a program that gains privileges. */
static const char *privilege_obstacle(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return NULL;
	if (((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
	    ((status.st_mode & S_ISGID) && status.st_gid != getgid()))
		return "it is set-user-ID or set-group-ID";
	if (getuid() && getxattr(path, "security.capability", NULL, 0) > 0)
		return "it has file capabilities";
	return NULL;
}

static const char *elf_obstacle(int fd, const elf_header *header)
{
	ElfW(Phdr) segment;
	const elf_header *own;
	Dl_info self;

	/* An object's ELF header is mapped at its base address. */
	dladdr(preload_obstacle, &self);
	own = self.dli_fbase;
	if (header->e_ident[EI_CLASS] != own->e_ident[EI_CLASS] ||
	    header->e_machine != own->e_machine)
		return "it is built for another architecture";
	for (size_t i = 0; i < header->e_phnum; i++) {
		if (pread(fd, &segment, sizeof(segment),
			  (off_t)(header->e_phoff + i * sizeof(segment))) !=
		    sizeof(segment))
			return NULL;
		if (segment.p_type == PT_INTERP)
			return NULL;
	}
	return "it is statically linked";
}

/* NOLINTNEXTLINE(misc-no-recursion): SCRIPT_DEPTH_MAX bounds it. */
static const char *file_obstacle(const char *path, int depth)
{
	union {
		ElfW(Ehdr) elf;
		char line[SCRIPT_LINE_MAX + 1];
	} start;
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	const char *obstacle = NULL;

	if (fd < 0)
		return privilege_obstacle(path) ?:
			       "it cannot be read, and may be statically linked";
	memset(&start, 0, sizeof(start));
	if (read(fd, &start, SCRIPT_LINE_MAX) < 0)
		start.line[0] = '\0';
	if (!memcmp(start.elf.e_ident, ELFMAG, SELFMAG)) {
		obstacle = privilege_obstacle(path) ?:
				   elf_obstacle(fd, &start.elf);
	} else if (!strncmp(start.line, "#!", 2) && depth < SCRIPT_DEPTH_MAX) {
		const char *interpreter = strtok(start.line + 2, " \t\n");

		if (interpreter && is_executable(interpreter) &&
		    file_obstacle(interpreter, depth + 1))
			obstacle =
				"no library can be preloaded into its interpreter";
	}
	close(fd);
	return obstacle;
}

const char *preload_obstacle(const char *name)
{
	char path[PATH_MAX];

	return find_program(name, path) ? file_obstacle(path, 0) : NULL;
}
