// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Calls to rdmareg_exporter.ko. */
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "buffer.h"
#include "check.h"
#include "exporter.h"
#include "rig.h"

static int command(unsigned int nr, uintptr_t arg)
{
	static int control = -1;
	int ret;

	if (control < 0) {
		if (access(EXPORTER_PATH, F_OK))
			rig_run("insmod \"$RDMAREG_MODULE_DIR/rdmareg_exporter.ko\"");
		control = open(EXPORTER_PATH, O_RDONLY | O_CLOEXEC);
		if (control < 0)
			fatal("cannot open %s", EXPORTER_PATH);
	}
	ret = ioctl(control, nr, arg);
	if (ret < 0)
		fatal("the exporter refused ioctl %#x", nr);
	return ret;
}

int exporter_new(unsigned int runs, unsigned int order, unsigned int flags)
{
	struct dmabuf_attr attr = { runs, order, flags };

	return command(EXPORTER_IOC_EXPORT, (uintptr_t)&attr);
}

void exporter_take_back(int dmabuf)
{
	command(EXPORTER_IOC_TAKE_BACK, dmabuf);
}

void exporter_watch_key(uint32_t rkey)
{
	command(EXPORTER_IOC_WATCH_KEY, rkey);
}

const char *exporter_log(void)
{
	static char text[DMABUF_LOG_SIZE];

	command(EXPORTER_IOC_LOG, (uintptr_t)text);
	return text;
}

bool exporter_logs(const char *text)
{
	return eventually(!strcmp(exporter_log(), text)) ||
	       complain("the exporter saw '%s', not '%s'", exporter_log(),
			text);
}

uint8_t *dmabuf_map(int dmabuf, size_t length, int protection)
{
	uint8_t *memory = buffer_reserve(length + 2 * PAGE) + PAGE;

	if (mmap(memory, length, protection, MAP_SHARED | MAP_FIXED, dmabuf,
		 0) != memory)
		fatal("cannot map a dma-buf");
	return memory;
}
