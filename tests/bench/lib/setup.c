// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The environment, memory and module parameters. */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "setup.h"

const char *bench_env(const char *name)
{
	const char *value = getenv(name);

	if (!value)
		errx(EXIT_FAILURE, "%s is not set: run 'make bench'", name);
	return value;
}

void *bench_calloc(size_t count, size_t size)
{
	void *array = calloc(count, size);

	if (!array)
		err(EXIT_FAILURE, "calloc");
	return array;
}

void bench_write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	ssize_t length = strlen(text);

	if (fd < 0 || write(fd, text, length) != length || close(fd))
		err(EXIT_FAILURE, "cannot write '%s' to %s", text, path);
}

void *bench_buffer(size_t length)
{
	void *buffer = mmap(NULL, length, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	/* Whether huge pages are to be had would differ from boot to boot. */
	if (buffer == MAP_FAILED || madvise(buffer, length, MADV_NOHUGEPAGE))
		err(EXIT_FAILURE, "cannot map %zu bytes", length);
	return memset(buffer, 0x5a, length);
}

void bench_force_fast_reg(bool force)
{
	bench_write_file("/sys/module/rdmareg/parameters/force_fast_reg",
			 force ? "1" : "0");
}
