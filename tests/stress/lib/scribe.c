// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* One verified write and read of the sample's disk. */
#include <string.h>
#include <unistd.h>

#include "../../selftests/lib/buffer.h"
#include "../../selftests/lib/disk.h"
#include "../../selftests/lib/target.h"
#include "scribe.h"

#define LENGTH (3 * PAGE)

bool scribe_verifies(unsigned int seed)
{
	struct rdmareg_driver *driver = rdmareg_driver_open(DISK_NAME);
	uint8_t *buf = buffer_new(LENGTH, seed);
	struct rdmareg_span *span = NULL;
	int fd = direct_open(DISK);
	bool ok;

	if (seed % 2)
		span = rdmareg_span_attach(driver, buf, LENGTH);
	ok = direct_write(fd, buf, LENGTH, 0) &&
	     device_holds(TARGET_RAM, LENGTH, 0, seed);
	memset(buf, 0, LENGTH);
	ok = ok && direct_read(fd, buf, LENGTH, 0) &&
	     pattern_matches(buf, LENGTH, seed);

	rdmareg_span_detach(span);
	rdmareg_driver_close(driver);
	close(fd);
	buffer_free(buf, LENGTH);
	return ok;
}
